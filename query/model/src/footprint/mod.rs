//! Footprints: the distinct lines that sites touch over the whole run.

mod census;
mod exact;
mod site;
mod union;
mod unseen;

pub use exact::{ExactFootprints, Recorder};
pub use site::SiteFootprint;
pub use union::Union;
pub use unseen::{Sighting, VisitCounts};

use crate::run::Run;
use crate::samples::{Addresses, Samples};

/// By site.
pub fn estimate(run: &Run, samples: &Samples, addresses: &[Addresses]) -> Vec<SiteFootprint> {
    let mut estimator = site::Estimator::new(run, samples);
    (0..addresses.len()).map(|site| estimator.estimate(site, &addresses[site])).collect()
}
