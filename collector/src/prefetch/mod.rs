//! Carries out a read plan beside an unmodified program, and measures storage.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
mod identity;
#[cfg(target_os = "linux")]
mod linux;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
pub use identity::{identify, verify};
#[cfg(target_os = "linux")]
pub use linux::{
    available_memory, cached_bandwidth, can_drop_mapped, direct_bandwidth, run_with,
    scratch_bandwidth,
};

/// Names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PrefetchError(String);

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub requested_bytes: u64,
    pub dropped_bytes: u64,
    /// The kernel would not let the program's mapped pages be dropped.
    pub was_refused: bool,
}
