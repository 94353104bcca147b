//! Footprints: the distinct lines that sites touch over the whole run.

mod census;
mod exact;
mod occupied;
mod regions;
mod site;
mod union;
mod unseen;

pub use exact::{ExactFootprints, Recorder};
pub use occupied::{Occupied, runs};
pub use regions::{Piece, gcd, lattice, split, split_and_join, split_by_density};
pub use site::{SiteFootprint, Sweep, outline};
pub use union::Union;
pub use unseen::{Sighting, Tally};

use crate::run::Run;
use crate::samples::{Addresses, Samples};

/// By site.
pub fn estimate(run: &Run, samples: &Samples, addresses: &[Addresses]) -> Vec<SiteFootprint> {
    let mut estimator = site::Estimator::new(run, samples);
    addresses
        .iter()
        .enumerate()
        .map(|(site, addresses)| estimator.estimate(site, addresses))
        .collect()
}
