//! Measures the machine that costs are modelled for.

mod cache_file;
mod calibration;
mod system;

pub use cache_file::{Attempt, save};
pub use calibration::calibrate;

use memlens_rows::Machine;

/// This machine, at once: as calibrated if it has been, else as the system describes it.
pub fn current() -> Machine {
    let reported = system::describe();
    cache_file::load(&reported).unwrap_or(reported)
}
