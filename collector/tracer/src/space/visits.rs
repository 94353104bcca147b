//! Scales what light mode counted in each visit up to the stretch of the run that it stands for.
//!
//! The counting code slows each phase of a program differently, so every visit of every thread gets
//! a scale of its own.

use super::{Seat, Space};

/// What an added instruction costs at most. Estimated from slowdowns on one machine, and checked
/// against five programs' true counts.
const ADDED_NS: f64 = 0.12;
/// Less time than this is too few samples, and waits for the thread's next visit.
const LEAST_NS: f64 = 2e6;

/// A thread's CPU time since its counters were last taken.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stretch {
    pub cached_ns: f64,
    pub native_ns: f64,
}

/// The time that the counts stand for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Covered {
    /// In the cache, without the counting code.
    pub own_ns: f64,
    pub native_ns: f64,
}

impl Space<'_> {
    /// Called between visits, when no thread is counting.
    pub fn settle_visits(&mut self) {
        for seat in (0..self.guests.len()).map(Seat) {
            if self.guests[seat.0].as_ref().is_some_and(|guest| guest.stretch.cached_ns >= LEAST_NS)
            {
                self.harvest(seat);
            }
        }
    }

    /// How many passes of the run each one that the thread has counted stands for, given the
    /// program's `own` instructions and the `added` ones in those.
    pub(super) fn scale_of_visit(&mut self, seat: Seat, own: f64, added: f64) -> f64 {
        let Stretch { cached_ns, native_ns } = std::mem::take(&mut self.guest_mut(seat).stretch);
        if cached_ns == 0.0 || own == 0.0 {
            return 1.0;
        }
        let own_ns = (cached_ns - added * ADDED_NS).max(cached_ns * own / (own + added));
        self.ledger.covered.own_ns += own_ns;
        if cached_ns < LEAST_NS {
            return 1.0;
        }
        self.ledger.covered.native_ns += native_ns;
        1.0 + native_ns / own_ns
    }
}
