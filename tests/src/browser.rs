//! Opens a page in Chromium, through `programs/cli/browser.mjs`, which lists the steps it can take.

use crate::{Sandbox, program};
use serde_json::Value;

pub struct Visit {
    /// Of the `evaluate` steps.
    pub results: Vec<Value>,
    /// From the request for the page to its first frame after loading.
    pub seconds: f64,
    /// Of the page's process until then, with its start. Other work on the machine changes it less.
    pub cpu_seconds: f64,
}

impl Sandbox {
    /// Fails if the page writes to the console, opens a dialog or requests anything.
    #[track_caller]
    pub fn browse(&self, page: &str, steps: Value) -> Visit {
        let driver = program("cli/browser.mjs");
        let output = self.run(&["node", &driver, page, &steps.to_string()]).success();
        let report: Value = serde_json::from_str(&output.stdout).expect("the driver prints JSON");
        let list = |name: &str| report[name].as_array().expect("a list").clone();
        assert!(list("problems").is_empty() && list("requests").is_empty(), "{output}");
        let [seconds, cpu_seconds] =
            ["seconds", "cpuSeconds"].map(|name| report[name].as_f64().expect("a time"));
        Visit { results: list("results"), seconds, cpu_seconds }
    }
}
