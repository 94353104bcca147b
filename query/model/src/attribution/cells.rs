//! Makes the cells of the bursts, and gives each its shares of its site.

use super::Attribution;
use super::extent::Extent;

use crate::measures::Measurer;
use crate::numbering::NumberedMap;
use crate::run::Run;
use crate::samples::Samples;
use itertools::Itertools;
use memlens_rows::{Cell, Moment, Share, SitePart};

/// A burst may begin before a short zone does, so its last accesses say most about the zone.
const TAIL_EVENTS: usize = 64;

/// A cell, with what is not stored of it.
#[derive(Debug, Clone, Copy)]
pub struct SiteCell {
    pub site: u32,
    pub row: Cell,
    /// Its samples near the end of its burst.
    pub tail_samples: u32,
    /// The first address of its samples, and the end of the last.
    addresses: (u64, u64),
}

impl SiteCell {
    pub fn unsampled(site: u32, row: Cell) -> Self {
        Self { site, row, tail_samples: 0, addresses: (u64::MAX, 0) }
    }

    fn order(&self) -> impl Ord + use<> {
        (self.site, self.row.object, self.row.context, self.row.moment)
    }
}

/// For cells that are sorted by context and burst.
pub fn extent(cells: &[SiteCell]) -> Option<Extent> {
    let is_sampled = |cell: &&SiteCell| cell.row.samples > 0;
    let own = |&SiteCell { addresses: (start, end), .. }| Extent { start, end, bursts: 1 };
    let all = cells.iter().filter(is_sampled).map(own).reduce(Extent::join)?;
    let bursts = |cells: &[SiteCell]| {
        cells.iter().filter(is_sampled).map(|it| it.row.moment).dedup().count()
    };
    let in_one = cells.chunk_by(|a, b| a.row.context == b.row.context).map(bursts).max()?;
    Some(Extent { bursts: in_one as u32, ..all })
}

/// `weights` and `waits` are by event. The shares are still plain sums of weights.
pub fn of_bursts(
    of: &Attribution,
    samples: &Samples,
    weights: &[f32],
    waits: &[f32],
) -> Vec<SiteCell> {
    let (mut cells, mut of_burst) =
        (Vec::with_capacity(samples.events.len()), NumberedMap::default());
    for burst in &samples.bursts {
        let origins = of.origins.get(&burst.id);
        let (objects, calls) = origins.map_or((&[][..], &[][..]), |it| (&it.objects, &it.calls));
        let (mut spans, mut context) =
            (of.spans.get(&burst.id).into_iter().flatten().peekable(), None);

        for at in burst.events.clone().filter(|&at| !samples.events[at].is_prefetch()) {
            let (event, place) = (&samples.events[at], samples.places[at]);
            while let Some(span) = spans.next_if(|span| span.first <= place) {
                context = Some(span.context).filter(|id| id.index() < of.contexts.len());
            }
            let object =
                objects.get(place as usize).copied().filter(|id| id.index() < of.objects.len());
            let call = calls.get(place as usize).copied().flatten();
            let cell = of_burst.entry((event.site, call, context, object)).or_insert_with(|| {
                SiteCell::unsampled(
                    event.site,
                    Cell {
                        call,
                        context,
                        object,
                        moment: Moment::Burst(burst.id),
                        ..Cell::default()
                    },
                )
            });
            // A string instruction has one event for its whole range.
            let count = u32::from(event.loads) + u32::from(event.stores);
            cell.row.accesses.0 += weights[at] * event.size as f32;
            cell.row.cost.0 += weights[at] * waits[at];
            cell.row.samples += count;
            cell.tail_samples += u32::from(at + TAIL_EVENTS >= burst.events.end);
            cell.addresses =
                (cell.addresses.0.min(event.address), cell.addresses.1.max(event.piece().end));
        }
        cells.extend(of_burst.drain(..).map(|(_, cell)| cell));
    }
    cells.sort_unstable_by_key(SiteCell::order);
    cells
}

/// Puts a few more cells among sorted ones, in place.
pub fn merge(cells: &mut Vec<SiteCell>, mut added: Vec<SiteCell>) {
    added.sort_unstable_by_key(SiteCell::order);
    let mut unmoved = cells.len();
    cells.extend_from_slice(&added);
    for (before, cell) in added.into_iter().enumerate().rev() {
        let place = cells[..unmoved].partition_point(|it| it.order() <= cell.order());
        cells.copy_within(place..unmoved, place + before + 1);
        (cells[place + before], unmoved) = (cell, place);
    }
}

/// The sites that the table needs, each with its number. Those that have no samples, but a cost or
/// an inlined caller, get one cell.
pub fn parts(run: &Run, measurer: &Measurer, cells: &mut Vec<SiteCell>) -> Vec<(u32, SitePart)> {
    let mut is_sampled = vec![false; run.sites.len()];
    cells.iter().for_each(|cell| is_sampled[cell.site as usize] = true);
    let sampled = (0..).zip(&run.sites).filter(|&(site, _)| is_sampled[site as usize]);
    let (at_locations, mut parts) =
        (sampled.map(|(site, it)| (it.location, site)).into_group_map(), Vec::new());
    let mut added = Vec::new();
    for (site, &is_sampled) in (0..).zip(&is_sampled) {
        let neighbours = is_sampled.then(|| &at_locations[&run.sites[site as usize].location][..]);
        let part = SitePart {
            id: parts.len() as u32,
            ..measurer.part(site as usize, neighbours.unwrap_or_default())
        };
        let has_caller = || run.source.project_frames(part.location).nth(1).is_some();
        let needs_cell = !is_sampled
            && part.amount.accesses() > 0.0
            && (part.amount.waited_ns() > 0.0 || has_caller());
        if needs_cell {
            let whole = Share(1.0);
            let row = Cell { accesses: whole, cost: whole, ..Cell::default() };
            added.push(SiteCell::unsampled(site, row));
        }
        if is_sampled || needs_cell || part.amount.time_ns > 0.0 {
            parts.push((site, part));
        }
    }
    merge(cells, added);
    parts
}

/// Turns the weights of one part's cells into shares. Its cost goes by what each waited, and the
/// rest of its time by their accesses. `factor` corrects both, and `kept` is their part of both.
pub fn share_out(
    cells: &mut [SiteCell],
    part: &SitePart,
    factor: impl Fn(&Cell) -> f32,
    kept: f32,
) {
    let mut sums = [0.0; 3];
    for SiteCell { row, .. } in cells.iter_mut() {
        let factor = factor(row);
        (row.part, row.cost.0, row.time.0) =
            (part.id, row.cost.0 * factor, row.accesses.0 * factor);
        for (sum, share) in sums.iter_mut().zip([row.accesses, row.time, row.cost]) {
            *sum += share.real();
        }
    }
    let stalled =
        (part.amount.cost_ns / part.amount.time_ns.max(f64::MIN_POSITIVE)).min(1.0) as f32;
    for SiteCell { row, .. } in cells {
        for (share, sum) in [&mut row.accesses, &mut row.time, &mut row.cost].into_iter().zip(sums)
        {
            share.0 = if sum > 0.0 { (share.real() / sum) as f32 } else { 0.0 };
        }
        row.time.0 = kept * (stalled * row.cost.0 + (1.0 - stalled) * row.time.0);
        row.cost.0 *= kept;
    }
}
