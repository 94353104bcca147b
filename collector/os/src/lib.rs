//! The one layer for the operating system: `/proc`, signals, limits and the owners of files.

mod address_space;
mod git;
#[cfg(target_os = "linux")]
pub mod inherited;
#[cfg(target_os = "linux")]
pub mod limits;
mod lock;
#[cfg(target_os = "linux")]
pub mod maps;
pub mod ownership;
#[cfg(target_os = "linux")]
pub mod procfs;
mod signals;
mod user_cache;

pub use address_space::address_space_left;
pub use git::git_ls_files;
pub use lock::lock;
pub use signals::with_signals_blocked;
pub use user_cache::cache_directory;
