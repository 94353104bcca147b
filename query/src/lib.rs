//! Patterns, footprints, costs and hotspots.

mod analysis;
pub mod machine;
pub mod slice;
pub mod wording;

pub use analysis::Analysis;
pub use machine::Machine;
