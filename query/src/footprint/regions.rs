//! Splits sampled addresses into the stretches of memory that they were drawn from.

use std::ops::Range;

/// No one array has a hole of this many bytes, but heap, mappings and stack are that far apart.
const CERTAIN_GAP: u64 = 16 << 30;
const MAX_PASSES: u32 = 8;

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
    let gaps: Vec<Gap> = pieces
        .iter()
        .map(|piece| {
            let gap = Gap {
                distance: piece.start - last_start,
                empty: piece.start.saturating_sub(reach),
            };
            (reach, last_start) = (reach.max(piece.end), piece.start);
            gap
        })
        .collect();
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
    if passes == 0 || inner.iter().all(|gap| gap.empty <= limit) {
        return out.push(range);
    }
    let mut start = range.start;
    for end in (range.start + 1..=range.end).filter(|&at| at == range.end || gaps[at].empty > limit)
    {
        cut(gaps, start..end, least, passes - 1, out);
        start = end;
    }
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

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
