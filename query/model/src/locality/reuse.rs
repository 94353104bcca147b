//! Reuse inside samples: distances and intervals, for any group of rows and for each block.

use super::stack::{Reused, Stack};
use super::trace::{Blocks, Trace};
use crate::lists::Lists;
use itertools::Itertools;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reuse {
    pub accesses: u64,
    /// The accesses to a block that their sample has touched before.
    pub reuses: u64,
    pub distance_sum: u64,
    pub distance_max: u32,
    pub interval_sum: u64,
}

impl Reuse {
    fn add(&mut self, reused: Option<Reused>) {
        self.accesses += 1;
        if let Some(Reused { distance, interval }) = reused {
            self.reuses += 1;
            self.distance_sum += u64::from(distance);
            self.distance_max = self.distance_max.max(distance);
            self.interval_sum += u64::from(interval);
        }
    }

    pub fn mean_distance(&self) -> Option<f64> {
        (self.reuses > 0).then(|| self.distance_sum as f64 / self.reuses as f64)
    }

    pub fn mean_interval(&self) -> Option<f64> {
        (self.reuses > 0).then(|| self.interval_sum as f64 / self.reuses as f64)
    }
}

/// The reuses whose distance is in a range.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Distances {
    pub least: u64,
    pub most: u64,
    pub reuse: Reuse,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct BlockReuse {
    pub pid: u32,
    pub address: u64,
    pub reuse: Reuse,
    /// The mean of its means in the samples that touch it at least twice.
    pub distance: Option<f64>,
}

/// By row.
pub struct Reuses(Vec<Option<Reused>>);

impl Reuses {
    pub fn new(trace: &Trace, blocks: &Blocks) -> Self {
        let (mut stack, mut found) = (Stack::default(), Vec::with_capacity(trace.rows.len()));
        for sample in &trace.samples {
            stack.begin(sample.rows.len());
            let blocks = &blocks.of_row[sample.rows.clone()];
            found.extend(blocks.iter().map(|&block| stack.touch(block.into())));
        }
        Self(found)
    }

    pub fn of(&self, rows: &[u32]) -> Reuse {
        let mut sum = Reuse::default();
        rows.iter().for_each(|&row| sum.add(self.0[row as usize]));
        sum
    }

    /// A bin for zero, and one for each doubling up to the longest distance.
    pub fn histogram(&self, rows: &[u32]) -> Vec<Distances> {
        let mut bins = Vec::new();
        for reused in rows.iter().filter_map(|&row| self.0[row as usize]) {
            let bin = (u32::BITS - reused.distance.leading_zeros()) as usize;
            bins.resize(bins.len().max(bin + 1), Reuse::default());
            bins[bin].add(Some(reused));
        }
        let bin = |(bin, reuse): (u32, Reuse)| Distances {
            least: 1 << bin >> 1,
            most: (1 << bin) - 1,
            reuse,
        };
        (0..).zip(bins).map(bin).collect()
    }

    /// The blocks of `rows`, in order of process and address.
    pub fn blocks(&self, trace: &Trace, blocks: &Blocks, rows: &[u32]) -> Vec<BlockReuse> {
        let pairs = rows.iter().map(|&row| (blocks.of_row[row as usize], row));
        let block = |rows: &[u32]| {
            let first = *rows.first()?;
            let means = trace.by_sample(rows).filter_map(|rows| self.of(rows).mean_distance());
            Some(BlockReuse {
                pid: trace.sample(first).pid,
                address: trace.rows[first as usize].address >> blocks.bits << blocks.bits,
                reuse: self.of(rows),
                distance: mean(means),
            })
        };
        let lists = Lists::group(blocks.keys.len(), pairs);
        lists.iter().filter_map(block).sorted_unstable_by_key(|it| (it.pid, it.address)).collect()
    }
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_has_the_mean_of_its_samples_means() {
        // Block 0 has distances 0, 0 and 0 in one sample, 2 in the next and none in the last.
        let samples = [vec![0, 8, 16, 24], vec![0, 64, 128, 0], vec![0]];
        let trace = Trace::of_addresses(&samples, 1.0);
        let (blocks, rows) = (trace.blocks(6), trace.chosen().collect::<Vec<_>>());
        let reuses = Reuses::new(&trace, &blocks);
        let found = reuses.blocks(&trace, &blocks, &rows);
        assert_eq!(found.iter().map(|b| b.distance).collect::<Vec<_>>(), [Some(1.0), None, None]);
        let bins =
            reuses.histogram(&rows).into_iter().map(|bin| (bin.least, bin.most, bin.reuse.reuses));
        assert_eq!(bins.collect::<Vec<_>>(), [(0, 0, 3), (1, 1, 0), (2, 3, 1)]);
    }
}
