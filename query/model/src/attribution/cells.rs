//! The accesses of one burst by one site to one object in one context, and what they stand for.

use super::Attribution;
use crate::numbering::NumberedMap;
use crate::run::{Run, SiteNumbers};
use memlens_rows::{
    AccessKind, Amount, Burst, BurstShare, ContextId, LINE_BYTES, Machine, ObjectId,
};
use rustc_hash::FxHashMap;

/// A span of addresses says little until so many bursts have shown it.
const ENOUGH_BURSTS: u32 = 4;

/// The addresses that some samples span.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    start: u64,
    end: u64,
    bursts: u32,
}

impl Extent {
    pub fn of(cells: &[Cell]) -> Self {
        let all =
            cells.iter().map(|cell| cell.extent).reduce(Self::join).expect("groups are not empty");
        // Within one context each cell is another burst.
        let in_one = cells.chunk_by(|a, b| a.context == b.context).map(<[_]>::len).max();
        Self { bursts: in_one.unwrap_or(0) as u32, ..all }
    }

    /// Their bursts may be the same ones.
    pub fn join(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            bursts: self.bursts.max(other.bursts),
        }
    }

    /// The most bytes that the accesses behind the samples are likely to span.
    pub fn limit(self) -> f64 {
        let (bursts, seen) = (f64::from(self.bursts), (self.end - self.start + LINE_BYTES) as f64);
        if self.bursts < ENOUGH_BURSTS {
            f64::INFINITY
        } else {
            seen * (bursts + 1.0) / (bursts - 1.0)
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub site: u32,
    pub object: Option<ObjectId>,
    pub context: Option<ContextId>,
    burst: u32,
    weight: f64,
    /// The lines that it was the first in its burst to touch.
    new_lines: f32,
    extent: Extent,
    /// Until the sites are shared out, the sampled loads and stores.
    pub amount: Amount,
}

pub fn sum(of: &Attribution, bursts: &[Burst], numbers: &SiteNumbers) -> Vec<Cell> {
    let (mut cells, mut of_burst) = (Vec::<Cell>::new(), NumberedMap::default());
    for burst in bursts {
        let objects = of.burst_objects.get(&burst.id).map_or(&[][..], Vec::as_slice);
        let mut spans = of.spans.get(&burst.id).into_iter().flatten().peekable();
        let (mut context, mut recent) = (None, [u64::MAX; 512]);
        for (index, access) in burst.accesses.iter().enumerate() {
            while let Some(span) = spans.next_if(|span| span.first as usize <= index) {
                context = Some(span.context).filter(|id| id.index() < of.contexts.len());
            }
            let Some(site) =
                numbers.get(access.site).filter(|_| access.kind != AccessKind::Prefetch)
            else {
                continue;
            };
            let object = objects.get(index).copied().filter(|id| id.index() < of.objects.len());
            let start = access.addr.0.min(u64::MAX >> 1);
            let extent = Extent { start, end: start + u64::from(access.size), bursts: 1 };
            let (burst, weight, amount) = (burst.id, burst.weight, Amount::default());
            let blank =
                || Cell { site, object, context, burst, weight, new_lines: 0.0, extent, amount };
            let cell = of_burst.entry((site, object, context)).or_insert_with(blank);
            let line = start / LINE_BYTES;
            // A string instruction has one access for its whole range.
            let lines = (u64::from(access.size) / LINE_BYTES).max(1) as f64;
            if std::mem::replace(&mut recent[line as usize % 512], line) != line {
                cell.new_lines += lines as f32;
            }
            match access.kind {
                AccessKind::Store => cell.amount.stores += lines,
                _ => cell.amount.loads += lines,
            }
            cell.amount.samples += 1;
            cell.extent = cell.extent.join(extent);
        }
        cells.extend(of_burst.drain(..).map(|(_, cell)| cell));
    }
    cells.sort_unstable_by_key(|cell| (cell.site, cell.object, cell.context, cell.burst));
    cells
}

/// What a new line costs among so many bytes. Only the ratios matter.
fn penalty(machine: &Machine, bytes: f64) -> f64 {
    let level = machine.caches().into_iter().find(|cache| bytes <= cache.bytes as f64);
    let latency = level.map_or(machine.memory_latency_ns, |cache| cache.latency_ns);
    (latency - machine.l1.latency_ns).max(0.05)
}

/// A site's counts go by its samples. Its cost goes by those that touch a new line, and more so
/// the larger their object: one loop may read a small array for free and a large one dearly.
pub fn share_out(of: &mut Attribution, run: &Run) {
    let mut all = std::mem::take(&mut of.cells);
    let mut blames = Vec::new();
    for cells in all.chunk_by_mut(|a, b| a.site == b.site) {
        if cells.iter().all(|cell| cell.weight <= 0.0) {
            cells.iter_mut().for_each(|cell| cell.weight = 1.0);
        }
        blames.clear();
        for group in cells.chunk_by(|a, b| a.object == b.object) {
            let extent = Extent::of(group);
            let bytes = of.bytes_of(group[0].object).map(|bytes| bytes as f64);
            let reach = bytes.unwrap_or((extent.end - extent.start) as f64).min(extent.limit());
            let each = penalty(&run.machine, reach);
            let blame = |it: &Cell| it.weight.max(0.0) * (f64::from(it.new_lines) + 0.01) * each;
            blames.extend(group.iter().map(blame));
        }
        let total = |part: fn(&Amount) -> f64| {
            cells.iter().map(|cell| cell.weight.max(0.0) * part(&cell.amount)).sum::<f64>()
        };
        let (loads, stores) = (total(|it| it.loads), total(|it| it.stores));
        let (site, outcome) = (&run.sites[cells[0].site as usize], of.outcome(cells[0].site));
        let cost = outcome.cost_ns.unwrap_or(0) as f64;
        let work = (outcome.time_ns.unwrap_or(0) as f64 - cost).max(0.0);
        let all_blame: f64 = blames.iter().sum();
        for (cell, blame) in cells.iter_mut().zip(&blames) {
            let (weight, seen) = (cell.weight.max(0.0), cell.amount);
            let share = weight * seen.accesses() / (loads + stores);
            let part = |own: f64, all: f64| if all > 0.0 { weight * own / all } else { share };
            let cost_ns = cost * blame / all_blame;
            cell.amount = Amount {
                loads: site.loads as f64 * part(seen.loads, loads),
                stores: site.stores as f64 * part(seen.stores, stores),
                time_ns: cost_ns + work * share,
                cost_ns,
                samples: seen.samples,
            };
        }
    }
    of.cells = all;
}

pub fn total(cells: &[Cell]) -> Amount {
    let mut sum = Amount::default();
    cells.iter().for_each(|cell| sum += cell.amount);
    sum
}

/// The part of a site's footprint that some of its cells account for, all of one object.
pub fn footprint(of: &Attribution, part: &[Cell], of_site: &[Cell]) -> Option<f64> {
    let whole = of.outcome(part[0].site).footprint_bytes? as f64;
    let bytes =
        of.bytes_of(part[0].object).map_or(whole, |bytes| bytes.saturating_add(LINE_BYTES) as f64);
    if part.len() == of_site.len() {
        return Some(whole.min(bytes));
    }
    let by_count = total(part).accesses().max(1.0) * LINE_BYTES as f64;
    Some(whole.min(bytes).min(by_count).min(Extent::of(part).limit()))
}

pub fn burst_shares(cells: &[Cell]) -> Vec<BurstShare> {
    let mut sums = FxHashMap::<_, Amount>::default();
    for cell in cells {
        let keys = [(cell.object, None), (None, cell.context)];
        for key in keys.into_iter().filter(|&key| key != (None, None)) {
            *sums.entry((cell.burst, key)).or_default() += cell.amount;
        }
    }
    let row = |((burst, (object, context)), amount)| BurstShare { burst, object, context, amount };
    let mut rows: Vec<BurstShare> = sums.into_iter().map(row).collect();
    rows.sort_unstable_by_key(|row| (row.burst, row.object, row.context));
    rows
}
