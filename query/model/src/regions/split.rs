//! Splits sampled addresses into the stretches of memory that they were drawn from.

use itertools::{Itertools, chain};
use memlens_rows::LINE_BYTES;
use std::ops::Range;

/// No one array has a hole of this many bytes, but heap, mappings and stack are that far apart.
const CERTAIN_GAP: u64 = 16 << 30;
const MAX_PASSES: u32 = 8;
/// A gap must also be this much wider than those near it. Otherwise the many close samples of a hot
/// array would make every gap in a sparsely sampled neighbour look remarkable.
const LOCAL_RATIO: u64 = 12;
/// A gap of a few lines is no border between regions, however dense the samples are.
pub const LEAST_GAP: u64 = 4 * LINE_BYTES;
/// A cluster of fewer pieces is more likely one of many objects than an array.
pub const FEW_PIECES: usize = 64;
/// Fewer distinct lines may have a common step by chance.
pub const LEAST_LATTICE_LINES: f64 = 8.0;

/// Bytes that one independent observation covers: an access, or a run of them in one burst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
}

/// What lies before a piece: the distance from the start of the last, and the bytes that none covers.
struct Gap {
    distance: u64,
    empty: u64,
}

/// Cuts the sorted pieces wherever a gap is too wide to be chance. Gaps up to `least` never are.
pub fn split(pieces: &[Piece], least: u64) -> Vec<Range<usize>> {
    let (mut reach, mut last_start) = (0, 0);
    let gap_before = |&Piece { start, end }: &Piece| {
        let gap = Gap { distance: start - last_start, empty: start.saturating_sub(reach) };
        (reach, last_start) = (reach.max(end), start);
        gap
    };
    let gaps = pieces.iter().map(gap_before).collect_vec();
    let mut regions = Vec::new();
    if !pieces.is_empty() {
        cut(&gaps, 0..pieces.len(), least, MAX_PASSES, &mut regions);
    }
    regions
}

fn cut(gaps: &[Gap], range: Range<usize>, least: u64, passes: u32, out: &mut Vec<Range<usize>>) {
    let inner = &gaps[range.start + 1..range.end];
    let count = inner.iter().filter(|gap| gap.distance > 0).count() as f64;
    let total = inner.iter().map(|gap| gap.distance).sum::<u64>() as f64;
    // Among n uniform points, a gap exceeds the share x of their range with a probability of
    // about n(1 - x)^(n - 1). The limit is where that is one in a thousand.
    let share = if count < 2.0 { 1.0 } else { 1.0 - (0.001 / count).powf(1.0 / (count - 1.0)) };
    let limit = ((total * share) as u64).min(CERTAIN_GAP).max(least);
    let is_cut = |&at: &usize| {
        let (before, after) = (&gaps[range.start + 1..at], &gaps[at + 1..range.end]);
        gaps[at].empty > limit
            && (gaps[at].empty > CERTAIN_GAP
                || gaps[at].empty / LOCAL_RATIO
                    >= typical(before.iter().rev()).max(typical(after.iter())))
    };
    let cuts: Vec<usize> = (range.start + 1..range.end).filter(is_cut).collect();
    if passes == 0 || cuts.is_empty() {
        return out.push(range);
    }
    for (start, end) in chain!([range.start], cuts, [range.end]).tuple_windows() {
        cut(gaps, start..end, least, passes - 1, out);
    }
}

/// The median distance among the nearest few gaps.
fn typical<'a>(gaps: impl Iterator<Item = &'a Gap>) -> u64 {
    let mut nearest = [0; 9];
    let count = nearest.iter_mut().zip(gaps).map(|(slot, gap)| *slot = gap.distance).count();
    nearest[..count].sort_unstable();
    nearest[count.saturating_sub(1) / 2]
}

/// Like [`split`], for pieces with their bursts. A cluster that only one burst saw is one
/// observation of a window that moves, and one of fewer than `few` pieces is one of many objects.
/// Neighbouring ones are joined again.
pub fn split_and_join(pieces: &[(Piece, u32)], least: u64, few: usize) -> Vec<Range<usize>> {
    let clusters = split(&pieces.iter().map(|piece| piece.0).collect::<Vec<_>>(), least);
    let burst_of = |range: &Range<usize>| {
        let first = pieces[range.start].1;
        pieces[range.clone()].iter().all(|piece| piece.1 == first).then_some(first)
    };
    let bursts: Vec<_> = clusters.iter().map(|range| (range, burst_of(range))).collect();
    let mut regions = Vec::new();
    let is_slight =
        |(range, burst): &(&Range<usize>, Option<u32>)| burst.is_some() || range.len() < few;
    for run in bursts.chunk_by(|a, b| is_slight(a) && is_slight(b)) {
        let moves = run.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
        if moves < 2 && (few == 0 || run.len() < 8) {
            regions.extend(run.iter().map(|cluster| cluster.0.clone()));
            continue;
        }
        let outline = |(range, _): &(&Range<usize>, _)| Piece {
            start: pieces[range.start].0.start,
            end: pieces[range.end - 1].0.end,
        };
        let joined = split(&run.iter().map(outline).collect::<Vec<_>>(), least);
        regions.extend(
            joined.into_iter().map(|part| run[part.start].0.start..run[part.end - 1].0.end),
        );
    }
    regions
}

/// Cuts a region where the density of the sorted, distinct `keys` changes, as at the edge of a hot
/// part of an array. The chunks at an edge are mixed, so each stays on its own.
pub fn split_by_density(keys: &[u64]) -> Vec<Range<usize>> {
    const CHUNK: usize = 64;
    let spans: Vec<u64> =
        keys.chunks_exact(CHUNK).map(|chunk| chunk[CHUNK - 1] - chunk[0]).collect();
    let mut cuts = vec![0];
    for (chunk, pair) in spans.windows(2).enumerate() {
        if pair[0].max(pair[1]) > 2 * pair[0].min(pair[1]) {
            let last = cuts[cuts.len() - 1];
            let edges = (chunk..=chunk + 2).map(|edge| edge * CHUNK);
            cuts.extend(edges.filter(|&edge| edge > last && edge + CHUNK / 2 < keys.len()));
        }
    }
    cuts.push(keys.len());
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// The largest step of which all distances between the values are multiples.
pub fn lattice(mut values: impl Iterator<Item = u64>) -> u64 {
    let Some(first) = values.next() else { return 1 };
    let mut step = 0;
    for value in values {
        step = gcd(value.abs_diff(first), step);
        if step == 1 {
            break;
        }
    }
    step.max(1)
}

/// The size of the records, if the sorted, distinct `addresses` are one field of each. Unlike a
/// [`lattice`], it survives the odd block that an allocator has put between them.
pub fn record_size(addresses: &[u64]) -> Option<u64> {
    const MOST_GAPS: usize = 256;
    let step = addresses.len().div_ceil(MOST_GAPS).max(1);
    let gaps: Vec<u64> = addresses.windows(2).step_by(step).map(|pair| pair[1] - pair[0]).collect();
    let divisors = gaps.windows(2).map(|pair| gcd(pair[0], pair[1])).filter(|&it| it > LINE_BYTES);
    let (_, size) = divisors.sorted_unstable().dedup_with_count().max()?;
    // Addresses are aligned, so a small size divides many gaps by chance.
    let chance = lattice(addresses.iter().copied()) as f64 / size as f64;
    let multiples = gaps.iter().filter(|&&gap| gap % size == 0).count() as f64;
    (gaps.len() >= 12 && multiples >= gaps.len() as f64 * (0.6 + 0.4 * chance).min(1.0))
        .then_some(size)
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
