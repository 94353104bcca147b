//! Carries out a read plan beside an unmodified program, and measures storage.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
mod identity;
#[cfg(target_os = "linux")]
mod linux;
mod outcome;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
pub use identity::{identify, verify};
#[cfg(target_os = "linux")]
pub use linux::*;
pub use outcome::{PrefetchError, Traffic};
