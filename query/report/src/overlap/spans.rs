//! Sets of moments.

use std::ops::Range;

/// Ranges of seconds that are in order, and neither empty nor touching.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spans(Vec<Range<f64>>);

impl FromIterator<Range<f64>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<f64>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|it| !it.is_empty()).collect();
        ranges.sort_by(|a, b| a.start.total_cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(ranges)
    }
}

impl Spans {
    pub fn ranges(&self) -> &[Range<f64>] {
        &self.0
    }

    pub fn seconds(&self) -> f64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn within(&self, time: &Range<f64>) -> Self {
        self.clipped(time).collect()
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        other.0.iter().flat_map(|range| self.clipped(range)).collect()
    }

    /// The rest of `time`.
    pub fn gaps(&self, time: &Range<f64>) -> Self {
        let starts = [time.start].into_iter().chain(self.clipped(time).map(|range| range.end));
        let ends = self.clipped(time).map(|range| range.start).chain([time.end]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }

    /// How much of each of so many equal parts of `time` is covered, from 0 to 1.
    pub fn shares(&self, time: &Range<f64>, parts: usize) -> Vec<f64> {
        let step = (time.end - time.start) / parts as f64;
        let share = |part: usize| {
            let start = time.start + part as f64 * step;
            self.within(&(start..start + step)).seconds() / step
        };
        (0..parts).map(share).collect()
    }

    fn clipped(&self, time: &Range<f64>) -> impl Iterator<Item = Range<f64>> {
        let first = self.0.partition_point(|range| range.end <= time.start);
        let inside = self.0[first..].iter().take_while(|range| range.start < time.end);
        inside.map(|range| range.start.max(time.start)..range.end.min(time.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn lengths_agree_with_counting_whole_seconds(
            sets in prop::array::uniform2(prop::collection::vec((0..40u32, 0..8u32), 0..8)),
        ) {
            let range = |&(start, length): &(u32, u32)| f64::from(start)..f64::from(start + length);
            let [a, b]: [Spans; 2] = sets.each_ref().map(|set| set.iter().map(range).collect());
            let has = |set: usize, at: u32| sets[set].iter().any(|it| (it.0..it.0 + it.1).contains(&at));
            let count = |test: &dyn Fn(u32) -> bool| (0..50).filter(|&at| test(at)).count() as f64;
            prop_assert_eq!(a.shared_with(&b).seconds(), count(&|at| has(0, at) && has(1, at)));
            let free = count(&|at| (5..30).contains(&at) && !has(0, at));
            prop_assert_eq!(a.gaps(&(5.0..30.0)).seconds(), free);
            prop_assert_eq!(a.shares(&(0.0..50.0), 25).iter().sum::<f64>() * 2.0, count(&|at| has(0, at)));
        }
    }
}
