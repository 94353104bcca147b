//! Prefetching and measuring need Linux's page cache.

use super::outcome::{PrefetchError, Traffic};
use memlens_rows::ReadPlan;
use std::io;
use std::path::Path;
use std::process::Command;

pub fn run_with(
    _: ReadPlan,
    _: Option<u64>,
    _: &mut Command,
    _: impl Fn() -> bool,
) -> Result<(u8, Traffic), PrefetchError> {
    Err(PrefetchError::NeedsLinux)
}

pub fn can_drop_mapped() -> bool {
    false
}

pub fn direct_bandwidth(_: &Path) -> io::Result<f64> {
    Err(io::Error::other("that needs Linux"))
}

pub fn scratch_bandwidth(directory: &Path) -> io::Result<f64> {
    direct_bandwidth(directory)
}

pub fn cached_bandwidth(_: &ReadPlan) -> io::Result<f64> {
    direct_bandwidth(Path::new(""))
}

/// Unknown here.
pub fn available_memory() -> u64 {
    u64::MAX
}
