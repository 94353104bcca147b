//! Where a program has memory at all, by the samples of all its sites. One site's few samples cannot
//! tell the gap between two mappings from chance.

use super::event::Event;
use super::units::Units;
use crate::address_space::{LINE_BITS, line_key};
use crate::regions::{FEW_PIECES, Piece, outline, split_and_join};

/// Mappings are at least a page apart.
const LEAST_GAP_BYTES: u64 = 4096;

/// Disjoint stretches in order: the first line, the line after the last, and the lines of all before.
#[derive(Default)]
pub struct Occupied(Vec<(f64, f64, f64)>);

impl Occupied {
    pub fn new(lines: &Units, events: &[Event]) -> Self {
        let visits = || lines.visits.iter().flatten().map(|visit| &events[visit.event as usize]);
        let mut pieces = runs(visits().map(|e| (e.burst, line_key(e.address))).collect());
        pieces.extend(visits().filter(|event| event.lines() > 1).map(|e| (e.piece(), e.burst)));
        pieces.sort();
        let bounds = |range: std::ops::Range<usize>| {
            let pieces: Vec<Piece> = pieces[range].iter().map(|piece| piece.0).collect();
            outline(&pieces, 0, None).bounds()
        };
        let mut all: Vec<_> =
            split_and_join(&pieces, LEAST_GAP_BYTES, FEW_PIECES).into_iter().map(bounds).collect();
        all.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut stretches: Vec<(f64, f64, f64)> = Vec::new();
        for (start, end) in all {
            match stretches.last_mut() {
                Some(last) if start <= last.1 => last.1 = last.1.max(end),
                last => {
                    let before = last.map_or(0.0, |last| last.2 + (last.1 - last.0));
                    stretches.push((start, end, before));
                }
            }
        }
        Self(stretches)
    }

    /// The lines that may be in use between two.
    pub fn lines(&self, (start, end): (f64, f64)) -> f64 {
        let before = |line: f64| match self.0[..self.0.partition_point(|s| s.0 < line)].last() {
            Some(&(start, end, before)) => before + (line.min(end) - start),
            None => 0.0,
        };
        before(end) - before(start)
    }
}

/// Joins each burst's lines where they are neighbours, or a regular step apart. It takes the burst
/// and the line of each visit, and gives sorted pieces.
pub fn runs(mut lines: Vec<(u32, u64)>) -> Vec<(Piece, u32)> {
    const LEAST_STEPS: usize = 4;
    lines.sort_unstable();
    let mut pieces: Vec<(Piece, u32)> = Vec::new();
    for lines in lines.chunk_by(|a, b| a.0 == b.0) {
        let gaps: Vec<u64> = lines.windows(2).map(|pair| pair[1].1 - pair[0].1).collect();
        // A stride that is no multiple of a line takes steps of two lengths.
        let joins = gaps
            .chunk_by(|a, b| a.abs_diff(*b) <= 1 && *a.min(b) > 2)
            .flat_map(|steps| steps.iter().map(|&gap| gap <= 2 || steps.len() >= LEAST_STEPS));
        for (&(burst, key), joins) in lines.iter().zip(std::iter::once(false).chain(joins)) {
            let piece = Piece { start: key << LINE_BITS, end: (key + 1) << LINE_BITS };
            match pieces.last_mut() {
                Some((last, _)) if joins => last.end = piece.end,
                _ => pieces.push((piece, burst)),
            }
        }
    }
    pieces.sort_unstable();
    pieces
}
