//! Divides the sampled lines into areas of memory that are used alike, and estimates the size of each.

use super::trace::{Blocks, Trace};
use crate::address_space::LINE_BITS;
use crate::footprint::{Sighting, VisitCounts};
use crate::regions::{
    FEW_PIECES, LEAST_GAP, LEAST_LATTICE_LINES, Piece, lattice, outline, split_and_join,
    split_by_density,
};
use crate::samples::runs;
use itertools::Itertools;
use memlens_rows::LINE_BYTES;

/// With this many visits, those in the second halves of samples tell how fast new blocks come.
const ENOUGH_VISITS: usize = 32;

#[derive(Debug, Clone, Copy)]
pub struct Area {
    /// The first line that was seen.
    pub start: u64,
    /// In bytes, with what lies beyond the samples at both ends.
    pub extent: f64,
    pub counts: VisitCounts,
    /// The lines of the whole run.
    pub lines: f64,
}

/// Each sample's first touch of each block among `rows`, sorted by block.
pub fn sightings(trace: &Trace, blocks: &Blocks, rows: &[u32]) -> Vec<Sighting> {
    let mut last_sample = vec![u32::MAX; blocks.keys.len()];
    let sighting = |&row: &u32| {
        let (line, burst) = (blocks.of_row[row as usize], trace.rows[row as usize].sample);
        let rows = &trace.sample(row).rows;
        (std::mem::replace(&mut last_sample[line as usize], burst) != burst).then(|| Sighting {
            key: blocks.keys[line as usize],
            burst,
            line,
            is_late: row as usize - rows.start >= rows.len() / 2,
        })
    };
    rows.iter().filter_map(sighting).sorted_unstable().collect()
}

/// Counts sorted sightings. The room is left for the caller to fill in.
pub fn count_visits(trace: &Trace, sightings: &[Sighting]) -> VisitCounts {
    let samples = sightings.iter().map(|sighting| sighting.burst).sorted_unstable().dedup().count();
    let stands_for = |sighting: &Sighting| {
        let sample = &trace.samples[sighting.burst as usize];
        let rows = sample.rows.len();
        // A block is new to a sample wherever the sample begins, so early rows overstate the pace.
        let late_share = (rows - rows / 2) as f64 / rows as f64;
        if sightings.len() < ENOUGH_VISITS {
            sample.weight
        } else {
            1.0 + (sample.weight - 1.0) * f64::from(sighting.is_late) / late_share
        }
    };
    let all_visits = sightings.iter().map(stands_for).sum();
    VisitCounts { all_visits, ..VisitCounts::of(sightings, samples as f64) }
}

/// In order of address, from sorted sightings of lines.
pub fn areas(trace: &Trace, sightings: &[Sighting]) -> Vec<Area> {
    let pieces = runs(sightings.iter().map(|sighting| (sighting.burst, sighting.key)).collect());
    let (mut areas, mut rest) = (Vec::new(), sightings);
    for range in split_and_join(&pieces, LEAST_GAP, FEW_PIECES) {
        let pieces: Vec<Piece> = pieces[range].iter().map(|piece| piece.0).collect();
        let region = outline(&pieces, 0, None);
        let inside;
        (inside, rest) =
            rest.split_at(rest.partition_point(|s| s.key << LINE_BITS < region.seen.end));
        if inside.len() > 16 * pieces.len() {
            areas.push(area(trace, inside, Some(region.extent)));
            continue;
        }
        let keys = inside.iter().map(|sighting| sighting.key).dedup().collect_vec();
        let place = |at: usize| {
            keys.get(at).map_or(inside.len(), |&key| inside.partition_point(|s| s.key < key))
        };
        let parts = split_by_density(&keys).into_iter().filter(|part| !part.is_empty());
        areas.extend(
            parts.map(|part| area(trace, &inside[place(part.start)..place(part.end)], None)),
        );
    }
    areas
}

/// `swept` is the extent, if the samples go through it in long runs.
fn area(trace: &Trace, sightings: &[Sighting], swept: Option<f64>) -> Area {
    let mut counts = count_visits(trace, sightings);
    let (start, last) = (sightings[0].key, sightings[sightings.len() - 1].key);
    let span = (last - start) as f64 * counts.distinct / (counts.distinct - 1.0).max(1.0);
    let extent = swept.unwrap_or(span.max(counts.distinct) * LINE_BYTES as f64);
    let period = if counts.distinct >= LEAST_LATTICE_LINES {
        lattice(sightings.iter().map(|s| s.key))
    } else {
        1
    };
    counts.room = (extent / (LINE_BYTES * period) as f64).ceil();
    counts.is_tour |= swept.is_some();
    let lines = if counts.all_visits > counts.visits { counts.lines() } else { counts.distinct };
    Area { start, extent, counts, lines }
}
