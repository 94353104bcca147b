//! Sums the cells up their stacks: what each of the project's lines causes, and for whom.

mod bottom_up;
mod breakdown;
mod charge;
mod stacks;

pub use bottom_up::{CallerMeasures, bottom_up};
pub use breakdown::{Breakdown, blank};
pub use charge::charge_lines;
