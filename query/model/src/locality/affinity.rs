//! Which blocks are used together inside samples. A block here is any numbered part of memory.

use super::trace::Trace;
use std::ops::Range;

/// How one block's accesses relate to those of a reference block.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Affinity {
    pub reference: usize,
    pub other: usize,
    pub reference_accesses: u64,
    /// The accesses to the reference after which the other block comes before the reference does again.
    pub followed: u64,
    /// The mean number of accesses between those two.
    pub interval: f64,
    /// The other block's share of the accesses from a sample's first one to the reference to its last.
    /// `None` if no sample has two.
    pub density: Option<f64>,
}

impl Affinity {
    /// The share of the reference's accesses that are followed.
    pub fn anticipation(&self) -> f64 {
        self.followed as f64 / self.reference_accesses as f64
    }
}

#[derive(Clone, Copy, Default)]
struct Pair {
    followed: u64,
    intervals: u64,
    density: f64,
}

/// The pairs that ever follow each other. `block_of` numbers the rows' blocks below `count`, and the
/// rest of memory is the block `count`, which is no reference.
pub fn affinities(
    trace: &Trace,
    count: usize,
    block_of: impl Fn(u32) -> Option<usize>,
) -> Vec<Affinity> {
    let mut pairs = vec![Pair::default(); count * (count + 1)];
    // By block: its accesses, and the samples that have two of them.
    let mut totals = vec![(0u64, 0u64); count];
    // The blocks of the sample at hand, the latest first, each from its first access to its last.
    let mut recent: Vec<(usize, Range<usize>)> = Vec::new();
    let mut blocks = Vec::new();
    for sample in &trace.samples {
        blocks.clear();
        blocks.extend(sample.rows.clone().map(|row| block_of(row as u32).unwrap_or(count)));
        for (now, &block) in blocks.iter().enumerate() {
            let place = recent.iter().position(|entry| entry.0 == block).unwrap_or_else(|| {
                recent.push((block, now..now));
                recent.len() - 1
            });
            // This is the block's first access since the last of each that is more recent.
            for (reference, span) in
                recent[..=place].iter().filter(|e| e.0 < count && !e.1.is_empty())
            {
                let pair = &mut pairs[reference * (count + 1) + block];
                pair.followed += 1;
                pair.intervals += (now - span.end) as u64;
            }
            recent[place].1.end = now + 1;
            recent[..=place].rotate_right(1);
            if let Some(total) = totals.get_mut(block) {
                total.0 += 1;
            }
        }
        for (reference, span) in recent.drain(..).filter(|e| e.0 < count && e.1.len() > 1) {
            totals[reference].1 += 1;
            let share = 1.0 / span.len() as f64;
            blocks[span]
                .iter()
                .for_each(|block| pairs[reference * (count + 1) + block].density += share);
        }
    }
    let affinity = |(at, pair): (usize, &Pair)| {
        let (reference, other) = (at / (count + 1), at % (count + 1));
        let (reference_accesses, samples) = totals[reference];
        (pair.followed > 0).then(|| Affinity {
            reference,
            other,
            reference_accesses,
            followed: pair.followed,
            interval: pair.intervals as f64 / pair.followed as f64,
            density: (samples > 0).then(|| pair.density / samples as f64),
        })
    };
    pairs.iter().enumerate().filter_map(affinity).collect()
}

#[cfg(test)]
mod tests {
    use super::super::reuse::mean;
    use super::*;
    use proptest::prelude::*;

    /// Followed accesses, mean interval and density, word for word as they are defined.
    fn by_definition(samples: &[Vec<u64>], i: u64, j: u64) -> (u64, Option<f64>, Option<f64>) {
        let (mut intervals, mut densities) = (Vec::new(), Vec::new());
        for sample in samples {
            let places: Vec<usize> = (0..sample.len()).filter(|&at| sample[at] == i).collect();
            for &at in &places {
                let next = sample[at + 1..].iter().position(|&block| block == i || block == j);
                intervals
                    .extend(next.filter(|gap| sample[at + 1 + gap] == j).map(|gap| gap as f64));
            }
            if let [first, .., last] = places[..] {
                let inside = sample[first..=last].iter().filter(|&&block| block == j).count();
                densities.push(inside as f64 / (last - first + 1) as f64);
            }
        }
        (intervals.len() as u64, mean(intervals.into_iter()), mean(densities.into_iter()))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn agrees_with_the_definition(samples in prop::collection::vec(prop::collection::vec(0..5u64, 1..25), 1..4)) {
            let trace = Trace::of_addresses(&samples, 1.0);
            let found = affinities(&trace, 4, |row| Some(trace.rows[row as usize].address as usize).filter(|&b| b < 4));
            let rounded = |value: Option<f64>| value.map(|value| (value * 1e6 + 0.123).round());
            for (i, j) in (0..4).flat_map(|i| (0..5).map(move |j| (i, j))) {
                let (followed, interval, density) = by_definition(&samples, i, j);
                let pair = found.iter().find(|pair| (pair.reference as u64, pair.other as u64) == (i, j));
                prop_assert_eq!(pair.map_or(0, |pair| pair.followed), followed);
                if let Some(pair) = pair {
                    prop_assert_eq!(rounded(Some(pair.interval)), rounded(interval));
                    prop_assert_eq!(rounded(pair.density), rounded(density));
                }
            }
        }
    }
}
