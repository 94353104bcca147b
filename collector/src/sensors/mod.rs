//! The machine's state: temperatures, clocks, loads, memory and power, from the files of `/sys`
//! and `/proc`. It reads nothing itself, so that it serves this machine and a phone alike.

mod catalog;
#[cfg(target_os = "linux")]
mod local;
mod names;
mod power;
mod readings;
mod snapshot;
mod usage;

pub use catalog::{BATTERY_SERVICE, PATTERNS};
#[cfg(target_os = "linux")]
pub use local::{LocalSampler, local_kinds, system_root};
pub use readings::Readings;
pub use snapshot::{Snapshot, fits};
pub use usage::{ProcessStat, Units};
