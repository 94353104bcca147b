//! Real files of other tools, which lie outside the repository and may be absent.

use memlens_tests::{Sandbox, sample};
use serde_json::Value;

/// A sandbox whose latest run is these samples.
#[track_caller]
pub fn imported(paths: &[&str]) -> Option<Sandbox> {
    let paths: Vec<_> = paths.iter().map(|path| sample(path)).collect::<Option<_>>()?;
    let arguments: Vec<_> =
        ["import"].into_iter().chain(paths.iter().map(|path| &**path)).collect();
    let sandbox = Sandbox::new();
    sandbox.memlens(&arguments).success();
    Some(sandbox)
}

/// An array of arrays, to compare with `json!`.
#[track_caller]
pub fn table(sandbox: &Sandbox, query: &str) -> Value {
    let cells = |row: Value| row.as_object().unwrap().values().cloned().collect::<Value>();
    sandbox.sql(query).into_iter().map(cells).collect()
}

/// `memlens report --by BY` as JSON.
#[track_caller]
pub fn report(sandbox: &Sandbox, by: &[&str]) -> Vec<Value> {
    let output = sandbox.memlens(&[&["report", "--format", "json", "--by"], by].concat()).success();
    serde_json::from_str(&output.stdout).unwrap()
}
