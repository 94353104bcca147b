//! Decides whether a prefetch would help a line, and if so how far ahead.

use memlens_rows::Machine;
use memlens_rows::Totals;
use memlens_rows::{Finding, Measures, Pace, Pattern};

/// Stride prefetchers follow steps up to about this size.
const WIDEST_FOLLOWED_STRIDE: u64 = 2048;
/// With this many misses in flight, a prefetch has little left to hide.
const ENOUGH_OVERLAP: f64 = 8.0;
/// The guard, the second load of the index and the prefetch itself.
const PREFETCH_CYCLES: f64 = 4.0;
/// A smaller predicted gain is within the model's error, and might be a loss.
const LEAST_SPEEDUP: f64 = 1.25;
/// Latency varies, and a prefetch that comes early costs nothing.
const MARGIN: f64 = 2.0;
const DISTANCES: (u32, u32) = (4, 64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Prefetch(Prefetch),
    /// The data is in L1 or L2.
    Cached,
    /// The hardware prefetcher follows the stride.
    Hardware,
    /// About so many misses are in flight at once, if that is known.
    Overlapped(Option<f64>),
    /// The loop prefetches already.
    Prefetched,
    /// Each address comes from the load before it.
    Chain,
    /// A binary search, whose next address is one of two.
    Search,
    /// The line is taken away by another thread.
    Shared,
    /// The misses are exposed, but the loop has only so many iterations, or there is none.
    NoRoom(Option<f64>),
    /// The loop's time goes elsewhere.
    Minor,
    /// The run does not say how the load's loop runs.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// Into every level, to be read.
    Read,
    /// Into every level, to be written.
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prefetch {
    /// In iterations of the source's loop.
    pub distance: u32,
    pub hint: Hint,
    /// Adjacent cache lines to fetch.
    pub lines: u32,
    /// The predicted saving over the whole run.
    pub gain_ns: u64,
    /// The loop's time now, over its predicted time.
    pub speedup: f64,
    pub latency_ns: f64,
    /// The time of an iteration, now and with the prefetch.
    pub iteration_ns: (f64, f64),
    /// The innermost loop is too short, so the prefetch belongs in the one round it.
    pub is_outer: bool,
    /// The address is a linear function of the loop's counter.
    pub is_strided: bool,
}

/// Whether a line loads, and has a hundredth of the run's cost or of its time.
pub fn is_worth_a_verdict(measures: &Measures, whole: &Totals) -> bool {
    let has_part = |part: Option<u64>, whole: Option<u64>| {
        part.zip(whole).is_some_and(|(part, whole)| part > 0 && part >= whole / 100)
    };
    let streams = measures.llc_misses.is_some_and(|misses| misses >= 1 << 20);
    measures.loads() > Some(0)
        && (has_part(measures.cost_ns, whole.cost_ns)
            || (has_part(measures.time_ns, whole.time_ns)
                && measures.pattern != Some(Pattern::Constant))
            || streams)
}

/// The verdict on a row of `project_lines`. `machine` is the one that the run was priced with.
pub fn advise(measures: &Measures, machine: &Machine) -> Verdict {
    let pace = measures.detail.pace.as_deref();
    if measures.detail.finding == Some(Finding::BinarySearch) {
        return Verdict::Search;
    }
    if measures.pattern == Some(Pattern::Chase) || pace.is_some_and(|pace| pace.follows_chase) {
        return Verdict::Chain;
    }
    if let Some(Finding::FalseSharing { .. } | Finding::TrueSharing { .. }) =
        measures.detail.finding
    {
        return Verdict::Shared;
    }
    let Some(far_misses) = measures.l2_misses.or(measures.llc_misses) else {
        return Verdict::Unknown;
    };
    if Some(far_misses.saturating_mul(500)) < measures.loads() {
        return Verdict::Cached;
    }
    let is_followed = measures.pattern == Some(Pattern::Strided)
        && measures.stride.is_none_or(|stride| stride.unsigned_abs() <= WIDEST_FOLLOWED_STRIDE);
    if is_followed && !pace.is_some_and(|pace| pace.is_record) {
        return Verdict::Hardware;
    }
    match (pace, measures.cost_ns) {
        (Some(pace), Some(cost)) => match weigh(measures, pace, cost as f64, far_misses, machine) {
            Verdict::Overlapped(_) | Verdict::Minor if pace.has_prefetch => Verdict::Prefetched,
            verdict => verdict,
        },
        (None, Some(cost)) if cost < 1_000_000 => Verdict::Minor,
        (None, _) if measures.stores() > Some(0) => Verdict::Overlapped(None),
        _ => Verdict::Unknown,
    }
}

fn weigh(line: &Measures, pace: &Pace, cost: f64, misses: u64, machine: &Machine) -> Verdict {
    // However early they start, no more misses than this can be in flight.
    let per_miss = pace.latency_ns / f64::from(machine.parallel_misses);
    let misses = misses as f64;
    if pace.overlap >= ENOUGH_OVERLAP || cost < 2.0 * misses * per_miss {
        let by_clock = misses * pace.latency_ns / cost.max(1.0);
        let most = f64::from(machine.parallel_misses);
        return Verdict::Overlapped(Some(pace.overlap.max(by_clock).min(most)));
    }
    let Some(iterations) = pace.iterations.filter(|&count| count > 0) else {
        return Verdict::NoRoom(None);
    };
    let iterations = iterations as f64;
    let time = (pace.loop_ns.or(line.time_ns).unwrap_or(0) as f64).max(cost);
    let lines = f64::from(pace.lines.max(1));
    // A load that only some iterations reach may be prefetched in all of them.
    let fetched =
        if line.loads().unwrap_or(0) as f64 >= iterations { misses } else { iterations * lines };
    let work = time - cost + iterations * (PREFETCH_CYCLES + lines) * machine.cycle_ns;
    let hidden = work.max(fetched * per_miss);
    let wanted = (MARGIN * pace.latency_ns * iterations / hidden).ceil().min(1e6) as u32;
    let mut distance = wanted.next_power_of_two().clamp(DISTANCES.0, DISTANCES.1);
    let trips = pace.trips.unwrap_or(iterations);
    while distance > DISTANCES.0 && f64::from(distance) * 4.0 > trips {
        distance /= 2;
    }
    // The first iterations of each trip get no prefetch, and a short distance hides only a part.
    let covered = (1.0 - f64::from(distance) / trips).max(0.0);
    let hidden = hidden.max(pace.latency_ns * iterations.min(misses) / f64::from(distance));
    let predicted = covered * hidden + (1.0 - covered) * time;
    if time < LEAST_SPEEDUP * predicted {
        let is_short = time >= LEAST_SPEEDUP * hidden;
        return if is_short { Verdict::NoRoom(Some(trips)) } else { Verdict::Minor };
    }
    Verdict::Prefetch(Prefetch {
        distance,
        hint: if pace.is_written { Hint::Write } else { Hint::Read },
        lines: pace.lines.max(1),
        gain_ns: (time - predicted) as u64,
        speedup: time / predicted,
        latency_ns: pace.latency_ns,
        iteration_ns: (time / iterations, predicted / iterations),
        is_outer: pace.is_outer,
        is_strided: line.pattern == Some(Pattern::Strided) && !pace.is_record,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::Counts;

    /// A million iterations, each with one miss of 160 ns.
    fn verdict(work_ns: u64, stall_ns: u64, trips: f64) -> Verdict {
        let count = 1_000_000;
        let mut line = Measures {
            counts: Some(Counts { loads: count, stores: 0 }),
            pattern: Some(Pattern::Indirect),
            l2_misses: Some(count),
            cost_ns: Some(stall_ns * count),
            ..Measures::default()
        };
        line.detail.pace = Some(Box::new(Pace {
            latency_ns: 160.0,
            overlap: 160.0 / stall_ns as f64,
            iterations: Some(count),
            trips: Some(trips),
            loop_ns: Some((work_ns + stall_ns) * count),
            lines: 1,
            ..Pace::default()
        }));
        advise(&line, &Machine::default())
    }

    #[test]
    fn the_distance_covers_the_latency_at_the_new_pace() {
        for (work, distance) in [(10, 32), (30, 16), (200, 4)] {
            let Verdict::Prefetch(found) = verdict(work, 100, 1e6) else { panic!("{work}") };
            assert_eq!(found.distance, distance);
            assert!((95..100).contains(&(found.gain_ns / 1_000_000)), "{found:?}");
        }
    }

    #[test]
    fn a_prefetch_that_cannot_pay_is_not_advised() {
        assert!(matches!(verdict(1, 8, 1e6), Verdict::Overlapped(_)));
        assert_eq!(verdict(2000, 150, 1e6), Verdict::Minor);
        assert_eq!(verdict(30, 100, 4.0), Verdict::NoRoom(Some(4.0)));
    }
}
