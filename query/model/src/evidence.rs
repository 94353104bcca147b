//! All that is known about each site before costs are worked out, and the order in which it is found.

use crate::footprint::{self, SiteFootprint};
use crate::huge_pages;
use crate::misses::{self, Chances, Misses};
use crate::parallel::join;
use crate::pattern::{Shape, shape};
use crate::replay::{self, Timing};
use crate::run::Run;
use crate::samples::{Addresses, Samples, addresses};
use crate::sharing::{Sharing, sharing};
use crate::spinning::spinning;
use crate::windows::Windows;
use memlens_rows::MemoryHint;

/// Most vectors are by site.
pub struct Evidence<'a> {
    pub run: &'a Run,
    pub samples: &'a Samples,
    pub addresses: Vec<Addresses>,
    pub footprints: Vec<SiteFootprint>,
    pub misses: Vec<Option<Misses>>,
    pub windows: Option<Windows>,
    pub timing: Timing,
    pub shapes: Vec<Shape>,
    pub sharing: Vec<Option<Sharing>>,
    pub is_spinning: Vec<bool>,
}

impl<'a> Evidence<'a> {
    /// `simulated` are the misses of a complete stream. The bursts' estimates then only share them
    /// out, as they do those of `windows`.
    /// `use_chances` gets those of each event, and runs beside the replay.
    pub fn gather(
        run: &'a Run,
        samples: &'a Samples,
        simulated: Option<Vec<Option<Misses>>>,
        windows: impl FnOnce() -> Option<Windows> + Send,
        use_chances: impl FnOnce(Vec<Chances>) + Send,
    ) -> Self {
        let addresses = addresses(samples);
        let ((script, sharing, windows), (footprints, known, (mut misses, chances))) = join(
            || (replay::script(run, samples), sharing(run, samples), windows()),
            || {
                let footprints = footprint::estimate(run, samples, &addresses);
                let known = misses::simulate_bursts(run, samples);
                let estimates = misses::estimate(run, samples, &addresses, &footprints, &known);
                (footprints, known, estimates)
            },
        );
        let is_estimated = simulated.is_none();
        if let Some(simulated) = simulated {
            misses = among_parts(run, simulated, &misses);
        } else if let Some(windows) = &windows {
            let measured = among_parts(run, windows.misses(), &misses);
            misses::correct(
                &mut misses,
                measured,
                windows.show_all_memory,
                &footprints,
                &run.machine,
            );
        }
        for (site, misses) in misses.iter_mut().enumerate() {
            if let Some([.., walks]) = misses {
                *walks = huge_pages::tlb_misses(run, site, &footprints[site], *walks);
            }
            // Frame slots and globals are used too often to leave L1, and a burst cannot show the
            // rare time that one does.
            if (is_estimated && run.is_fixed(site)) || run.hint(site) == MemoryHint::Prefetch {
                *misses = Some(Misses::default());
            }
        }
        let shape_of = |site| shape(run, site, &addresses[site], script.dependence[site]);
        let (shapes, timing) = join(
            || {
                use_chances(chances);
                (0..run.sites.len()).map(shape_of).collect()
            },
            || replay::time(run, samples, &script, &known, &misses, &footprints),
        );
        Self {
            run,
            samples,
            is_spinning: spinning(run, &addresses),
            addresses,
            footprints,
            misses,
            windows,
            timing,
            shapes,
            sharing,
        }
    }
}

/// The simulators know only whole sites.
fn among_parts(
    run: &Run,
    mut simulated: Vec<Option<Misses>>,
    estimated: &[Option<Misses>],
) -> Vec<Option<Misses>> {
    /// Decides where no part is expected to miss.
    const LEAST_RATE: f64 = 1e-9;
    for parts in run.split.all_parts() {
        let Some(whole) = simulated[parts[0] as usize] else { continue };
        let expected = |part: u32, level: usize| {
            let events = run.events(part as usize).max(1) as f64;
            estimated[part as usize].map_or(0.0, |misses| misses[level]) + LEAST_RATE * events
        };
        let all: Misses =
            std::array::from_fn(|level| parts.iter().map(|&part| expected(part, level)).sum());
        for &part in parts {
            simulated[part as usize] = Some(std::array::from_fn(|level| {
                whole[level] * expected(part, level) / all[level]
            }));
        }
    }
    simulated
}
