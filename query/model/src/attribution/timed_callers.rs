//! Corrects the cells by the timer. Bursts come by the number of accesses, so they miss a caller
//! that makes few but slow ones. The timer's stacks say how long each stretch ran for whom.

use super::cells::{SiteCell, share_out};
use crate::chains::Chains;
use crate::cost::shares_of_time;
use crate::source::Source;
use itertools::Itertools;
use memlens_rows::{CallId, Cell, LocationId, Moment, Share, SitePart, TimeSample};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A part with less of its stretch's time gets no cell for a timer sample, which bounds the cells.
const LEAST_SHARE: f64 = 0.02;

#[derive(Default)]
struct Caller {
    modelled_ns: f64,
    seen_ns: f64,
    /// Of the stretch's time.
    share: f64,
}

#[derive(Default)]
struct Stretch {
    time_ns: f64,
    /// By the place where the project calls.
    callers: BTreeMap<Option<LocationId>, Caller>,
    /// Those whose callers no burst saw, each with its share of the stretch.
    lone_samples: Vec<(u32, f64)>,
}

/// `cells` are in order of site. Returns the cells to add.
pub fn correct(
    cells: &mut [SiteCell],
    parts: &[(u32, SitePart)],
    samples: &[TimeSample],
    chains: &Chains,
    source: &Source,
) -> Vec<SiteCell> {
    let caller = |location, call: Option<CallId>| {
        chains.project_calls(source.function_at(location), call).next()
    };
    let with_stacks = || {
        (0..)
            .zip(samples)
            .filter(|(_, it)| it.context.is_some())
            .filter_map(|(at, it)| Some((at, it, it.stretch?)))
    };
    let mut stretches = FxHashMap::<u32, Stretch>::default();
    for (_, sample, stretch) in with_stacks() {
        let callers = &mut stretches.entry(stretch).or_default().callers;
        callers.entry(caller(sample.location, sample.call)).or_default().seen_ns += sample.cpu_ns;
    }
    let mut of_sites: FxHashMap<u32, &mut [SiteCell]> =
        cells.chunk_by_mut(|a, b| a.site == b.site).map(|cells| (cells[0].site, cells)).collect();
    for (site, part) in parts {
        let cells = of_sites.get_mut(site).map_or(&mut [][..], |cells| cells);
        share_out(cells, part, |_| 1.0, 1.0);
        let Some(stretch) = part.stretch.and_then(|it| stretches.get_mut(&it)) else { continue };
        stretch.time_ns += part.amount.time_ns;
        for SiteCell { row, .. } in cells.iter().filter(|cell| cell.row.moment != Moment::Unknown) {
            let known = stretch.callers.entry(caller(part.location, row.call)).or_default();
            known.modelled_ns += row.time.real() * part.amount.time_ns;
        }
    }
    for Stretch { time_ns, callers, .. } in stretches.values_mut() {
        let times = callers.values().map(|it| (it.modelled_ns, it.seen_ns)).collect_vec();
        callers
            .values_mut()
            .zip(shares_of_time(*time_ns, &times))
            .for_each(|(it, share)| it.share = share);
    }
    for (at, sample, stretch) in with_stacks() {
        let stretch = stretches.get_mut(&stretch).expect("it was added above");
        let known = &stretch.callers[&caller(sample.location, sample.call)];
        if known.modelled_ns == 0.0 {
            stretch.lone_samples.push((at, known.share * sample.cpu_ns / known.seen_ns));
        }
    }
    let mut added = Vec::new();
    for (site, part) in parts {
        let Some(stretch) = part.stretch.and_then(|it| stretches.get(&it)) else { continue };
        let is_large = part.amount.time_ns > LEAST_SHARE * stretch.time_ns;
        let lone = if is_large { &stretch.lone_samples[..] } else { &[] };
        added.extend(lone.iter().map(|&(at, share)| {
            let (TimeSample { id, call, context, .. }, share) =
                (samples[at as usize], Share(share as f32));
            let moment = Moment::TimeSample(id);
            SiteCell::unsampled(
                *site,
                Cell {
                    part: part.id,
                    call,
                    context,
                    moment,
                    time: share,
                    cost: share,
                    ..Cell::default()
                },
            )
        }));
        let factor = |cell: &Cell| {
            let known = stretch.callers.get(&caller(part.location, cell.call));
            known
                .filter(|it| it.modelled_ns > 0.0)
                .map_or(1.0, |it| (it.share * stretch.time_ns / it.modelled_ns) as f32)
        };
        let kept = (1.0 - lone.iter().map(|it| it.1).sum::<f64>()).max(0.0) as f32;
        share_out(of_sites.get_mut(site).map_or(&mut [][..], |cells| cells), part, factor, kept);
    }
    added
}
