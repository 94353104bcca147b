//! The order of rows, and which of them are worth a paragraph.

use memlens_rows::{FaultTotals, Measures, Totals};
use std::cmp::Reverse;

/// A row is worth a paragraph above this share of the cost. It takes less with a remedy to offer.
const NOTABLE_PERCENT: u64 = 10;
pub const NOTABLE_PERCENT_WITH_FINDING: u64 = 1;
pub const MOST_FINDINGS: usize = 4;
/// A line from memory takes about as long as this many from the outer caches.
const MEMORY_MISS_WEIGHT: u64 = 10;

/// Costliest first, other memory time included, then the rows whose cost is nothing or unknown, by their accesses.
pub fn rank(totals: Totals) -> impl Ord {
    Reverse((totals.waited_ns(), totals.accesses(), totals.time_ns))
}

/// The order of lines and functions. Where another tool gave no cost, the nearest thing that it
/// did give ranks them. A line counts with the library code that it calls.
pub fn code_rank(row: &Measures) -> impl Ord + use<> {
    let measures = row.charged();
    let Measures { cost_ns, llc_misses, l1_misses, time_ns, detail, .. } = measures;
    let event = detail.event.as_ref().filter(|_| measures.counts.is_none()).map(|event| event.1);
    let weighed = llc_misses.map(|llc| llc.saturating_mul(MEMORY_MISS_WEIGHT));
    let misses = weighed.map(|weighed| weighed.saturating_add(l1_misses.unwrap_or(0)));
    let figures = [*cost_ns, misses, *l1_misses, *time_ns, event].map(Option::unwrap_or_default);
    let totals = Totals::of([measures]);

    (
        Reverse((detail.observer.map(|_| figures), totals.waited_ns(), row.distinct_total_ns())),
        rank(totals),
    )
}

pub fn is_notable(measures: &Measures, whole: &Totals) -> bool {
    let has_finding = measures.detail.finding.is_some();
    let percent = if has_finding { NOTABLE_PERCENT_WITH_FINDING } else { NOTABLE_PERCENT };
    // Microseconds of misses are not notable beside a second of faults.
    let least = (whole.cost_ns.unwrap_or(0) / 100 * percent).max(whole.other_ns / 100);
    // A line may have the finding of a helper that it calls.
    let cost = if has_finding { measures.explained().cost_ns } else { None };
    cost.max(measures.charged().cost_ns).is_some_and(|cost| cost > least)
        || measures.charged().other_ns() > whole.waited_ns() / 100 * percent
        || is_slowed_by_faults(measures, whole)
}

/// Whether its faults take a notable share of the time, or are most of the major ones.
pub fn is_slowed_by_faults(measures: &Measures, whole: &Totals) -> bool {
    let all = whole.fault_time_ns.saturating_add(whole.cost_ns.unwrap_or(0));
    let is_much = |faults: &FaultTotals| {
        faults.time_ns() > all / 100 * NOTABLE_PERCENT || faults.major > whole.major_faults / 2
    };
    measures.detail.faults.as_deref().is_some_and(is_much)
}
