//! Readings over time, made fit for drawing: split at their gaps, and thinned.

use itertools::Itertools;
use memlens_store::Readings;
use std::ops::Range;

/// Seconds, and a value.
pub type Point = (f64, f64);

/// A pause of this many usual intervals is a gap.
const GAP_INTERVALS: i64 = 4;

/// The times at which a sampler read any of `counters`.
pub fn rounds<'a>(counters: impl Iterator<Item = &'a Readings>) -> Vec<i64> {
    counters.flat_map(|it| &it.points).map(|point| point.0).sorted().dedup().collect()
}

/// At each time, of the counters that were read then.
pub fn mean(counters: &[&Readings]) -> Vec<(i64, f64)> {
    let mut points: Vec<_> = counters.iter().flat_map(|it| it.points.iter().copied()).collect();
    points.sort_by_key(|point| point.0);
    let of_round = |round: &[(i64, f64)]| {
        (round[0].0, round.iter().map(|point| point.1 / round.len() as f64).sum())
    };
    points.chunk_by(|a, b| a.0 == b.0).map(of_round).collect()
}

/// Splits a sampled counter where the sampler paused, or made one of its `rounds` without it.
pub fn stretches(points: &[(i64, f64)], rounds: &[i64]) -> Vec<Vec<Point>> {
    let round = |time: i64| rounds.partition_point(|&it| it < time) as i64;
    let usual = |position: &dyn Fn(i64) -> i64| {
        let step = |pair: &[(i64, f64)]| position(pair[1].0).saturating_sub(position(pair[0].0));
        let mut steps: Vec<_> = points.windows(2).map(step).filter(|&step| step > 0).collect();
        steps.sort_unstable();
        steps.get(steps.len().saturating_sub(1) / 2).copied().unwrap_or(0)
    };
    let (interval, step) = (usual(&|time| time), usual(&round));
    let is_joined = |a: &(i64, f64), b: &(i64, f64)| {
        b.0.saturating_sub(a.0) <= interval.saturating_mul(GAP_INTERVALS)
            // Counters that are each read at a time of their own share no rounds.
            && (step != 1 || round(b.0) - round(a.0) <= 1)
    };
    points.chunk_by(is_joined).map(in_seconds).collect()
}

pub fn in_seconds(points: &[(i64, f64)]) -> Vec<Point> {
    points.iter().map(|&(ns, value)| (ns as f64 / 1e9, value)).collect()
}

/// Of the points in each of `columns` parts of `time`, keeps the first, the lowest, the highest and
/// the last. A line through those covers the same pixels as one through all.
pub fn thinned(points: &[Point], time: &Range<f64>, columns: usize) -> Vec<Point> {
    let start = points.partition_point(|point| point.0 < time.start);
    let end = points.partition_point(|point| point.0 <= time.end);
    let column = |point: &Point| {
        ((point.0 - time.start) / (time.end - time.start) * columns as f64) as usize
    };
    let mut kept = Vec::new();
    for part in points[start..end].chunk_by(|a, b| column(a) == column(b)) {
        let by_value = |a: &usize, b: &usize| part[*a].1.total_cmp(&part[*b].1);
        let extremes = [(0..part.len()).min_by(by_value), (0..part.len()).max_by(by_value)];
        let chosen = extremes.into_iter().flatten().chain([0, part.len() - 1]);
        kept.extend(chosen.sorted_unstable().dedup().map(|at| part[at]));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn lengths(times: &[i64], rounds: &[i64]) -> Vec<usize> {
        let points: Vec<_> = times.iter().map(|&time| (time, 1.0)).collect();
        stretches(&points, rounds).iter().map(Vec::len).collect()
    }

    #[test]
    fn a_pause_and_a_failed_reading_are_gaps_but_jitter_is_none() {
        assert_eq!(lengths(&[0, 10, 31, 40, 50], &[]), [5]);
        assert_eq!(lengths(&[0, 10, 20, 90, 100], &[]), [3, 2]);
        assert_eq!(lengths(&[0, 10, 30, 40], &[0, 10, 20, 30, 40]), [2, 2]);
        assert_eq!(lengths(&[7], &[7]), [1]);
    }

    proptest! {
        #[test]
        fn thinning_keeps_the_peaks_and_the_ends(values in prop::collection::vec(-1e3..1e3, 1..500)) {
            let points: Vec<Point> = (0..).map(f64::from).zip(values).collect();
            let kept = thinned(&points, &(0.0..500.0), 10);
            let outline = |points: &[Point]| {
                let values = || points.iter().map(|point| point.1);
                (points[0], points[points.len() - 1], values().reduce(f64::min), values().reduce(f64::max))
            };
            prop_assert_eq!(outline(&kept), outline(&points));
            prop_assert!(kept.len() <= 40 && kept.is_sorted_by(|a, b| a.0 < b.0));
        }
    }
}
