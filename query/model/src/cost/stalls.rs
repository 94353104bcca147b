//! The time that the model expects each site to lose, before the clock has had its say.

use crate::evidence::Evidence;
use crate::misses::{L1, L2, LLC, Misses, TLB};
use crate::replay::{LONGEST_PREFETCHED_STRIDE, walk_ns};
use crate::sharing::Sharing;
use memlens_rows::{MemoryHint, Pattern};

/// A replay speaks for a site once it has timed this many of its events.
const ENOUGH_EVENTS: u32 = 16;
/// How many misses overlap in ordinary code.
const USUAL_OVERLAP: f64 = 3.0;
/// A core makes about this many plain accesses to a contended line before it loses it again.
const ACCESSES_PER_TRANSFER: f64 = 8.0;

/// In nanoseconds; `None` if the site's misses are unknown.
pub fn stall(evidence: &Evidence, site: usize) -> Option<f64> {
    // A faster access would only make it spin more often.
    if evidence.is_spinning[site] {
        return Some(0.0);
    }
    let run = evidence.run;
    let timed = evidence.timing.stalls[site];
    let misses = evidence.misses[site]?;
    let of_misses = match timed.mean().filter(|_| timed.count >= ENOUGH_EVENTS) {
        // Stalls that one burst happened to draw must not outgrow the misses of the whole run.
        Some(cycles) => (cycles * run.machine.cycle_ns * run.events(site) as f64)
            .min(2.0 * exposed(evidence, site, misses)),
        None => without_replay(evidence, site, misses),
    };
    Some(of_misses + evidence.sharing[site].map_or(0.0, |it| contention(evidence, site, it)))
}

/// What the misses take beyond hits in L1, given the time of an access at each level.
fn beyond_l1(misses: Misses, [l1_ns, outer_ns @ ..]: [f64; 4]) -> f64 {
    let served =
        [(misses[L1] - misses[L2]).max(0.0), (misses[L2] - misses[LLC]).max(0.0), misses[LLC]];
    served.iter().zip(outer_ns).map(|(count, ns)| count * (ns - l1_ns).max(0.0)).sum()
}

/// The stall if no miss overlapped with anything.
pub fn exposed(evidence: &Evidence, site: usize, misses: Misses) -> f64 {
    let walk = walk_ns(evidence.run, site, &evidence.footprints[site]);
    beyond_l1(misses, evidence.run.machine.latencies_ns()) + misses[TLB] * walk
}

fn without_replay(evidence: &Evidence, site: usize, misses: Misses) -> f64 {
    let shape = evidence.shapes[site];
    let is_prefetched =
        shape.stride.is_none_or(|it| it.unsigned_abs() <= LONGEST_PREFETCHED_STRIDE);
    match shape.pattern {
        Some(Pattern::Chase) => exposed(evidence, site, misses),
        Some(Pattern::Strided) if is_prefetched => {
            beyond_l1(misses, evidence.run.machine.stream_times_ns())
        }
        _ => exposed(evidence, site, misses) / USUAL_OVERLAP,
    }
}

pub fn contention(evidence: &Evidence, site: usize, sharing: Sharing) -> f64 {
    let run = evidence.run;
    let per_transfer =
        if run.hint(site) == MemoryHint::Atomic { 2.0 } else { ACCESSES_PER_TRANSFER };
    // The request goes out through the shared cache, and the line comes back through it.
    sharing.share
        * run.events(site) as f64
        * sharing.written.min(1.0 / per_transfer)
        * 2.0
        * run.machine.llc.latency_ns
}
