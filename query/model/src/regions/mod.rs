//! The stretches of memory that sampled addresses were drawn from.

mod outline;
mod split;

pub use outline::{Region, Sweep, covered, outline};
pub use split::*;
