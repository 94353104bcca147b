//! The one layer for the operating system: `/proc`, processes, signals, ptrace, perf_event, limits
//! and the owners of files. What only reads text or bytes is there on every system.

mod address_map;
mod address_space;
#[cfg(target_os = "linux")]
pub mod cgroup;
pub mod clock;
#[cfg(target_os = "linux")]
pub mod futex;
mod git;
#[cfg(target_os = "linux")]
pub mod huge_pages;
#[cfg(target_os = "linux")]
pub mod inherited;
#[cfg(target_os = "linux")]
pub mod launch;
#[cfg(target_os = "linux")]
pub mod limits;
pub mod load;
mod lock;
#[cfg(target_os = "linux")]
pub mod maps;
pub mod ownership;
pub mod perf;
#[cfg(target_os = "linux")]
pub mod poll;
#[cfg(target_os = "linux")]
pub mod process;
pub mod processors;
pub mod procfs;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod ptrace;
mod signal_mask;
#[cfg_attr(not(target_os = "linux"), path = "signals/elsewhere.rs")]
pub mod signals;
pub mod time_zone;
mod user_cache;

pub use address_map::AddressMap;
pub use address_space::address_space_left;
pub use git::git_ls_files;
pub use lock::lock;
pub use signal_mask::with_signals_blocked;
pub use user_cache::cache_directory;
