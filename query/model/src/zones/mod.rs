//! The loads, footprint and cost of zones.
//!
//! A burst lies in the zones that its thread was in when it ended. A zone's figures are the sum of
//! the cells of those bursts, and its time is that of the timer samples inside it.

mod footprint;

use crate::attribution::{Attribution, SiteCell};
use crate::callers::Breakdown;
use crate::measures::Measurer;
use crate::run::Run;
use itertools::Itertools;
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// The zones with the most samples get a footprint, which takes a pass over those samples.
const MOST_FOOTPRINTS: usize = 256;
/// A good part of the bursts that end in a shorter zone have begun before it.
const SHORT_ZONE_NS: u64 = 1_000_000;

/// A sink that finds the bursts and the timer samples inside the zones that it is given.
#[derive(Default)]
pub struct ZoneBursts {
    /// By id.
    bursts: FxHashMap<u32, Burst>,
    /// By track, sorted.
    tracks: FxHashMap<Text, Vec<(i64, Moment)>>,
    names: FxHashMap<Text, Inside>,
}

#[derive(Default)]
struct Inside {
    moments: Vec<Moment>,
    calls: u64,
    duration_ns: u64,
    /// Its time is that of several threads, and may exceed its duration.
    spans_threads: bool,
}

/// Each with its thread.
fn moments(bursts: &[Burst], samples: &[TimeSample]) -> Vec<(u32, (i64, Moment))> {
    let bursts =
        bursts.iter().filter_map(|it| Some((it.thread, it.time_ns?, Moment::Burst(it.id))));
    let samples = samples.iter().map(|it| (it.thread, it.time_ns, Moment::TimeSample(it.id)));
    bursts
        .chain(samples)
        .map(|it| (it.0, (it.1.cast_signed(), it.2)))
        .sorted_by_key(|it| it.1)
        .collect()
}

impl ZoneBursts {
    /// `threads` gives the thread of each track.
    pub(crate) fn new(
        bursts: &[Burst],
        samples: &[TimeSample],
        threads: impl Iterator<Item = (Text, u32)>,
    ) -> Self {
        let by_thread = moments(bursts, samples).into_iter().into_group_map();
        let track = |(track, thread)| Some((track, by_thread.get(&thread)?.clone()));
        Self {
            tracks: threads.filter_map(track).collect(),
            bursts: bursts.iter().map(|burst| (burst.id, burst.clone())).collect(),
            names: FxHashMap::default(),
        }
    }

    /// A phase or an operator holds the bursts of all threads, since it may hand its work to a pool.
    pub(crate) fn add_across_threads(
        &mut self,
        bursts: &[Burst],
        samples: &[TimeSample],
        zones: &[Zone],
    ) {
        if zones.is_empty() {
            return;
        }
        if self.bursts.is_empty() {
            *self = Self::new(bursts, samples, std::iter::empty());
        }
        let track = Text::from("all threads");
        self.tracks
            .insert(track.clone(), moments(bursts, samples).into_iter().map(|it| it.1).collect());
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
        inside
            .moments
            .extend(times[first..].iter().take_while(|time| time.0 < end).map(|time| time.1));
        inside.calls += 1;
        inside.duration_ns = inside.duration_ns.saturating_add(end.abs_diff(start));
        inside.spans_threads |= zone.kind != ZoneKind::Zone;
        Some(())
    }

    /// `like` says which figures the run has.
    pub(crate) fn measures(
        mut self,
        run: &Run,
        of: &Attribution,
        like: &Measures,
        measurer: &mut Measurer,
    ) -> Vec<ZoneMeasures> {
        let mut names = Vec::from_iter(std::mem::take(&mut self.names));
        names.retain(|(_, inside)| inside.moments.iter().any(|it| matches!(it, Moment::Burst(_))));
        if names.is_empty() {
            return Vec::new();
        }
        for (_, inside) in &mut names {
            // A recursive zone holds a burst several times over.
            inside.moments.sort_unstable();
            inside.moments.dedup();
        }
        names.sort_by(|a, b| (b.1.moments.len(), &a.0).cmp(&(a.1.moments.len(), &b.0)));
        let by_moment =
            |cells: &[SiteCell]| cells.iter().map(|cell| (cell.row.moment, *cell)).into_group_map();
        let (whole, tails) = (by_moment(&of.cells), by_moment(&by_tails(&of.cells)));
        let zone = |(rank, (name, inside)): (usize, (Text, Inside))| {
            let is_short = inside.duration_ns / inside.calls < SHORT_ZONE_NS;
            let table = if is_short { &tails } else { &whole };
            let cells =
                Vec::from_iter(inside.moments.iter().filter_map(|it| table.get(it)).flatten());
            let mut measures = sum(of, &inside, &cells, like);
            if rank < MOST_FOOTPRINTS {
                let bursts = inside.moments.iter().filter_map(|moment| match moment {
                    Moment::Burst(id) => self.bursts.get(id),
                    _ => None,
                });
                measures.footprint_bytes =
                    footprint::of_zone(run, &of.table, &cells, bursts, measurer);
            }
            ZoneMeasures { name, measures }
        };
        names.into_iter().enumerate().map(zone).collect()
    }
}

/// The cells as they would be if the ends of the bursts stood for the whole of them.
fn by_tails(cells: &[SiteCell]) -> Vec<SiteCell> {
    let mut all = cells.to_vec();
    let figures: [fn(&mut Cell) -> &mut Share; 3] =
        [|it| &mut it.accesses, |it| &mut it.time, |it| &mut it.cost];
    let late = |cell: &SiteCell| {
        if cell.row.samples == 0 { 1.0 } else { cell.tail_samples as f32 / cell.row.samples as f32 }
    };
    for cells in all
        .chunk_by_mut(|a, b| a.site == b.site)
        .filter(|it| it.iter().any(|it| it.tail_samples > 0))
    {
        for figure in figures {
            let shares = cells.iter_mut().map(|cell| (late(cell), figure(&mut cell.row).0));
            let (before, after) =
                shares.fold((0.0, 0.0), |sum, (late, share)| (sum.0 + share, sum.1 + late * share));
            for cell in cells.iter_mut().filter(|_| after > 0.0) {
                let factor = late(cell) * before / after;
                figure(&mut cell.row).0 *= factor;
            }
        }
    }
    all
}

fn sum(of: &Attribution, inside: &Inside, cells: &[&SiteCell], like: &Measures) -> Measures {
    let samples = inside.moments.iter().filter_map(|moment| match moment {
        Moment::TimeSample(at) => of.time_samples.get(*at as usize),
        _ => None,
    });
    let mut sum = Breakdown::default();
    for cell in of.table.measured(cells.iter().map(|cell| cell.row).collect(), samples) {
        sum.add(&cell, of.table.amount(&cell));
    }
    let mut measures = sum.measures(&of.table, &[], like);
    measures.detail = Detail { estimated_counts: true, ..Detail::default() };
    let most = if inside.spans_threads { u64::MAX } else { inside.duration_ns };
    measures.time_ns = measures.time_ns.map(|time| time.min(most));
    measures.cost_ns = measures.cost_ns.map(|cost| cost.min(most));
    measures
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
