//! What a run used over time, arranged so that the sum over any span is a look-up.

use std::ops::Range;
use std::sync::Arc;

/// The times at which spans may start or end, in order.
pub type Edges = Arc<[i64]>;

/// Amounts summed between [`Edges`], so that its size does not grow with the number of events.
#[derive(Debug, Clone)]
pub struct Sums {
    edges: Edges,
    /// Each is what came before its edge, and not before the previous one. The last has the rest.
    amounts: Vec<u64>,
}

impl Sums {
    pub fn new(edges: &Edges) -> Self {
        Self { edges: edges.clone(), amounts: vec![0; edges.len() + 1] }
    }

    pub fn add(&mut self, time: i64, amount: u64) {
        self.amounts[self.edges.partition_point(|&edge| edge <= time)] += amount;
    }

    /// Adds the time that the interval covers.
    pub fn add_interval(&mut self, Range { mut start, end }: Range<i64>) {
        let mut index = self.edges.partition_point(|&edge| edge <= start);
        while start < end {
            let until = self.edges.get(index).map_or(end, |&edge| edge.min(end));
            self.amounts[index] += until.abs_diff(start);
            (start, index) = (until, index + 1);
        }
    }

    pub fn total(&self) -> u64 {
        self.amounts.iter().sum()
    }

    pub fn into_series(self) -> Series {
        let Self { edges, amounts: mut totals } = self;
        (1..totals.len()).for_each(|index| totals[index] += totals[index - 1]);
        Series { edges, totals }
    }
}

/// The total before each of some [`Edges`].
#[derive(Debug)]
pub struct Series {
    edges: Edges,
    totals: Vec<u64>,
}

impl Series {
    /// The span must start and end at edges.
    pub fn within(&self, span: &Range<i64>) -> u64 {
        let before = |time: i64| self.totals[self.edges.partition_point(|&edge| edge < time)];
        before(span.end) - before(span.start)
    }
}

/// A total that grows steadily between the times at which it is known.
#[derive(Debug, Default, Clone)]
pub struct Curve {
    points: Vec<(i64, f64)>,
}

impl Curve {
    /// Times must not decrease.
    pub fn add(&mut self, time: i64, total: f64) {
        self.points.push((time, total));
    }

    /// The time that the intervals cover, counted once for each that overlaps.
    pub fn of_intervals(intervals: &[Range<i64>]) -> Self {
        let mut edges: Vec<_> =
            intervals.iter().flat_map(|span| [(span.start, 1), (span.end, -1)]).collect();
        edges.sort_unstable();
        let (mut curve, mut open, mut total, mut last) = (Self::default(), 0i64, 0.0, 0);
        curve.add(i64::MIN / 2, 0.0);
        for (time, change) in edges {
            total += open as f64 * (time - last) as f64;
            (open, last) = (open + change, time);
            curve.add(time, total);
        }
        curve.add(i64::MAX / 2, total);
        curve
    }

    fn at(&self, time: i64) -> Option<f64> {
        let after = self.points.partition_point(|point| point.0 < time);
        let (end, high) = *self.points.get(after)?;
        if end == time {
            return Some(high);
        }
        let (start, low) = *self.points.get(after.checked_sub(1)?)?;
        Some(low + (high - low) * (time - start) as f64 / (end - start) as f64)
    }

    /// `None` if the span reaches beyond what is known.
    pub fn within(&self, span: &Range<i64>) -> Option<f64> {
        Some(self.at(span.end)? - self.at(span.start)?)
    }

    /// Carries the last rate on until `time`.
    pub fn extend_to(&mut self, time: i64) {
        if let [.., (start, low), (end, high)] = self.points[..]
            && start < end
            && end < time
        {
            self.add(time, high + (high - low) * (time - end) as f64 / (end - start) as f64);
        }
    }
}

/// Each is `None` if it was not recorded.
#[derive(Debug, Default)]
pub struct ResourceUse {
    pub minor_faults: Option<Series>,
    pub major_faults: Option<Series>,
    pub read_bytes: Option<Series>,
    pub syscalls: Option<Series>,
    pub cpu_ns: Option<Series>,
    pub io_wait_ns: Option<Series>,
    pub energy_j: Option<Curve>,
}

impl ResourceUse {
    /// The figures of some spans that do not overlap.
    pub fn sum(&self, name: &str, spans: &[Range<i64>]) -> memlens_rows::Phase {
        let count = |series: &Option<Series>| {
            series.as_ref().map(|series| spans.iter().map(|span| series.within(span)).sum())
        };
        let amount = |curve: &Option<Curve>| -> Option<f64> {
            spans.iter().map(|span| curve.as_ref()?.within(span)).sum()
        };
        memlens_rows::Phase {
            name: name.into(),
            duration_ns: Some(spans.iter().map(|span| span.end.abs_diff(span.start)).sum()),
            cpu_ns: count(&self.cpu_ns),
            io_wait_ns: count(&self.io_wait_ns),
            minor_faults: count(&self.minor_faults),
            major_faults: count(&self.major_faults),
            read_bytes: count(&self.read_bytes),
            syscalls: count(&self.syscalls),
            energy_j: amount(&self.energy_j),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::union;
    use proptest::prelude::*;

    fn span() -> impl Strategy<Value = Range<i64>> {
        (0..100i64, 0..50i64).prop_map(|(start, length)| start..start + length)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn sums_agree_with_counting_each_instant(intervals in prop::collection::vec(span(), 0..8), asked in span()) {
            let depth = |time: i64| intervals.iter().filter(|span| span.contains(&time)).count();
            let covered = Curve::of_intervals(&intervals).within(&asked).unwrap();
            prop_assert_eq!(covered.round() as usize, asked.clone().map(depth).sum::<usize>());

            let merged = union(intervals.clone());
            let length = merged.iter().map(|span| span.end - span.start).sum::<i64>();
            prop_assert_eq!(length as usize, (0..150).filter(|&time| depth(time) > 0).count());

            let edges = Edges::from([-1, asked.start, asked.end, 150]);
            let (mut instants, mut whole) = (Sums::new(&edges), Sums::new(&edges));
            (0..150).for_each(|time| instants.add(time, depth(time) as u64));
            intervals.iter().for_each(|span| whole.add_interval(span.clone()));
            for sums in [instants, whole] {
                prop_assert_eq!(sums.into_series().within(&asked), covered.round() as u64);
            }
        }
    }
}
