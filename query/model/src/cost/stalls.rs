//! The time that the model expects each site to lose, before the clock has had its say.

use crate::evidence::Evidence;
use crate::misses::{L1, L2, LLC, TLB};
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
    let run = evidence.run;
    let timed = evidence.timing.stalls[site];
    let misses = evidence.misses[site]?.0;
    let of_misses = match timed.mean().filter(|_| timed.count >= ENOUGH_EVENTS) {
        // Stalls that one burst happened to draw must not outgrow the misses of the whole run.
        Some(cycles) => (cycles * run.machine.cycle_ns * run.events(site) as f64)
            .min(2.0 * exposed(evidence, site, misses)),
        None => without_replay(evidence, site, misses),
    };
    Some(
        of_misses
            + evidence.sharing[site].map_or(0.0, |sharing| contention(evidence, site, sharing)),
    )
}

fn served(misses: [f64; 4]) -> [f64; 3] {
    [(misses[L1] - misses[L2]).max(0.0), (misses[L2] - misses[LLC]).max(0.0), misses[LLC]]
}

/// The stall if no miss overlapped with anything.
pub fn exposed(evidence: &Evidence, site: usize, misses: [f64; 4]) -> f64 {
    let machine = &evidence.run.machine;
    let latencies = [machine.l2.latency_ns, machine.llc.latency_ns, machine.memory_latency_ns];
    let beyond_l1 = latencies.map(|ns| (ns - machine.l1.latency_ns).max(0.0));
    let fetching: f64 = served(misses).iter().zip(beyond_l1).map(|(count, ns)| count * ns).sum();
    fetching + misses[TLB] * walk_ns(evidence.run, site, &evidence.footprints[site])
}

fn without_replay(evidence: &Evidence, site: usize, misses: [f64; 4]) -> f64 {
    let machine = &evidence.run.machine;
    match evidence.shapes[site].pattern {
        Some(Pattern::Chase) => exposed(evidence, site, misses),
        Some(Pattern::Strided)
            if evidence.shapes[site]
                .stride
                .is_none_or(|s| s.unsigned_abs() <= LONGEST_PREFETCHED_STRIDE) =>
        {
            let times = [machine.l2.stream_ns, machine.llc.stream_ns, machine.memory_stream_ns];
            let beyond_l1 = times.map(|ns| (ns - machine.l1.stream_ns).max(0.0));
            served(misses).iter().zip(beyond_l1).map(|(count, ns)| count * ns).sum()
        }
        _ => exposed(evidence, site, misses) / USUAL_OVERLAP,
    }
}

pub fn contention(evidence: &Evidence, site: usize, sharing: Sharing) -> f64 {
    let run = evidence.run;
    let per_transfer =
        if run.hint(site) == MemoryHint::Atomic { 2.0 } else { ACCESSES_PER_TRANSFER };
    // The request goes out through the shared cache, and the line comes back through it.
    sharing.share * run.events(site) as f64 / per_transfer * 2.0 * run.machine.llc.latency_ns
}
