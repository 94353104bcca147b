//! The loads, footprint and cost of zones.
//!
//! A burst lies in the zones that its thread was in when it ended. Each site's counts are shared out
//! by the weight of its samples inside, and its time by the time that those samples stand for.

use crate::evidence::Evidence;
use crate::footprint::{self, Union};
use crate::measures::{Measure, Measurer};
use crate::run::Run;
use crate::samples::{Samples, addresses};
use crate::source::Source;
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// A burst may begin before a short zone does, so its last accesses say most about the zone.
const TAIL: usize = 64;
/// A site with so much of its weight in a zone is the zone's alone, but for bursts at the edges.
const ALL: f64 = 0.97;
/// A site with less of a zone's accesses, and of its own, strayed in with a burst at an edge.
const STRAY: f64 = 0.02;
/// The zones with the most samples get a footprint, which takes a pass over those samples.
const MOST_FOOTPRINTS: usize = 256;

/// A sink that finds the bursts inside the zones that it is given.
#[derive(Default)]
pub struct ZoneBursts {
    bursts: Vec<Burst>,
    /// By burst: the time that it stands for.
    spans_ns: Vec<f64>,
    /// By track: the time and index of each burst, sorted.
    tracks: FxHashMap<Text, Vec<(i64, u32)>>,
    names: FxHashMap<Text, Inside>,
}

#[derive(Default)]
struct Inside {
    bursts: Vec<u32>,
    duration_ns: u64,
}

/// Of one site's samples: their weight, the same of those in tails, and the time of those.
#[derive(Clone, Copy, Default)]
struct Seen {
    samples: u64,
    whole: [f64; 2],
    tail: [f64; 2],
}

impl Seen {
    /// Its share of `all`'s accesses, and of their time.
    fn share_of(&self, all: &Self) -> [f64; 2] {
        let (part, whole) =
            if all.tail[0] > 0.0 { (self.tail, all.tail) } else { (self.whole, all.whole) };
        let accesses = part[0] / whole[0];
        [accesses, if whole[1] > 0.0 { part[1] / whole[1] } else { accesses }]
    }
}

impl ZoneBursts {
    /// `threads` gives the thread of each track.
    pub(crate) fn new(bursts: &[Burst], threads: impl Iterator<Item = (Text, u32)>) -> Self {
        let bursts: Vec<_> =
            bursts.iter().filter(|burst| burst.time_ns.is_some()).cloned().collect();
        let mut by_thread: FxHashMap<u32, Vec<_>> = FxHashMap::default();
        for (index, burst) in (0..).zip(&bursts) {
            let time = burst.time_ns.unwrap_or(0).cast_signed();
            by_thread.entry(burst.thread).or_default().push((time, index));
        }
        let mut spans_ns = vec![0.0; bursts.len()];
        for times in by_thread.values_mut() {
            times.sort_unstable();
            let weight = |index: u32| {
                bursts[index as usize].weight * bursts[index as usize].accesses.len() as f64
            };
            let weighted: Vec<_> = times.iter().filter(|time| weight(time.1) > 0.0).collect();
            // The time for an access, from the quicker side: a gap may hold a sleep, or other code.
            let pace = |pair: &[&(i64, u32)]| (pair[1].0 - pair[0].0) as f64 / weight(pair[1].1);
            for (at, &&(_, index)) in weighted.iter().enumerate() {
                let around = &weighted[at.saturating_sub(1)..weighted.len().min(at + 2)];
                let quicker = around.windows(2).map(pace).reduce(f64::min);
                spans_ns[index as usize] = quicker.unwrap_or(0.0) * weight(index);
            }
        }
        let track = |(track, thread)| Some((track, by_thread.get(&thread)?.clone()));
        Self {
            tracks: threads.filter_map(track).collect(),
            bursts,
            spans_ns,
            names: FxHashMap::default(),
        }
    }

    /// A phase or an operator holds the bursts of all threads, since it may hand its work to a pool.
    pub(crate) fn add_across_threads(&mut self, bursts: &[Burst], zones: &[Zone]) {
        if zones.is_empty() {
            return;
        }
        if self.bursts.is_empty() {
            *self = Self::new(bursts, std::iter::empty());
        }
        let time =
            |(index, burst): (u32, &Burst)| (burst.time_ns.unwrap_or(0).cast_signed(), index);
        let mut times: Vec<_> = (0..).zip(&self.bursts).map(time).collect();
        times.sort_unstable();
        let track = Text::from("all threads");
        self.tracks.insert(track.clone(), times);
        zones
            .iter()
            .for_each(|zone| _ = self.add(&Zone { track: Some(track.clone()), ..zone.clone() }));
    }

    fn add(&mut self, zone: &Zone) -> Option<()> {
        let (times, start) = (self.tracks.get(zone.track.as_ref()?)?, zone.start_ns?);
        let end = zone.duration_ns.map_or(i64::MAX, |time| start.saturating_add_unsigned(time));
        let first = times.partition_point(|time| time.0 < start);
        let inside = match self.names.get_mut(&zone.name) {
            Some(inside) => inside,
            None => self.names.entry(zone.name.clone()).or_default(),
        };
        let during = times[first..].iter().take_while(|time| time.0 < end);
        inside.bursts.extend(during.map(|time| time.1));
        inside.duration_ns = inside.duration_ns.saturating_add(end.abs_diff(start));
        Some(())
    }

    /// By the sites' numbers.
    fn seen(&self, run: &Run, bursts: impl Iterator<Item = u32>) -> FxHashMap<u32, Seen> {
        let mut sites: FxHashMap<u32, Seen> = FxHashMap::default();
        for index in bursts {
            let Burst { weight, accesses, .. } = &self.bursts[index as usize];
            let each = [*weight, self.spans_ns[index as usize] / accesses.len() as f64];
            for (from_end, access) in accesses.iter().rev().enumerate().filter(|_| *weight > 0.0) {
                let Some(site) = run.numbers.get(access.site) else { continue };
                let seen = sites.entry(site).or_default();
                seen.samples += 1;
                seen.whole = [0, 1].map(|at| seen.whole[at] + each[at]);
                if from_end < TAIL {
                    seen.tail = [0, 1].map(|at| seen.tail[at] + each[at]);
                }
            }
        }
        sites
    }

    pub(crate) fn measures(
        mut self,
        evidence: &Evidence,
        measurer: &mut Measurer,
    ) -> Vec<ZoneMeasures> {
        let mut names = Vec::from_iter(std::mem::take(&mut self.names));
        names.retain(|(_, inside)| !inside.bursts.is_empty());
        if names.is_empty() {
            return Vec::new();
        }
        for (_, inside) in &mut names {
            // A recursive zone holds a burst several times over.
            inside.bursts.sort_unstable();
            inside.bursts.dedup();
        }
        names.sort_by(|a, b| (b.1.bursts.len(), &a.0).cmp(&(a.1.bursts.len(), &b.0)));
        let run = evidence.run;
        let all = self.seen(run, 0..self.bursts.len() as u32);
        let sites: FxHashMap<_, _> =
            all.keys().map(|&site| (site, measurer.measure(&[site]))).collect();

        let zone = |(rank, (name, inside)): (usize, (Text, Inside))| {
            let seen = self.seen(run, inside.bursts.iter().copied());
            let mut shares: Vec<_> =
                seen.iter().map(|(site, part)| (*site, part.share_of(&all[site]))).collect();
            shares.retain(|share| share.1[0] > 0.0);
            shares.sort_unstable_by_key(|share| share.0);
            let mut measures = sum(&shares, &sites, inside.duration_ns)?;
            measures.samples = seen.values().map(|seen| seen.samples).sum();
            if rank < MOST_FOOTPRINTS {
                measures.footprint_bytes = self.footprint(run, &inside, &shares, measurer);
            }
            Some(ZoneMeasures { name, measures })
        };
        names.into_iter().enumerate().filter_map(zone).collect()
    }

    fn footprint(
        &self,
        run: &Run,
        inside: &Inside,
        shares: &[SiteShare],
        measurer: &mut Measurer,
    ) -> Option<u64> {
        let accesses = |&(site, [share, _]): &SiteShare| run.accesses(site as usize) as f64 * share;
        let least = shares.iter().map(accesses).sum::<f64>() * STRAY;
        let own = |share: &&SiteShare| {
            share.1[0] >= 0.5 || accesses(share) >= least && share.1[0] >= STRAY
        };
        let (alone, shared): (Vec<&SiteShare>, Vec<_>) =
            shares.iter().filter(own).partition(|share| share.1[0] >= ALL);
        // The run's own analysis knows the loops of a site, but not what it did in each zone.
        let alone: Vec<_> = alone.iter().map(|share| share.0).collect();
        let known = measurer.measure(&alone).footprint_bytes.filter(|_| !alone.is_empty());
        let moving = |share: &&SiteShare| !run.is_fixed(share.0 as usize);
        let is_shared =
            shares.iter().filter(moving).any(|share| share.1[0] < ALL && accesses(share) >= least);
        if !is_shared && shared.iter().all(|share| !moving(share)) {
            return known;
        }

        let kept = shares.iter().filter(|share| own(share) || accesses(share) >= least);
        let site = |&(site, [share, _]): &SiteShare| {
            let whole = &run.sites[site as usize];
            let [loads, stores] =
                [whole.loads, whole.stores].map(|count| (count as f64 * share) as u64);
            Site { loads, stores, instruction: String::new(), ..*whole }
        };
        let sites: Vec<_> = kept.map(site).collect();
        let part = Run::new(run.machine.clone(), Source::new(vec![], vec![]), sites, vec![]);
        let bursts = inside.bursts.iter().map(|&index| self.bursts[index as usize].clone());
        let samples = Samples::new(&part.numbers, part.sites.len(), bursts.collect());
        let footprints = footprint::estimate(&part, &samples, &addresses(&samples));
        let lines =
            Union::new(&samples, &footprints).lines(&Vec::from_iter(0..part.sites.len() as u32));
        lines.map(|lines| lines.round() as u64 * LINE_BYTES).max(known)
    }
}

/// A site, and the zone's share of its accesses and of its time.
type SiteShare = (u32, [f64; 2]);

fn sum(
    shares: &[SiteShare],
    sites: &FxHashMap<u32, Measures>,
    duration_ns: u64,
) -> Option<Measures> {
    let total = |part: &dyn Fn(&Measures, [f64; 2]) -> Option<f64>| {
        let parts = shares.iter().filter_map(|(site, share)| part(&sites[site], *share));
        parts.reduce(|a, b| a + b).map(|sum| sum.round() as u64)
    };
    let by_accesses = |of: fn(&Measures) -> Option<u64>| {
        total(&|site, [share, _]| Some(of(site)? as f64 * share))
    };
    // Computing takes the same for each access. What is left of the time here is waiting.
    let cost = |site: &Measures, [accesses, time]: [f64; 2]| {
        let (cost, whole) = (site.cost_ns? as f64, site.time_ns.max(site.cost_ns)? as f64);
        Some((whole * time - (whole - cost) * accesses).clamp(0.0, cost))
    };
    let weigh = |(site, share): &&SiteShare| {
        (cost(&sites[site], *share).unwrap_or(0.0) as u64, sites[site].loads())
    };
    let lead = &sites[&shares.iter().max_by_key(weigh)?.0];
    let time_ns = total(&|site, [_, time]| Some(site.time_ns? as f64 * time));
    let measures = Measures {
        counts: Some(Counts {
            loads: by_accesses(Measures::loads)?,
            stores: by_accesses(Measures::stores)?,
        }),
        pattern: lead.pattern,
        stride: lead.stride,
        time_ns: time_ns.map(|time| time.min(duration_ns)),
        cost_ns: total(&cost).map(|cost| cost.min(duration_ns)),
        basis: Basis::Sampled,
        detail: Detail { estimated_counts: true, ..Detail::default() },
        ..Measures::default()
    };
    Some(measures.with_additive(by_accesses))
}

impl Sink for ZoneBursts {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Zones(zones) = batch {
            zones
                .iter()
                .filter(|zone| zone.kind == ZoneKind::Zone)
                .for_each(|zone| _ = self.add(zone));
        }
        Ok(())
    }
}
