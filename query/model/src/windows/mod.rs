//! Misses and footprints from *windows*: long runs of accesses, which show reuse that no burst can.
//!
//! `simulator` runs them through the caches while the program runs. `distinct` estimates how many
//! lines there are beside those that windows met, which gives footprints and `last_level`'s misses.

mod aged_cache;
mod distinct;
mod last_level;
mod sightings;
mod simulator;

pub use simulator::WindowSimulator;

use crate::lists::Lists;
use crate::misses::{L1, L2, LLC, Misses, TLB};
use crate::parallel::join;
use crate::run::Run;
use crate::samples::{Occupied, Samples};
use distinct::Seen;
use itertools::Itertools;
use memlens_rows::{MemoryHint, SiteId};
use sightings::{Sightings, is_kept};

/// Fewer may all lie in one phase of the run.
const LEAST_WINDOWS: usize = 6;
/// A footprint needs so many windows to show where its lines lie.
const ENOUGH_WINDOWS: usize = 4;
/// And so many pages, if only a sample of them was kept.
const ENOUGH_PAGES: usize = 32;
/// And its windows must have met the sites that make this share of its moving accesses.
const ENOUGH_ACCESSES: f64 = 0.8;

/// The last level and footprints need so many windows in a process, and such processes to hold this
/// share of all windows. A build's many short ones leave most of their memory unseen.
const PROCESS_WINDOWS: usize = 8;
const LASTING_SHARE: f64 = 0.7;

pub struct Windows {
    /// If not, they give no footprints, and their misses of the last level mean nothing.
    pub show_all_memory: bool,
    /// By site: its misses, if windows say more about them than bursts do.
    misses: Vec<Option<Misses>>,
    /// By site: its sightings, and the level at which their pages [are kept](is_kept).
    seen: Lists<Seen>,
    levels: Vec<u32>,
}

impl Windows {
    /// `None` if there are too few to stand for the run.
    pub fn new(mut simulator: WindowSimulator, run: &Run, samples: &Samples) -> Option<Self> {
        simulator.end_window();
        let WindowSimulator { sums, outcomes, mut of_sites, of_misses, .. } = simulator;
        if outcomes.len() < LEAST_WINDOWS {
            return None;
        }
        // The weights follow only a guess at the accesses, which each site's count corrects.
        let scale = |id: u32| {
            let site = run.numbers.get(SiteId(id))? as usize;
            let touches = sums.get(id as usize)?.touches;
            let is_plain = run.hint(site) != MemoryHint::Repeated && touches > 0.0;
            is_plain.then(|| run.of_whole(site, Run::events) as f64 / touches)
        };
        let (last_level, seen) = join(
            || {
                last_level::misses(
                    &run.machine,
                    &outcomes,
                    &of_misses,
                    &samples.occupied,
                    sums.len(),
                    scale,
                )
            },
            || {
                of_sites.sort_by_site();
                by_site(run, &of_sites, |id, window| {
                    Some(scale(id)? * outcomes[window as usize].weight)
                })
            },
        );
        let of_site = |(site, row): (u32, &memlens_rows::Site)| {
            let (sums, scale) = (sums.get(row.id.index())?, scale(row.id.0)?);
            let parts = run.split.parts_of(&site).iter();
            let in_bursts: usize =
                parts.map(|&part| samples.by_site.get(part as usize).len()).sum();
            let mut misses = Misses::default();
            misses[L1] = sums.l1_misses * scale;
            misses[L2] = (sums.l2.misses() * scale).min(misses[L1]);
            misses[LLC] = last_level[row.id.index()].min(misses[L2]);
            misses[TLB] = sums.tlb.misses() * scale;
            (sums.samples >= in_bursts as u64).then_some(misses)
        };
        let mut misses = Vec::from_iter((0..).zip(run.whole_sites()).map(of_site));
        misses.resize(run.sites.len(), None);
        let levels = run.sites.iter().map(|site| of_sites.level(site.id.0)).collect();
        let by_process = outcomes.iter().map(|window| window.pid).counts().into_values();
        let lasting: usize = by_process.filter(|&count| count >= PROCESS_WINDOWS).sum();
        let show_all_memory = lasting as f64 > LASTING_SHARE * outcomes.len() as f64;
        Some(Self { show_all_memory, misses, seen, levels })
    }

    /// By whole site.
    pub fn misses(&self) -> Vec<Option<Misses>> {
        self.misses.clone()
    }

    /// Whether enough of them have met a whole site to show where its lines lie.
    pub fn have_met(&self, site: u32) -> bool {
        are_enough(self.seen.get(site as usize).iter())
    }

    /// The lines that some whole sites touch between them. `None` if windows saw too little of them.
    pub fn lines(&self, run: &Run, sites: &[u32], occupied: &Occupied) -> Option<f64> {
        let seen_of = |site: &u32| self.seen.get(*site as usize);
        let level = sites.iter().map(|&site| self.levels[site as usize]).max()?;
        let seen = || sites.iter().flat_map(seen_of).filter(|it| is_kept(it.page, level));
        (self.show_all_memory && are_enough(seen())).then_some(())?;
        if level > 0 {
            seen().map(|it| it.page).unique().nth(ENOUGH_PAGES - 1)?;
        }
        let (mut met, mut all) = (0.0, 0.0);
        for site in sites.iter().filter(|&&site| !run.is_fixed(site as usize)) {
            let events = run.of_whole(*site as usize, Run::events) as f64;
            (met, all) = (met + if seen_of(site).is_empty() { 0.0 } else { events }, all + events);
        }
        (met >= ENOUGH_ACCESSES * all).then(|| {
            distinct::total_lines(&distinct::areas(seen().copied().collect(), level, occupied))
        })
    }
}

fn are_enough<'a>(seen: impl Iterator<Item = &'a Seen>) -> bool {
    seen.map(|it| it.window).unique().nth(ENOUGH_WINDOWS - 1).is_some()
}

fn by_site(
    run: &Run,
    sightings: &Sightings,
    weight: impl Fn(u32, u32) -> Option<f64>,
) -> Lists<Seen> {
    let rows = sightings.kept().iter().filter_map(|&(id, seen)| {
        let site = run.numbers.get(SiteId(id)).filter(|&site| !run.is_fixed(site as usize))?;
        Some((site, Seen { weight: weight(id, seen.window)? as f32, ..seen }))
    });
    Lists::group(run.sites.len(), rows)
}
