//! What a run used over time, arranged so that the sum over any span is a look-up.

use std::ops::Range;

/// Amounts at instants.
#[derive(Debug, Default)]
pub struct Series {
    /// Each time, and the total up to and including it.
    totals: Vec<(i64, u64)>,
}

impl Series {
    /// Times must not decrease.
    pub fn add(&mut self, time: i64, amount: u64) {
        self.totals.push((time, self.total() + amount));
    }

    pub fn total(&self) -> u64 {
        self.totals.last().map_or(0, |last| last.1)
    }

    pub fn within(&self, span: &Range<i64>) -> u64 {
        let before = |time: i64| {
            let count = self.totals.partition_point(|entry| entry.0 < time);
            count.checked_sub(1).map_or(0, |last| self.totals[last].1)
        };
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
pub struct Ledger {
    pub minor_faults: Option<Series>,
    pub major_faults: Option<Series>,
    pub read_bytes: Option<Series>,
    pub syscalls: Option<Series>,
    pub cpu_ns: Option<Curve>,
    pub io_wait_ns: Option<Curve>,
    pub energy_j: Option<Curve>,
}

impl Ledger {
    /// The figures of some spans that do not overlap.
    pub fn sum(&self, name: &str, spans: &[Range<i64>]) -> memlens_store::rows::Phase {
        let count = |series: &Option<Series>| {
            series.as_ref().map(|series| spans.iter().map(|span| series.within(span)).sum())
        };
        let amount = |curve: &Option<Curve>| -> Option<f64> {
            spans.iter().map(|span| curve.as_ref()?.within(span)).sum()
        };
        memlens_store::rows::Phase {
            name: name.into(),
            duration_ns: Some(spans.iter().map(|span| span.end.abs_diff(span.start)).sum()),
            cpu_ns: amount(&self.cpu_ns).map(|time| time.round() as u64),
            io_wait_ns: amount(&self.io_wait_ns).map(|time| time.round() as u64),
            minor_faults: count(&self.minor_faults),
            major_faults: count(&self.major_faults),
            read_bytes: count(&self.read_bytes),
            syscalls: count(&self.syscalls),
            energy_j: amount(&self.energy_j),
        }
    }
}

/// Merges the spans that overlap, and sorts them.
pub fn union(mut spans: Vec<Range<i64>>) -> Vec<Range<i64>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;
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

            let mut series = Series::default();
            (0..150).for_each(|time| series.add(time, depth(time) as u64));
            prop_assert_eq!(series.within(&asked), covered.round() as u64);
        }
    }
}
