//! Records programs, devices and the machine as normalized rows.

pub mod adb;
mod allocator_name;
mod check;
pub mod conditions;
mod error;
pub mod machine;
#[cfg(target_os = "linux")]
mod monitor;
mod options;
pub mod prefetch;
#[cfg(target_os = "linux")]
mod probes;
pub mod prompt;
mod record;
mod sensors;
pub mod standby;
mod timeline;

pub use allocator_name::{AllocatorName, BlockSize};
pub use check::Check;
pub use error::{RecordError, SamplerError};
pub use options::*;
pub use record::{doctor, record, wait_for_command};
pub use timeline::markers::Marker;
