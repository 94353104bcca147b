//! All that is known about each site before costs are worked out, and the order in which it is found.

use crate::footprint::{self, SiteFootprint};
use crate::huge_pages;
use crate::misses::{self, Misses};
use crate::parallel::join;
use crate::pattern::{Shape, shape};
use crate::replay::{self, Timing};
use crate::run::Run;
use crate::samples::{Addresses, Samples, addresses};
use crate::sharing::{Sharing, sharing};
use memlens_rows::MemoryHint;

/// The vectors are by site.
pub struct Evidence<'a> {
    pub run: &'a Run,
    pub samples: &'a Samples,
    pub addresses: Vec<Addresses>,
    pub footprints: Vec<SiteFootprint>,
    pub misses: Vec<Option<Misses>>,
    pub timing: Timing,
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
        let ((script, sharing), (footprints, known, misses)) = join(
            || (replay::script(run, samples), sharing(samples)),
            || {
                let footprints = footprint::estimate(run, samples, &addresses);
                let known = misses::simulate_bursts(run, samples);
                let is_estimated = simulated.is_none();
                let mut misses = simulated.unwrap_or_else(|| {
                    misses::estimate(run, samples, &addresses, &footprints, &known)
                });
                for (site, misses) in misses.iter_mut().enumerate() {
                    if let Some([.., walks]) = misses {
                        *walks = huge_pages::tlb_misses(run, site, &footprints[site], *walks);
                    }
                    // Frame slots and globals are used too often to leave L1, and a burst cannot
                    // show the rare time that one does.
                    if (is_estimated && run.is_fixed(site))
                        || run.hint(site) == MemoryHint::Prefetch
                    {
                        *misses = Some(Misses::default());
                    }
                }
                (footprints, known, misses)
            },
        );
        let shape_of = |site| shape(run, site, &addresses[site], script.dependence[site]);
        let (shapes, timing) = join(
            || (0..run.sites.len()).map(shape_of).collect(),
            || replay::time(run, samples, &script, &known, &misses, &footprints),
        );
        Self { run, samples, addresses, footprints, misses, timing, shapes, sharing }
    }
}
