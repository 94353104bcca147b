//! Turns processes and files into normalized rows.

pub mod adb;
pub mod conditions;
pub mod import;
#[cfg(target_os = "linux")]
mod inherited;
#[cfg(target_os = "linux")]
mod lock;
pub mod model;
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
pub mod symbols;
mod timeline;

pub use record::*;
pub use timeline::markers::Marker;
