//! How long each sampled access waits for its data. That shares a site's stalls among its accesses.
//!
//! The pipeline draws each outcome at random, and only for some bursts. This is the mean of those
//! draws, for all of them.

use super::memory::Prefetchers;
use crate::misses::{Chances, TLB};
use crate::run::Run;
use crate::samples::{Event, Samples};

/// So that a site whose samples all hit still shares out its cost, by their number.
const LEAST_NS: f64 = 1e-4;

/// By event, in nanoseconds beyond a hit in L1.
pub fn waits(run: &Run, samples: &Samples, chances: &[Chances]) -> Vec<f32> {
    let (machine, mut prefetchers) = (&run.machine, Prefetchers::new(run.sites.len()));
    let (fetched, streamed) = (machine.latencies_ns(), machine.stream_times_ns());
    let wait = |(event, chances): (&Event, &Chances)| {
        let (times, walk) = if prefetchers.predict(event) {
            (streamed, 0.0)
        } else {
            (fetched, machine.near_walk_ns)
        };
        let beyond = |level: usize| chances.at(level) * (times[level + 1] - times[level]).max(0.0);
        let each = (0..TLB).map(beyond).sum::<f64>() + LEAST_NS;
        (each * f64::from(event.lines()) + chances.at(TLB) * walk) as f32
    };
    samples.events.iter().zip(chances).map(wait).collect()
}
