//! All that is known about each site before costs are worked out, and the order in which it is found.

use crate::cost::{Sharing, sharing};
use crate::footprint::{self, SiteFootprint};
use crate::misses::{self, Misses};
use crate::pattern::{Shape, shape};
use crate::replay::{Replay, replay};
use crate::run::Run;
use crate::samples::{Addresses, Samples, addresses};
use memlens_store::rows::MemoryHint;

/// The vectors are by site.
pub struct Evidence<'a> {
    pub run: &'a Run,
    pub samples: &'a Samples,
    pub addresses: Vec<Addresses>,
    pub footprints: Vec<SiteFootprint>,
    pub misses: Vec<Option<Misses>>,
    pub replay: Replay,
    pub shapes: Vec<Shape>,
    pub sharing: Vec<Option<Sharing>>,
}

impl<'a> Evidence<'a> {
    /// `simulated` are the misses of a complete stream, which leave nothing to estimate.
    pub fn gather(
        run: &'a Run,
        samples: &'a Samples,
        simulated: Option<Vec<Option<Misses>>>,
    ) -> Self {
        let addresses = addresses(samples);
        let footprints = footprint::estimate(run, samples, &addresses);
        let known = misses::simulate_bursts(run, samples);
        let mut misses = simulated.unwrap_or_else(|| {
            let mut misses = misses::estimate(run, samples, &addresses, &footprints, &known);
            // Frame slots and globals are used too often to leave L1, and a burst cannot show the
            // rare time that one does.
            for site in (0..run.sites.len()).filter(|&site| run.is_fixed(site)) {
                misses[site] = Some(Misses::default());
            }
            misses
        });
        for site in (0..run.sites.len()).filter(|&site| run.hint(site) == MemoryHint::Prefetch) {
            misses[site] = Some(Misses::default());
        }
        let replay = replay(run, samples, &known, &misses, &footprints);
        let shapes = (0..run.sites.len())
            .map(|site| shape(run, site, &addresses[site], replay.dependence[site]))
            .collect();
        let sharing = sharing(samples);
        Self { run, samples, addresses, footprints, misses, replay, shapes, sharing }
    }
}
