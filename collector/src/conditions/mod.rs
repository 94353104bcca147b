//! What makes a run repeatable: cold caches and a memory limit.

mod cpu_cache;
#[cfg(target_os = "linux")]
mod memory_limit;
#[cfg(target_os = "linux")]
pub mod page_cache;

#[cfg(target_os = "linux")]
pub use crate::sensors::system_root;
pub use cpu_cache::flush_cpu_caches;
#[cfg(target_os = "linux")]
pub use memory_limit::MemoryLimit;

/// Names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConditionError(String);

/// This process's effective capabilities, a bit for each.
#[cfg(target_os = "linux")]
pub(crate) fn capabilities() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    field.and_then(|bits| u64::from_str_radix(bits.trim(), 16).ok()).unwrap_or(0)
}
