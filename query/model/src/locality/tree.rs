//! The execution interval tree: windows of the run, from eight accesses to all, grouped by length.

use super::population::{ByClass, Population};
use super::trace::Trace;
use std::ops::Range;

const LEAF_ROWS: usize = 8;
const LEAST_LEVEL: u32 = 3;

/// The windows of about one length. All figures but `nodes` are their means.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Level {
    /// The windows hold up to two to this power of sampled accesses.
    pub level: u32,
    pub nodes: u64,
    /// Whether they are whole samples or more, and so stand for the accesses between samples too.
    pub spans_samples: bool,
    /// Sampled accesses, with the constant ones.
    pub window: f64,
    pub constant: f64,
    pub seen: ByClass,
    pub estimate: ByClass,
}

/// `moving` are the chosen rows that are not constant.
pub fn levels(trace: &Trace, moving: &[u32], population: &mut Population) -> Vec<Level> {
    let constants = constants_before(trace, moving);
    let mut samples = Vec::new();
    for rows in trace.by_sample(moving) {
        let start = samples.last().map_or(0, |last: &Range<usize>| last.end);
        samples.push(start..start + rows.len());
    }
    let constants_in = |rows: &Range<usize>| constants[rows.end] - constants[rows.start];
    let level_of = |rows: &Range<usize>| {
        let window = rows.len() as u64 + constants_in(rows);
        window.next_power_of_two().ilog2().max(LEAST_LEVEL) as usize
    };
    let mut levels: Vec<Level> = (0..64).map(|level| Level { level, ..Level::default() }).collect();
    // As in MemGaze, a level's last window decides for all of it.
    walk(&samples, &mut |rows, spans| levels[level_of(&rows)].spans_samples = spans);
    walk(&samples, &mut |rows, _| {
        let level = &mut levels[level_of(&rows)];
        let constant = constants_in(&rows) as f64;
        level.nodes += 1;
        level.window += rows.len() as f64 + constant;
        level.constant += constant;
        let touched = population.touched(&moving[rows], level.spans_samples);
        level.seen = level.seen.plus(touched.seen_by_class, 1.0);
        level.estimate = level.estimate.plus(touched.estimate, 1.0);
    });
    let mean = |sums: Level| {
        let share = 1.0 / sums.nodes as f64;
        let [seen, estimate] =
            [sums.seen, sums.estimate].map(|sum| ByClass::default().plus(sum, share));
        let (window, constant) = (sums.window * share, sums.constant * share);
        Level { window, constant, seen, estimate, ..sums }
    };
    levels.into_iter().filter(|level| level.nodes > 0).map(mean).collect()
}

/// Running sums over `moving`. A constant row goes with the next that moves, or else with the last.
fn constants_before(trace: &Trace, moving: &[u32]) -> Vec<u64> {
    let mut sums = Vec::with_capacity(moving.len() + 1);
    sums.push(0);
    let mut sum = 0;
    for row in trace.chosen() {
        sum += trace.constants(row);
        sums.extend(trace.moves(row).then_some(sum));
    }
    sums[moving.len()] = sum;
    sums
}

/// Visits every node in pre-order, with its rows and whether it is a sample's root or above one.
fn walk(samples: &[Range<usize>], visit: &mut dyn FnMut(Range<usize>, bool)) {
    pair_up(samples.len(), &mut |among, height| {
        let rows = samples[among.start].start..samples[among.end - 1].end;
        if height > 0 {
            return visit(rows, true);
        }
        let mut is_root = true;
        pair_up(rows.len().div_ceil(LEAF_ROWS), &mut |leaves, _| {
            let at = |leaf: usize| (rows.start + leaf * LEAF_ROWS).min(rows.end);
            visit(at(leaves.start)..at(leaves.end), std::mem::take(&mut is_root));
        });
    });
}

/// The nodes that come of pairing neighbours up to one root. An odd node gets a parent of its own.
fn pair_up(leaves: usize, visit: &mut dyn FnMut(Range<usize>, u32)) {
    let mut waiting = vec![(0, leaves.next_power_of_two().ilog2())];
    while let Some((first, height)) = waiting.pop() {
        if first < leaves {
            visit(first..(first + (1 << height)).min(leaves), height);
            if let Some(below) = height.checked_sub(1) {
                waiting.extend([(first + (1 << below), below), (first, below)]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_node_gets_a_parent_of_its_own() {
        let mut nodes = Vec::new();
        walk(&[0..20, 20..23], &mut |rows, spans| nodes.push((rows.start, rows.end, spans)));
        let first = [(0, 20, true), (0, 16, false), (0, 8, false), (8, 16, false)];
        let rest = [(16, 20, false), (16, 20, false), (20, 23, true)];
        assert_eq!(nodes, [&[(0, 23, true)][..], &first, &rest].concat());
    }
}
