//! Misses over the whole run, from bursts. What a burst has touched already is simulated; its first
//! touch of each line is judged by when that line is reused.

use super::cache::{Cache, TLB_WAYS, tlb_key};
use super::forecast::Forecaster;
use super::popularity::Popularity;
use super::sweeps::conflicts;
use super::{Misses, TLB};
use crate::address_space::line_key;
use crate::footprint::SiteFootprint;
use crate::run::Run;
use crate::samples::{Addresses, Event, Samples, Units};
use memlens_rows::LINE_BYTES;

/// A site with this many events in the second halves of bursts is judged by those alone. They have
/// the longer history.
const ENOUGH_LATE_EVENTS: f64 = 24.0;

/// What a burst's own history says about an event at one level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Hit,
    /// The burst alone has filled the set since any earlier use.
    Miss,
    Unsure,
}

/// An event's chance of a miss at each level. There are millions, so each takes a byte.
#[derive(Debug, Clone, Copy, Default)]
pub struct Chances([u8; 4]);

impl Chances {
    pub fn at(self, level: usize) -> f64 {
        f64::from(self.0[level]) / f64::from(u8::MAX)
    }

    fn set(&mut self, level: usize, chance: f64) {
        self.0[level] = (chance * f64::from(u8::MAX)).round() as u8;
    }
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
struct MissSums {
    events: f64,
    lines: f64,
    misses: [f64; 4],
    /// Visits to units of which the weighted bursts know nothing, or which a sweep makes.
    unpooled: [f64; 2],
}

struct Model<'a> {
    run: &'a Run,
    samples: &'a Samples,
    footprints: &'a [SiteFootprint],
    known: &'a [[Known; 2]],
    forecaster: Forecaster<'a>,
    tlb: Cache,
    /// By site: over the first and the second halves of bursts.
    sums: Vec<[MissSums; 2]>,
    chances: Vec<Chances>,
}

/// The misses by site, `None` where there are no samples, and the chances by event.
pub fn estimate(
    run: &Run,
    samples: &Samples,
    addresses: &[Addresses],
    footprints: &[SiteFootprint],
    known: &[[Known; 2]],
) -> (Vec<Option<Misses>>, Vec<Chances>) {
    let sites = 0..run.sites.len();
    let mut model = Model {
        tlb: Cache::new(u64::from(run.machine.tlb_entries), TLB_WAYS),
        run,
        samples,
        footprints,
        known,
        forecaster: Forecaster::new(run, samples, addresses, footprints),
        sums: vec![Default::default(); sites.len()],
        chances: vec![Chances::default(); samples.events.len()],
    };
    let pages = samples.lines.pages(&samples.events, run.machine.page_bytes.ilog2());
    let popular = [&samples.lines, &pages].map(|units| model.forecaster.popularity(units));
    let [l1, l2, llc] = run.machine.caches().map(|cache| (cache.bytes / LINE_BYTES) as f64);
    let capacities = [l1, l2, llc, f64::from(run.machine.tlb_entries)];
    for burst in 0..samples.bursts.len() {
        model.count_events(burst, &pages);
        model.judge(burst, &samples.lines, &popular[0], 0..TLB, &capacities);
        model.judge(burst, &pages, &popular[1], TLB..TLB + 1, &capacities);
    }
    let misses = sites.map(|site| model.conclude(site, [samples.lines.bits, pages.bits])).collect();
    (misses, model.chances)
}

impl Model<'_> {
    /// How far into its burst an event comes, from zero to one.
    fn elapsed(&self, at: usize) -> f64 {
        let events = &self.samples.bursts[self.samples.events[at].burst as usize].events;
        (at - events.start) as f64 / events.len() as f64
    }

    /// Also counts the misses of lines and pages that the burst brought in and lost again.
    fn count_events(&mut self, burst: usize, pages: &Units) {
        let mut page_visits = pages.visits.get(burst).iter().peekable();
        let samples = self.samples;
        let mut visits = samples.lines.visits.get(burst).iter().peekable();
        for at in samples.bursts[burst].events.clone() {
            let event = &samples.events[at];
            let is_visit = visits.next_if(|visit| visit.event as usize == at).is_some();
            let is_page_visit = page_visits.next_if(|visit| visit.event as usize == at).is_some();
            let walks = self.known[at][0] != Known::Hit
                && self.tlb.access(tlb_key(event.address >> pages.bits)).is_err();
            if event.counts && !event.is_prefetch() {
                let sums = &mut self.sums[event.site as usize][usize::from(event.is_late)];
                sums.events += 1.0;
                sums.lines += f64::from(event.lines());
                sums.misses[TLB] += f64::from(walks && !is_page_visit);
                if !is_visit && self.known[at][0] == Known::Miss {
                    self.chances[at].set(0, 1.0);
                    self.chances[at].set(1, f64::from(self.known[at][1] == Known::Miss));
                    sums.misses[0] += 1.0;
                    sums.misses[1] += f64::from(self.known[at][1] == Known::Miss);
                }
            }
        }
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
        let (outlooks, traffic) = self.forecaster.forecast(burst, units, popular);
        let mut lifetimes = [0.0; 4];
        for level in levels.clone() {
            lifetimes[level] = traffic.lifetime(capacities[level]);
        }
        let caches = machine.caches();
        for (visit, outlook) in visits.iter().zip(outlooks) {
            let (at, event) = (visit.event as usize, &samples.events[visit.event as usize]);
            let (known, elapsed) = (self.known[at], self.elapsed(at));
            let mut uncounted = MissSums::default();
            let own = &mut self.sums[event.site as usize][usize::from(event.is_late)];
            let sums = if event.counts { own } else { &mut uncounted };
            if outlook.is_none_or(|outlook| !outlook.is_pooled) {
                sums.unpooled[usize::from(levels.start == TLB)] += size(event);
            }
            let Some(outlook) = outlook else {
                levels.clone().for_each(|level| self.chances[at].set(level, 1.0));
                continue;
            };
            let mut above = 1.0f64;
            for level in levels.clone() {
                let is_certain = known.get(level) == Some(&Known::Miss)
                    || outlook
                        .cycle
                        .zip(caches.get(level))
                        .is_some_and(|((stride, steps), cache)| conflicts(stride, steps, cache));
                if !is_certain {
                    above = above.min(outlook.miss_chance(lifetimes[level], elapsed));
                }
                sums.misses[level] += above * size(event);
                self.chances[at].set(level, above);
            }
        }
    }

    fn conclude(&self, site: usize, bits: [u32; 2]) -> Option<Misses> {
        let [early, late] = self.sums[site];
        if early.events + late.events == 0.0 {
            return None;
        }
        let early_weight = f64::from(late.events < ENOUGH_LATE_EVENTS);
        // The few ranges that bursts meet may be far longer or shorter than the others.
        let scale = match self.run.range_lines(site) {
            Some(lines) => lines / (late.lines + early_weight * early.lines),
            None => self.run.events(site) as f64 / (late.events + early_weight * early.events),
        };
        let total = |early: f64, late: f64| (late + early_weight * early) * scale;
        Some(std::array::from_fn(|level| {
            // Each unit misses once, unless another site has brought it in.
            let kind = usize::from(level == TLB);
            let own_visits = total(early.unpooled[kind], late.unpooled[kind]);
            let is_led = self.forecaster.is_led(site);
            let first = if is_led { 0.0 } else { self.footprints[site].blocks(bits[kind]) };
            total(early.misses[level], late.misses[level]).max(first.min(own_visits))
        }))
    }
}
