//! Misses over the whole run, from bursts. What a burst has touched already is simulated; its first
//! touch of each line is judged by when that line is reused.

use super::cache::{Cache, TLB_WAYS, tlb_key};
use super::popularity::{Popularity, popularity};
use super::reuse::{Reuse, Traffic};
use super::sweeps::{conflicts, early_return, lags};
use super::{Misses, TLB};
use crate::footprint::SiteFootprint;
use crate::machine::LINE_BYTES;
use crate::run::Run;
use crate::samples::{Addresses, Event, Samples, Units, Visit, line_key};

/// A site with this many events in the second halves of bursts is judged by those alone. They have
/// the longer history.
const ENOUGH_LATE_EVENTS: f64 = 24.0;
/// With this many events, a site's own footprint says how soon it comes back to a line.
const ENOUGH_OWN_EVENTS: usize = 128;

/// What a burst's own history says about an event at one level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Hit,
    /// The burst alone has filled the set since any earlier use.
    Miss,
    Unsure,
}

/// By event: what is known at L1 and at L2.
pub fn simulate_bursts(run: &Run, samples: &Samples) -> Vec<[Known; 2]> {
    let mut caches = [Cache::of(&run.machine.l1), Cache::of(&run.machine.l2)];
    let outcome = |event: &Event| {
        let mut known = [Known::Hit; 2];
        if event.is_prefetch() {
            return known;
        }
        // With the burst in the key, earlier bursts leave nothing that could hit.
        let key = u64::from(event.burst) << 40 | u64::from(event.line) << 16 & ((1 << 40) - 1);
        let key = key | line_key(event.address) & 0xffff;
        for (cache, known) in caches.iter_mut().zip(&mut known) {
            *known = match cache.access(key) {
                Ok(()) if event.lines() == 1 => break,
                Err(Some(displaced)) if displaced >> 40 == key >> 40 => Known::Miss,
                _ => Known::Unsure,
            };
        }
        known
    };
    samples.events.iter().map(outcome).collect()
}

#[derive(Clone, Copy, Default)]
struct Sums {
    events: f64,
    misses: [f64; 4],
    /// Visits to units of which the weighted bursts know nothing, or which a sweep makes.
    unpooled: [f64; 2],
}

/// What one visit will see: the shares of two reuse times, and whether it may be the very first.
#[derive(Clone, Copy)]
struct Outlook {
    reuses: [(f64, Reuse); 2],
    /// The stride and steps between a sweep's visits to one line.
    cycle: Option<(u64, f64)>,
    first_share: f64,
    is_pooled: bool,
}

struct Model<'a> {
    run: &'a Run,
    samples: &'a Samples,
    footprints: &'a [SiteFootprint],
    known: &'a [[Known; 2]],
    lags: Vec<Option<f64>>,
    tlb: Cache,
    /// By site: the bursts between those in which a sweep appears.
    spacing: Vec<f64>,
    /// By site: its events in the burst at hand.
    pace: Vec<f64>,
    /// By site: its visits in the burst at hand, to the units being judged.
    visits: Vec<f64>,
    /// The addresses of those visits by all sites, in order.
    visited: Vec<u64>,
    /// By site: the pieces of all its regions.
    pieces: Vec<f64>,
    /// By site: over the first and the second halves of bursts.
    sums: Vec<[Sums; 2]>,
}

/// By site; `None` where there are no samples.
pub fn estimate(
    run: &Run,
    samples: &Samples,
    addresses: &[Addresses],
    footprints: &[SiteFootprint],
    known: &[[Known; 2]],
) -> Vec<Option<Misses>> {
    let sites = 0..run.sites.len();
    let spacing = |site: usize| match footprints[site].sweep {
        Some(_) => {
            let mut bursts: Vec<u32> = samples.of_site(site).map(|event| event.burst).collect();
            bursts.dedup();
            samples.spacing(bursts.into_iter())
        }
        None => 1.0,
    };
    let mut model = Model {
        tlb: Cache::new(u64::from(run.machine.tlb_entries), TLB_WAYS),
        run,
        samples,
        footprints,
        known,
        lags: lags(run, addresses, footprints),
        spacing: sites.clone().map(spacing).collect(),
        pace: vec![0.0; sites.len()],
        visits: vec![0.0; sites.len()],
        visited: Vec::new(),
        pieces: footprints
            .iter()
            .map(|f| f.regions.iter().map(|r| f64::from(r.pieces)).sum())
            .collect(),
        sums: vec![Default::default(); sites.len()],
    };
    let pages = Units::of_pages(samples, run.machine.page_bytes.ilog2());
    let pooled: Vec<bool> = footprints.iter().map(|footprint| footprint.sweep.is_none()).collect();
    let popular = [&samples.lines, &pages].map(|units| popularity(samples, units, &pooled));
    let caches = [run.machine.l1, run.machine.l2, run.machine.llc];
    let mut capacities = [f64::from(run.machine.tlb_entries); 4];
    for (capacity, cache) in capacities.iter_mut().zip(caches) {
        *capacity = (cache.bytes / LINE_BYTES) as f64;
    }
    for burst in 0..samples.bursts.len() {
        model.count_events(burst, &pages);
        model.judge(burst, &samples.lines, &popular[0], 0..TLB, &capacities);
        model.judge(burst, &pages, &popular[1], TLB..TLB + 1, &capacities);
        for event in &samples.events[samples.bursts[burst].events.clone()] {
            model.pace[event.site as usize] = 0.0;
        }
    }
    sites.map(|site| model.conclude(site, [samples.lines.bits, pages.bits])).collect()
}

impl Model<'_> {
    /// How far into its burst an event comes, from zero to one.
    fn elapsed(&self, at: usize) -> f64 {
        let events = &self.samples.bursts[self.samples.events[at].burst as usize].events;
        (at - events.start) as f64 / events.len() as f64
    }

    fn sums_of(&mut self, at: usize) -> &mut Sums {
        let event = &self.samples.events[at];
        &mut self.sums[event.site as usize][usize::from(event.is_late)]
    }

    /// Also counts the misses of lines and pages that the burst brought in and lost again.
    fn count_events(&mut self, burst: usize, pages: &Units) {
        let mut page_visits = pages.visits.get(burst).iter().peekable();
        let samples = self.samples;
        let mut visits = samples.lines.visits.get(burst).iter().peekable();
        for at in samples.bursts[burst].events.clone() {
            let event = &samples.events[at];
            self.pace[event.site as usize] += f64::from(event.lines());
            let is_visit = visits.next_if(|visit| visit.event as usize == at).is_some();
            let is_page_visit = page_visits.next_if(|visit| visit.event as usize == at).is_some();
            let walks = self.known[at][0] != Known::Hit
                && self.tlb.access(tlb_key(event.address >> pages.bits)).is_err();
            if event.counts && !event.is_prefetch() {
                let sums = &mut self.sums[event.site as usize][usize::from(event.is_late)];
                sums.events += 1.0;
                sums.misses[TLB] += f64::from(walks && !is_page_visit);
                if !is_visit && self.known[at][0] == Known::Miss {
                    sums.misses[0] += 1.0;
                    sums.misses[1] += f64::from(self.known[at][1] == Known::Miss);
                }
            }
        }
    }

    fn outlook(&self, visit: &Visit, bits: u32, popular: &[Popularity]) -> Option<Outlook> {
        let event = &self.samples.events[visit.event as usize];
        let site = event.site as usize;
        let footprint = &self.footprints[site];
        let Some(sweep) = footprint.sweep else {
            let Popularity { rate, first_share, is_repeated } = popular[visit.unit as usize];
            let is_pooled = rate > 0.0;
            let mut rate = f64::from(rate);
            // The pool mixes all phases of the run. The traffic to the site's own region, now,
            // bounds the rate from both sides.
            let is_telling =
                !is_pooled || self.samples.by_site.get(site).len() >= ENOUGH_OWN_EVENTS;
            if let Some(region) =
                footprint.region_at(event.address | (LINE_BYTES - 1)).filter(|_| is_telling)
            {
                let rate_of = |visits: f64| -(-(visits / region.blocks(bits)).min(0.95)).ln_1p();
                if !is_repeated {
                    let before =
                        |address: u64| self.visited.partition_point(|&other| other < address);
                    let all = before(region.seen.end) - before(region.seen.start);
                    rate = rate.min(rate_of(all.max(1) as f64));
                }
                rate = rate
                    .max(rate_of(self.visits[site] * f64::from(region.pieces) / self.pieces[site]));
            }
            let reuse = Reuse::Rate(rate);
            let (reuses, first_share) = ([(1.0, reuse), (0.0, reuse)], f64::from(first_share));
            return (rate > 0.0).then_some(Outlook { reuses, cycle: None, first_share, is_pooled });
        };
        let unit = (1u64 << bits) as f64;
        let step_time = self.spacing[site] / self.pace[site];
        let region = footprint.region_at(event.address | (LINE_BYTES - 1))?;
        let whole = region.blocks(bits) * (unit / sweep.stride as f64).max(1.0);
        let early = early_return(sweep, self.lags[site], unit).filter(|early| early.steps < whole);
        let (share, steps) = early.map_or((0.0, whole), |early| (early.share, early.steps));
        let after = |steps: f64| Reuse::After(steps * step_time);
        let reuses = [(share, after(steps)), (1.0 - share, after(whole))];
        Some(Outlook {
            reuses,
            cycle: Some((sweep.stride, steps)),
            first_share: 0.0,
            is_pooled: false,
        })
    }

    fn judge(
        &mut self,
        burst: usize,
        units: &Units,
        popular: &[Popularity],
        levels: std::ops::Range<usize>,
        capacities: &[f64; 4],
    ) {
        let (samples, machine) = (self.samples, &self.run.machine);
        let visits = units.visits.get(burst);
        let size = |event: &Event| f64::from((event.size >> units.bits).max(1));
        let sites =
            || visits.iter().map(|visit| samples.events[visit.event as usize].site as usize);
        sites().for_each(|site| self.visits[site] += 1.0);
        self.visited.clear();
        self.visited
            .extend(visits.iter().map(|visit| samples.events[visit.event as usize].address));
        self.visited.sort_unstable();
        let outlooks: Vec<_> =
            visits.iter().map(|v| self.outlook(v, units.bits, popular)).collect();
        sites().for_each(|site| self.visits[site] = 0.0);
        let mut traffic = Traffic::new();
        for (visit, outlook) in visits.iter().zip(&outlooks) {
            let reuses = outlook.iter().flat_map(|outlook| outlook.reuses);
            for (share, reuse) in reuses.filter(|reuse| reuse.0 > 0.0) {
                traffic.add(reuse, share * size(&samples.events[visit.event as usize]));
            }
        }
        let mut lifetimes = [0.0; 4];
        for level in levels.clone() {
            lifetimes[level] = traffic.lifetime(capacities[level]);
        }
        let caches = [machine.l1, machine.l2, machine.llc];
        for (visit, outlook) in visits.iter().zip(outlooks) {
            let (at, event) = (visit.event as usize, &samples.events[visit.event as usize]);
            if !event.counts {
                continue;
            }
            let (known, elapsed) = (self.known[at], self.elapsed(at));
            let sums = self.sums_of(at);
            if outlook.is_none_or(|outlook| !outlook.is_pooled) {
                sums.unpooled[usize::from(levels.start == TLB)] += size(event);
            }
            let Some(outlook) = outlook else { continue };
            let mut above = 1.0f64;
            for level in levels.clone() {
                let is_certain = known.get(level) == Some(&Known::Miss)
                    || outlook
                        .cycle
                        .zip(caches.get(level))
                        .is_some_and(|((stride, steps), cache)| conflicts(stride, steps, cache));
                let chance = |&(share, reuse): &(f64, Reuse)| {
                    if share > 0.0 {
                        share * reuse.miss_chance(lifetimes[level], elapsed)
                    } else {
                        0.0
                    }
                };
                if !is_certain {
                    let chance: f64 = outlook.reuses.iter().map(chance).sum();
                    above = above.min(chance + (1.0 - chance) * outlook.first_share);
                }
                sums.misses[level] += above * size(event);
            }
        }
    }

    fn conclude(&self, site: usize, bits: [u32; 2]) -> Option<Misses> {
        let [early, late] = self.sums[site];
        if early.events + late.events == 0.0 {
            return None;
        }
        let early_weight = f64::from(late.events < ENOUGH_LATE_EVENTS);
        let scale = self.run.events(site) as f64 / (late.events + early_weight * early.events);
        let total = |early: f64, late: f64| (late + early_weight * early) * scale;
        Some(Misses(std::array::from_fn(|level| {
            // Each unit misses once, unless another site has brought it in.
            let kind = usize::from(level == TLB);
            let own_visits = total(early.unpooled[kind], late.unpooled[kind]);
            let is_led = self.lags[site].is_some();
            let first = if is_led { 0.0 } else { self.footprints[site].blocks(bits[kind]) };
            total(early.misses[level], late.misses[level]).max(first.min(own_visits))
        })))
    }
}
