//! The pictures of `memlens plot`.

pub mod across;
mod overlap;
mod phases;
pub mod plan;
mod ranking;
pub mod run;
mod sensors;
mod window;

pub use window::Window;
