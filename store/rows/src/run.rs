//! What describes a run as a whole.

use crate::row;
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
    /// Set by `memlens record`. Older files lack it, whatever made them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_recording: bool,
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
        self.is_recording && self.fleet_id.is_none()
    }

    /// What `memlens record` was given before the command.
    pub fn record_options(&self) -> &[String] {
        match self.record_arguments.strip_suffix(&self.command[..]) {
            Some(options) => options,
            None if self.is_attached() => &self.record_arguments,
            None => &[],
        }
    }

    /// Only for a run that was not launched: a program's own arguments may have `--pid` too.
    pub(super) fn is_attached(&self) -> bool {
        self.record_arguments.iter().any(|word| word.split('=').next() == Some("--pid"))
    }

    /// The command, quoted so that a shell would read it back.
    pub fn command_line(&self) -> String {
        let plain = |c: char| c.is_alphanumeric() || "_-+=.,:/@%".contains(c);
        let words = self.command.iter().map(|word| {
            if !word.is_empty() && word.chars().all(plain) {
                word.clone()
            } else {
                format!("'{}'", word.replace('\'', r"'\''"))
            }
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

row! {
    #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
    pub struct Thread in "threads" {
        pub pid: u32,
        pub thread: u32,
        /// The name of the process's program.
        pub process: Option<String>,
        pub name: Option<String>,
        pub loads: Option<u64>,
        pub stores: Option<u64>,
        pub time_ns: Option<u64>,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marked_run_counts_as_recorded_here() {
        let text = r#"{"source": "trace", "command": ["app"], "record_arguments": ["app"]}"#;
        let unmarked: RunInfo = serde_json::from_str(text).unwrap();
        assert!(!unmarked.is_recorded_here());
        // A run's id in folders of Parquet is a hash of this text.
        assert!(!serde_json::to_string(&unmarked).unwrap().contains("is_recording"));
        assert!(RunInfo { is_recording: true, ..unmarked }.is_recorded_here());
    }
}
