//! Cache and TLB misses: simulated where every access is seen, estimated where bursts are.

mod cache;
mod correction;
mod drift;
mod estimate;
mod first_level;
mod forecast;
mod popularity;
mod reuse;
mod simulation;
mod simulator;
mod sweeps;

pub use cache::{Cache, TLB_WAYS, geometry, tlb_key};
pub use correction::correct;
pub use estimate::{Chances, Known, estimate, simulate_bursts};
pub use first_level::FirstLevel;
pub use forecast::Forecaster;
pub use simulation::{Simulate, Simulation};
pub use simulator::{CORES, Simulator};
pub use sweeps::{conflicts, early_return};

pub const L1: usize = 0;
pub const L2: usize = 1;
pub const LLC: usize = 2;
pub const TLB: usize = 3;

/// A site's misses over the whole run, by level. A line that the hardware prefetches still counts.
pub type Misses = [f64; 4];
