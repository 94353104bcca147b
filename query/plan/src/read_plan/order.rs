//! The order in which a program first used the parts of its files.

use memlens_rows::{FileUse, PlannedFile, ReadStep, UseKind, union};
use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::ops::Range;

/// A fault maps this much round it, so that the rest of it never faults.
pub const BLOCK: u64 = 64 << 10;
const PAGE: u64 = 4 << 10;
/// A fault may also map a whole large folio, of at most this many blocks.
const FOLIO_BLOCKS: u64 = 32;
const LARGEST_STEP: u64 = 1 << 20;
/// More than any fault reads round itself.
const LEAST_POPULATED: u64 = 16 << 20;
/// Threads work through this many parts of a file side by side, at most.
pub const OPEN_STEPS: usize = 32;
/// Copying from the page cache takes about this long for a byte. The rest of a read is waiting.
const COPY_NS: f64 = 0.15;

type Files = [(PlannedFile, Vec<FileUse>)];

/// Time without the waits.
pub struct Clock {
    /// Spans in which some thread waited: the start, the end, and all the waiting before.
    waits: Vec<(i64, i64, i64)>,
    /// The waits in faults and reads of the files.
    on_demand_ns: i64,
}

impl Clock {
    pub fn new(files: &Files, others: &[(i64, i64)]) -> Self {
        let uses = || files.iter().flat_map(|(_, uses)| uses);
        let span = |it: &FileUse| {
            let wait = (it.wait_ns as f64 - it.bytes as f64 * COPY_NS) as i64;
            (wait > 0).then(|| it.time_ns..it.time_ns.saturating_add(wait))
        };
        let on_demand = union(uses().filter_map(span).collect());
        let on_demand_ns = on_demand.iter().map(|span| span.end - span.start).sum();
        let others = others.iter().map(|&(start, end)| start..end).filter(|span| !span.is_empty());
        let (mut waits, mut waited) = (Vec::new(), 0);
        for Range { start, end } in union(others.chain(on_demand).collect()) {
            waits.push((start, end, waited));
            waited += end - start;
        }
        Self { waits, on_demand_ns }
    }

    /// Zero if the run fetched too little to tell. `planned` is the size of one pass.
    pub fn wait_ms_per_byte(&self, files: &Files, planned: u64) -> f64 {
        let of_kind = |kind| {
            let uses = files.iter().enumerate().flat_map(|(at, it)| iter::repeat(at).zip(&it.1));
            uses.filter(move |(_, it)| it.kind == kind)
        };
        let mut fetched: u64 = of_kind(UseKind::Readahead).map(|(_, it)| it.bytes).sum();
        // Without eBPF, only major faults show that the pages were fetched, and how often.
        let major = || of_kind(UseKind::Fault).filter(|(_, it)| it.wait_ns > 0);
        let places: BTreeSet<_> = major().map(|(file, it)| (file, it.offset / BLOCK)).collect();
        if fetched == 0 && places.len() as u64 >= planned / LEAST_POPULATED + 4 {
            fetched = (planned as f64 * major().count() as f64 / places.len() as f64) as u64;
        }
        if fetched > 4 * LARGEST_STEP {
            self.on_demand_ns as f64 / 1e6 / fetched as f64
        } else {
            0.0
        }
    }

    pub fn ms(&self, time_ns: i64) -> f64 {
        let before = self.waits[..self.waits.partition_point(|wait| wait.0 <= time_ns)].last();
        let waited = before.map_or(0, |&(start, end, earlier)| earlier + time_ns.min(end) - start);
        (time_ns - waited) as f64 / 1e6
    }
}

pub fn steps(files: &Files, clock: &Clock) -> Vec<ReadStep> {
    let of_file = |(number, (file, uses)): (usize, &(PlannedFile, Vec<FileUse>))| {
        first_uses(file.bytes, uses)
            .into_iter()
            .map(move |(block, (time, mapped))| (time, number, block, mapped))
    };
    let mut blocks: Vec<_> = files.iter().enumerate().flat_map(of_file).collect();
    blocks.sort_unstable();
    let mut steps: Vec<ReadStep> = Vec::new();
    // The step of each of the latest blocks.
    let mut recent: Vec<usize> = Vec::new();
    let parts: Vec<_> = files.iter().map(|(file, uses)| parts_read(file.bytes, uses)).collect();
    for (time, file, block, mapped) in blocks {
        let whole = block * BLOCK..(block + 1) * BLOCK;
        let part = parts[file].get(&block).filter(|_| !mapped).unwrap_or(&whole);
        let (offset, bytes) = (part.start, part.end.min(files[file].0.bytes) - part.start);
        let continues = |&at: &usize| {
            let step = &steps[at];
            (step.file, step.mapped) == (file, mapped)
                && (step.offset + step.bytes == offset || offset + bytes == step.offset)
                && step.bytes < LARGEST_STEP
        };
        let open = recent.iter().copied().rev().take(OPEN_STEPS).find(continues);
        recent.push(open.unwrap_or(steps.len()));
        match open {
            Some(at) => {
                steps[at].offset = steps[at].offset.min(offset);
                steps[at].bytes += bytes;
            }
            None => steps.push(ReadStep {
                file,
                offset,
                bytes,
                due_ms: clock.ms(time),
                resident: false,
                mapped,
            }),
        }
    }
    steps
}

/// By block: the pages from the first to the last that was used. `read` needs no others.
fn parts_read(length: u64, uses: &[FileUse]) -> BTreeMap<u64, Range<u64>> {
    let mut parts = BTreeMap::<u64, Range<u64>>::new();
    for it in uses.iter().filter(|it| it.kind != UseKind::Readahead && it.offset < length) {
        let end = it.offset.saturating_add(it.bytes).min(length).next_multiple_of(PAGE);
        for block in it.offset / BLOCK..end.div_ceil(BLOCK) {
            let new = (it.offset / PAGE * PAGE).max(block * BLOCK)..end.min((block + 1) * BLOCK);
            let part = parts.entry(block).or_insert(new.clone());
            *part = part.start.min(new.start)..part.end.max(new.end);
        }
    }
    parts
}

/// By block: when it was first used, and whether through a mapping.
fn first_uses(length: u64, uses: &[FileUse]) -> BTreeMap<u64, (i64, bool)> {
    let of_kind =
        |kind: UseKind| uses.iter().filter(move |it| it.kind == kind && it.offset < length);
    let blocks = |it: &FileUse| {
        it.offset / BLOCK..it.offset.saturating_add(it.bytes).min(length).div_ceil(BLOCK)
    };
    // A mapping that is populated when it is made is read in the file's order, without faults. If
    // memory is short, later passes do fault, and the fullest of them shows the order of use.
    let first_fault = of_kind(UseKind::Fault).next().map_or(i64::MAX, |it| it.time_ns);
    let early = || of_kind(UseKind::Readahead).take_while(|it| it.time_ns < first_fault);
    let sum = |uses: &mut dyn Iterator<Item = &FileUse>| uses.map(|it| it.bytes).sum::<u64>();
    let is_populated = sum(&mut early()) > 2 * sum(&mut of_kind(UseKind::Read)) + LEAST_POPULATED;
    let pass =
        if is_populated { fullest_pass(of_kind(UseKind::Fault)) } else { i64::MIN..i64::MAX };
    let counts = |it: &&FileUse| {
        it.kind == UseKind::Read || (it.kind == UseKind::Fault && pass.contains(&it.time_ns))
    };
    let mut first = BTreeMap::new();
    for it in uses.iter().filter(counts).filter(|it| it.offset < length) {
        for block in blocks(it) {
            first.entry(block).or_insert((it.time_ns, it.kind == UseKind::Fault));
        }
    }

    // What readahead brought in, or was cached already, may have been mapped with a fault near it.
    let fetched: BTreeSet<u64> = of_kind(UseKind::Readahead).flat_map(blocks).collect();
    let is_warm = fetched.len() * 2 < first.len();
    let faulted: Vec<_> =
        first.iter().filter(|it| it.1.1).map(|(&block, &used)| (block, used)).collect();
    let mut spread = |used: (i64, bool), blocks: &mut dyn Iterator<Item = u64>| {
        for block in blocks {
            if first.contains_key(&block) || !(is_warm || fetched.contains(&block)) {
                break;
            }
            first.insert(block, used);
        }
    };
    for &(block, used) in &faulted {
        let end = (block + 1).next_multiple_of(FOLIO_BLOCKS).min(length.div_ceil(BLOCK));
        spread(used, &mut (block + 1..end));
    }
    for &(block, used) in &faulted {
        spread(used, &mut (block - block % FOLIO_BLOCKS..block).rev());
    }
    for it in early().filter(|_| is_populated) {
        for block in blocks(it) {
            first.entry(block).or_insert((it.time_ns, true));
        }
    }

    // A mapping that was populated from the cache shows only in samples.
    let unexplained: Vec<_> =
        of_kind(UseKind::Access).filter(|it| !first.contains_key(&(it.offset / BLOCK))).collect();
    if unexplained.len() * 2 > of_kind(UseKind::Access).count() {
        let span = unexplained.iter().map(|it| it.offset / BLOCK);
        for block in span.clone().min().unwrap_or(0)..=span.max().unwrap_or(0) {
            first.entry(block).or_insert((unexplained[0].time_ns, true));
        }
    }
    for it in unexplained {
        first.entry(it.offset / BLOCK).or_insert((it.time_ns, true));
    }
    first
}

/// The longest stretch of time in which no block faults twice, apart from faults close together.
fn fullest_pass<'a>(faults: impl Iterator<Item = &'a FileUse>) -> Range<i64> {
    let faults: Vec<_> = faults.collect();
    let (mut latest, mut start, mut best) = (BTreeMap::new(), 0, 0..0);
    for (at, fault) in faults.iter().enumerate() {
        if let Some(before) =
            latest.insert(fault.offset / BLOCK, at).filter(|before| at - before > OPEN_STEPS * 8)
        {
            start = start.max(before + 1);
        }
        if at + 1 - start > best.len() {
            best = start..at + 1;
        }
    }
    match faults[best] {
        [first, .., last] => first.time_ns..last.time_ns.saturating_add(1),
        _ => i64::MIN..i64::MAX,
    }
}
