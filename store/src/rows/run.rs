//! What describes a run as a whole.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    pub name: Option<String>,
    /// The collector, such as `trace`.
    pub source: String,
    /// How the collector ran, such as `default`, `exact` or `light`.
    pub mode: Option<String>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What to give `memlens record` to make such a run again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub record_arguments: Vec<String>,
    pub directory: Option<String>,
    pub started_unix_ns: i64,
    pub wall_ns: Option<u64>,
    /// 128 + the signal if one ended the program.
    pub exit_code: Option<i32>,
    /// The machine that the costs are for.
    pub machine: serde_json::Value,
    /// Set once the run has left the store that it was made in: its id in folders of Parquet, which
    /// must not change with its description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet_id: Option<i64>,
}

impl RunInfo {
    /// Whether `memlens record` made it in this store. A capture or an import may be the only copy
    /// of something that cannot be recorded again.
    pub fn is_recorded_here(&self) -> bool {
        // Imports have the source `perf` too.
        let is_recorded = !self.record_arguments.is_empty()
            || ["trace", "none", "adb"].contains(&self.source.as_str());
        is_recorded && self.fleet_id.is_none()
    }

    /// What `memlens record` was given before the command.
    pub fn record_options(&self) -> &[String] {
        let attaches =
            || self.record_arguments.iter().any(|word| word.split('=').next() == Some("--pid"));
        match self.record_arguments.strip_suffix(&self.command[..]) {
            Some(options) => options,
            None if attaches() => &self.record_arguments,
            None => &[],
        }
    }

    /// The command, quoted so that a shell would read it back.
    pub fn command_line(&self) -> String {
        let plain = |c: char| c.is_alphanumeric() || "_-+=.,:/@%".contains(c);
        let words =
            self.command.iter().map(|word| match !word.is_empty() && word.chars().all(plain) {
                true => word.clone(),
                false => format!("'{}'", word.replace('\'', r"'\''")),
            });
        words.collect::<Vec<_>>().join(" ")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub thread: u32,
    /// The name of the process's program.
    pub process: Option<String>,
    pub name: Option<String>,
    pub loads: Option<u64>,
    pub stores: Option<u64>,
    pub time_ns: Option<u64>,
}

/// A count of something lost, skipped or guessed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub name: String,
    pub value: u64,
}
