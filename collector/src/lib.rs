//! Records programs, devices and the machine as normalized rows.

pub mod adb;
pub mod conditions;
pub mod machine;
#[cfg(target_os = "linux")]
mod monitor;
pub mod prefetch;
#[cfg(target_os = "linux")]
mod probes;
pub mod prompt;
mod record;
pub mod semantics;
mod sensors;
pub mod standby;
mod timeline;

pub use record::*;
pub use timeline::markers::Marker;
