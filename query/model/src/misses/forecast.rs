//! When the lines or pages that a burst touches first were last used, which the burst cannot show.

use super::drift::{Drift, drifts};
use super::popularity::{Popularity, popularity};
use super::reuse::{ReuseTime, Traffic};
use super::sweeps::{early_return, lags};
use crate::footprint::SiteFootprint;
use crate::run::Run;
use crate::samples::{Addresses, Event, Samples, Units, Visit};
use itertools::Itertools;
use memlens_rows::LINE_BYTES;

/// With this many events, a site's own footprint says how soon it comes back to a line.
const ENOUGH_OWN_EVENTS: usize = 128;

/// What one visit will see: the shares of two reuse times, and whether it may be the very first.
#[derive(Clone, Copy)]
pub struct Outlook {
    reuses: [(f64, ReuseTime); 2],
    /// The stride and steps between a sweep's visits to one line.
    pub cycle: Option<(u64, f64)>,
    first_share: f64,
    pub is_pooled: bool,
}

impl Outlook {
    /// In a cache where a unit survives for `lifetime`, at `elapsed` into the burst.
    pub fn miss_chance(&self, lifetime: f64, elapsed: f64) -> f64 {
        let reuses = self.reuses.iter().filter(|reuse| reuse.0 > 0.0);
        let chance: f64 =
            reuses.map(|(share, reuse)| share * reuse.miss_chance(lifetime, elapsed)).sum();
        chance + (1.0 - chance) * self.first_share
    }
}

pub struct Forecaster<'a> {
    samples: &'a Samples,
    footprints: &'a [SiteFootprint],
    lags: Vec<Option<f64>>,
    drifts: Vec<Option<Drift>>,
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
}

impl<'a> Forecaster<'a> {
    pub fn new(
        run: &Run,
        samples: &'a Samples,
        addresses: &[Addresses],
        footprints: &'a [SiteFootprint],
    ) -> Self {
        let spacing = |site: usize| match footprints[site].sweep {
            Some(_) => samples.spacing(samples.of_site(site).map(|event| event.burst).dedup()),
            None => 1.0,
        };
        let pieces = |footprint: &SiteFootprint| {
            footprint.regions.iter().map(|region| f64::from(region.pieces)).sum()
        };
        Self {
            samples,
            footprints,
            lags: lags(run, addresses, footprints),
            drifts: drifts(samples, footprints),
            spacing: (0..footprints.len()).map(spacing).collect(),
            pace: vec![0.0; footprints.len()],
            visits: vec![0.0; footprints.len()],
            visited: Vec::new(),
            pieces: footprints.iter().map(pieces).collect(),
        }
    }

    /// By unit.
    pub fn popularity(&self, units: &Units) -> Vec<Popularity> {
        let pooled: Vec<bool> = self.footprints.iter().map(|f| f.sweep.is_none()).collect();
        popularity(self.samples, units, &pooled)
    }

    /// Whether another site of its loop goes ahead of it through the same array.
    pub fn is_led(&self, site: usize) -> bool {
        self.lags[site].is_some()
    }

    /// The outlook of each of a burst's visits, and the traffic that they make together.
    pub fn forecast(
        &mut self,
        burst: usize,
        units: &Units,
        popular: &[Popularity],
    ) -> (Vec<Option<Outlook>>, Traffic) {
        let (samples, visits) = (self.samples, units.visits.get(burst));
        let events = &samples.events[samples.bursts[burst].events.clone()];
        events.iter().for_each(|event| self.pace[event.site as usize] += f64::from(event.lines()));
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
        events.iter().for_each(|event| self.pace[event.site as usize] = 0.0);
        (outlooks, traffic)
    }

    fn outlook(&self, visit: &Visit, bits: u32, popular: &[Popularity]) -> Option<Outlook> {
        let event = &self.samples.events[visit.event as usize];
        let site = event.site as usize;
        let footprint = &self.footprints[site];
        let unit = (1u64 << bits) as f64;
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
            let mut first_share = f64::from(first_share);
            let (share, near_rate) = self.drifts[site].map_or((0.0, rate), |drift| {
                let firsts = drift.first_share(unit);
                let firsts =
                    if drift.is_orderly && !is_repeated { firsts } else { firsts.min(first_share) };
                first_share += drift.share * (firsts - first_share);
                (drift.share, drift.rate(unit).max(rate))
            });
            let reuses =
                [(1.0 - share, ReuseTime::Rate(rate)), (share, ReuseTime::Rate(near_rate))];
            return (rate > 0.0).then_some(Outlook { reuses, cycle: None, first_share, is_pooled });
        };
        let step_time = self.spacing[site] / self.pace[site];
        let region = footprint.region_at(event.address | (LINE_BYTES - 1))?;
        let whole = region.blocks(bits) * (unit / sweep.stride as f64).max(1.0);
        let early = early_return(sweep, self.lags[site], unit).filter(|early| early.steps < whole);
        let (share, steps) = early.map_or((0.0, whole), |early| (early.share, early.steps));
        let after = |steps: f64| ReuseTime::After(steps * step_time);
        let reuses = [(share, after(steps)), (1.0 - share, after(whole))];
        Some(Outlook {
            reuses,
            cycle: Some((sweep.stride, steps)),
            first_share: 0.0,
            is_pooled: false,
        })
    }
}
