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
}

impl RunInfo {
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
