//! Ways to cut a sequence of chunks into groups.

use std::ops::Range;

/// Bounds the dynamic programme's table. Up to 2,000 chunks, a group may be any length.
const MOST_STATES: usize = 4_000_000;
/// Of two groupings that stall alike, the one with fewer reads wins.
const READ_PENALTY_MS: f64 = 1e-7;

/// A chunk that is read.
#[derive(Debug, Clone, Copy, Default)]
pub struct Item {
    pub bytes: u64,
    /// With that of the resident chunks after it.
    pub compute_ms: f64,
    /// Whether it may share a group with the item before.
    pub joins: bool,
    /// The sizes of other chunks that share the buffer with a group that begins or ends here.
    pub neighbours: (u64, u64),
}

pub type Groups = Vec<Range<usize>>;

pub struct Sequence<'a> {
    items: &'a [Item],
    buffer: u64,
    ms_per_byte: f64,
    /// Sums of the items before each position.
    bytes: Vec<u64>,
    compute: Vec<f64>,
    /// By position: the most items that a group which begins there can have.
    reach: Vec<usize>,
}

impl<'a> Sequence<'a> {
    pub fn new(items: &'a [Item], buffer: u64, ms_per_byte: f64) -> Self {
        let (mut bytes, mut compute) = (vec![0], vec![0.0]);
        for (at, item) in items.iter().enumerate() {
            bytes.push(bytes[at] + item.bytes);
            compute.push(compute[at] + item.compute_ms);
        }
        let longest = MOST_STATES / items.len().max(1);
        let reach = |start: usize| {
            let more = (start + 1..items.len()).take_while(|&last| {
                items[last].joins
                    && bytes[last + 1] - bytes[start] + items[start].neighbours.0 <= buffer
            });
            1 + more.take(longest).count()
        };
        let reach = (0..items.len()).map(reach).collect();
        Self { items, buffer, ms_per_byte, bytes, compute, reach }
    }

    fn size(&self, group: &Range<usize>) -> u64 {
        self.bytes[group.end] - self.bytes[group.start]
    }

    fn time(&self, group: &Range<usize>) -> f64 {
        self.compute[group.end] - self.compute[group.start]
    }

    fn read(&self, group: &Range<usize>) -> f64 {
        self.size(group) as f64 * self.ms_per_byte
    }

    fn fits_before(&self, group: &Range<usize>, next: u64) -> bool {
        self.size(group) + next.max(self.items[group.end - 1].neighbours.1) <= self.buffer
    }

    pub fn simple(&self) -> Groups {
        (0..self.items.len()).map(|at| at..at + 1).collect()
    }

    /// Each group grows while the one before hides its read. `after` is the size of what follows.
    pub fn greedy(&self, after: u64) -> Groups {
        let mut groups: Groups = Vec::new();
        while let start = groups.last().map_or(0, |group| group.end)
            && start < self.items.len()
        {
            let may_end = |end: &usize| {
                groups.last().is_some_and(|before| {
                    let (group, next) =
                        (start..*end, self.items.get(*end).map_or(after, |item| item.bytes));
                    self.items[start].joins
                        && self.read(&group) <= self.time(before)
                        && self.fits_before(&group, next)
                        && self.size(before) + self.size(&group) + next <= self.buffer
                })
            };
            let end = (start + 2..=start + self.reach[start]).take_while(may_end).last();
            groups.push(start..end.unwrap_or(start + 1));
        }
        groups
    }

    /// For one pass from cold. A group of `after` bytes follows, and takes `after_ms` to read.
    pub fn best_once(&self, after: u64, after_ms: f64) -> Option<Groups> {
        let first = |group: &Range<usize>| Some(self.read(group));
        self.best(first, after, after_ms).map(|(_, groups)| groups)
    }

    /// For passes without end. The first group may take `most_first` bytes.
    pub fn best_round(&self, most_first: u64) -> Option<Groups> {
        let ends = (1..=*self.reach.first()?)
            .filter(|&end| end == 1 || self.size(&(0..end)) <= most_first);
        // Each choice of the first group is a pass over the table, so a huge table gets fewer.
        let passes = (50 * MOST_STATES / self.reach.iter().sum::<usize>()).max(8);
        let step = self.reach[0].div_ceil(passes);
        let with_first = |end: usize| {
            let first = 0..end;
            // A group that is alone shares the buffer with none.
            let again = if end == self.items.len() { 0 } else { self.size(&first) };
            self.best(|group| (*group == first).then_some(0.0), again, self.read(&first))
        };
        let better = |a: (f64, Groups), b: (f64, Groups)| if b.0 < a.0 - 1e-3 { b } else { a };
        ends.step_by(step).filter_map(with_first).reduce(better).map(|(_, groups)| groups)
    }

    /// The least stall. A state is the latest group; `first` prices the groups that may begin.
    fn best(
        &self,
        first: impl Fn(&Range<usize>) -> Option<f64>,
        after: u64,
        after_ms: f64,
    ) -> Option<(f64, Groups)> {
        let count = self.items.len();
        // By start and length: the stall so far, and the start of the group before.
        let mut table: Vec<Vec<(f64, usize)>> = Vec::with_capacity(count);
        table.push(
            (1..=*self.reach.first()?)
                .map(|end| (first(&(0..end)).unwrap_or(f64::INFINITY), 0))
                .collect(),
        );
        let ending_at = |table: &[Vec<(f64, usize)>], end: usize| -> Vec<(Range<usize>, f64)> {
            let longest = MOST_STATES / count + 1;
            let starts = (end.saturating_sub(longest)..end).rev();
            let states =
                starts.filter_map(|start| Some((start..end, table[start].get(end - start - 1)?.0)));
            states
                .filter(|(group, stall)| stall.is_finite() && self.fits_before(group, 0))
                .collect()
        };
        for start in 1..count {
            let row = self.extend(&ending_at(&table, start), start);
            table.push(row);
        }
        let last = ending_at(&table, count)
            .into_iter()
            .filter(|(group, _)| self.fits_before(group, after));
        let total =
            last.map(|(group, stall)| (stall + (after_ms - self.time(&group)).max(0.0), group));
        let (stall, mut group) = total.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let mut groups = vec![group.clone()];
        while group.start > 0 {
            group = table[group.start][group.len() - 1].1..group.start;
            groups.push(group.clone());
        }
        groups.reverse();
        Some((stall, groups))
    }

    /// The best way to each group that begins at `start`, from the groups that end there, shortest
    /// first. Those too short to hide the read are a prefix, and those that fit the buffer a longer
    /// one. As the new group shrinks, the range between only widens, so one sweep does for all.
    fn extend(&self, before: &[(Range<usize>, f64)], start: usize) -> Vec<(f64, usize)> {
        let none = (f64::INFINITY, 0);
        let least = |a: (f64, usize), b: (f64, usize)| if b.0 < a.0 { b } else { a };
        let mut stalling = vec![none];
        for (at, (group, stall)) in before.iter().enumerate() {
            stalling.push(least(stalling[at], (stall - self.time(group), group.start)));
        }
        let mut row = vec![none; self.reach[start]];
        let (mut short, mut fitting) = (before.len(), 0);
        let (mut window, mut hiding) = (0..0, none);
        for end in (start + 1..=start + self.reach[start]).rev() {
            let group = start..end;
            while short > 0 && self.time(&before[short - 1].0) >= self.read(&group) {
                short -= 1;
            }
            while before.get(fitting).is_some_and(|(it, _)| self.fits_before(it, self.size(&group)))
            {
                fitting += 1;
            }
            if short < fitting {
                let seen = if window.is_empty() { short..short } else { window };
                let added = (short..seen.start).chain(seen.end..fitting);
                hiding = added.map(|at| (before[at].1, before[at].0.start)).fold(hiding, least);
                window = short..fitting;
            }
            let (stall, from) = stalling[short.min(fitting)];
            let (stall, from) = least(hiding, (stall + self.read(&group), from));
            row[group.len() - 1] = (stall + READ_PENALTY_MS, from);
        }
        row
    }
}
