//! From a client's timer to nanoseconds.

use memlens_os::clock;
use std::time::{Instant, SystemTime};

#[derive(Debug, Clone, Copy)]
pub struct TickScale {
    first_tick: i64,
    ns_per_tick: f64,
    first_ns: i64,
}

/// One moment, by each timer that a client may use: the system's clock, the raw monotonic clock and
/// the time-stamp counter. Then by the clock that the tracer uses.
#[derive(Debug, Clone, Copy)]
pub struct Instants([i64; 3], Instant);

impl Instants {
    pub fn now() -> Self {
        let unix_ns = || clock::unix_ns(SystemTime::now());
        // The thread can be preempted between two readings, so the quickest round counts.
        let round = |_| (Self([unix_ns(), clock::raw_ns(), counter()], Instant::now()), unix_ns());
        let quickest = (0..5).map(round).min_by_key(|(instants, after)| after - instants.0[0]);
        quickest.map_or(Self([0; 3], Instant::now()), |(instants, _)| instants)
    }
}

#[cfg(target_arch = "x86_64")]
fn counter() -> i64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }.cast_signed()
}

#[cfg(not(target_arch = "x86_64"))]
fn counter() -> i64 {
    0
}

impl TickScale {
    pub(super) fn new(first_tick: i64, ns_per_tick: f64) -> Self {
        Self { first_tick, ns_per_tick, first_ns: 0 }
    }

    /// The rate is measured over the whole recording. The client's own, from a fifth of a second,
    /// would drift.
    pub(super) fn shared(tick: i64, between: [Instants; 2], origin_unix_ns: i64) -> Option<Self> {
        let [Instants(before, began), Instants(after, ended)] = between;
        let timer = (0..3).find(|&timer| (before[timer]..after[timer]).contains(&tick))?;
        Some(Self {
            first_tick: before[timer],
            ns_per_tick: (ended - began).as_nanos() as f64 / (after[timer] - before[timer]) as f64,
            first_ns: before[0] - origin_unix_ns,
        })
    }

    #[inline]
    pub(super) fn ns(&self, tick: i64) -> i64 {
        let since = tick.wrapping_sub(self.first_tick) as f64 * self.ns_per_tick;
        self.first_ns.saturating_add(since as i64)
    }
}
