//! What the analyses conclude about programs whose right answers are known by construction.

mod advice;
mod attribution;
mod calibration;
mod findings;
mod footprint;
mod kernels;
mod misses;
mod objects;
mod prefetch;
mod shapes;

use memlens_tests::Sandbox;
use serde_json::Value;

/// The row of `project_lines` for a marked line.
#[track_caller]
fn line(sandbox: &Sandbox, source: &str, name: &str) -> Value {
    let mut rows =
        sandbox.sql(&format!("select * from project_lines where {}", sandbox.at(source, name)));
    assert_eq!(rows.len(), 1, "{name}: {rows:?}");
    rows.remove(0)
}

#[track_caller]
fn number(row: &Value, column: &str) -> u64 {
    row[column].as_u64().unwrap_or_else(|| panic!("no {column} in {row}"))
}

/// The machine that recordings in this sandbox are modelled for.
fn machine(sandbox: &Sandbox) -> Value {
    let output = sandbox.memlens(&["calibrate", "--show", "--format", "json"]).success();
    serde_json::from_str(&output.stdout).expect("a machine in JSON")
}

fn runs_threads_at_once() -> bool {
    let has_two = std::thread::available_parallelism().is_ok_and(|count| count.get() > 1);
    if !has_two {
        memlens_tests::skip_unavoidable("sharing needs two processors");
    }
    has_two
}
