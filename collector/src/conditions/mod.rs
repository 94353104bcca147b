//! What makes a run repeatable: cold caches and a memory limit.

mod cpu_cache;
mod error;
#[cfg(target_os = "linux")]
mod memory_limit;
#[cfg(target_os = "linux")]
pub mod page_cache;

#[cfg(target_os = "linux")]
pub use crate::sensors::system_root;
pub use cpu_cache::flush_cpu_caches;
pub use error::{ConditionError, EvictionError};
#[cfg(target_os = "linux")]
pub use memory_limit::MemoryLimit;
