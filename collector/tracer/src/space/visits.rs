//! Scales what light mode counted in each visit up to the stretch of the run that it stands for.
//!
//! The counting code slows each phase of a program differently, so every visit of every thread gets
//! a scale of its own.

use super::{Space, ThreadHandle};

/// What an added instruction costs at most. Estimated from slowdowns on one machine, and checked
/// against five programs' true counts.
const ADDED_NS: f64 = 0.12;
/// Less time than this is too few samples, and waits for the thread's next visit.
const LEAST_NS: f64 = 2e6;

/// Code that was just translated is slow for its first passes, by about a quarter of this for each
/// block. A visit with less time than this for each says little about the speed of native code.
const WARM_NS_PER_BLOCK: f64 = 1000.0;
/// Less of the program's own time than this is too few visits, unless it is a good part of the run.
const ENOUGH_NS: f64 = 2e7;
const ENOUGH_SHARE: f64 = 1.0 / 8.0;
/// Counts are given up as unknown if more of the CPU time than this has no sound estimate.
const MAX_DOUBTFUL_SHARE: f64 = 1.0 / 3.0;

/// A thread's CPU time since its counters were last taken.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stretch {
    pub cached_ns: f64,
    pub native_ns: f64,
    /// How many blocks had been translated at its start.
    blocks: usize,
}

impl Stretch {
    pub fn after(blocks: usize) -> Self {
        Self { blocks, ..Self::default() }
    }
}

/// The time that the counts stand for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Covered {
    /// In the cache, without the counting code.
    own_ns: f64,
    native_ns: f64,
    /// The parts of those two that belong to visits in cold code.
    cold_own_ns: f64,
    cold_native_ns: f64,
    /// Native time in code that no visit reached.
    pub unvisited_ns: f64,
}

impl Covered {
    pub fn add(&mut self, other: Self) {
        self.own_ns += other.own_ns;
        self.native_ns += other.native_ns;
        self.cold_own_ns += other.cold_own_ns;
        self.cold_native_ns += other.cold_native_ns;
        self.unvisited_ns += other.unvisited_ns;
    }

    /// How many times more a program with so much native time did than its counts say, since some
    /// threads came and went between visits. `None` if the visits have seen too little to tell.
    pub fn scale(&self, native_ns: f64) -> Option<f64> {
        let uncovered_ns = (native_ns - self.native_ns).max(0.0);
        let warm_ns = self.own_ns - self.cold_own_ns;
        let has_seen_enough = warm_ns >= ENOUGH_NS.min(ENOUGH_SHARE * native_ns);
        let doubtful_ns = match (has_seen_enough, warm_ns >= self.cold_own_ns) {
            (true, true) => self.cold_native_ns,
            (true, false) => self.cold_native_ns + uncovered_ns,
            (false, _) => native_ns,
        };
        let allowed_ns = MAX_DOUBTFUL_SHARE * (native_ns + self.own_ns);
        let is_sound = doubtful_ns.max(self.unvisited_ns) <= allowed_ns;
        is_sound.then(|| 1.0 + uncovered_ns / (self.own_ns + self.native_ns).max(1.0))
    }
}

impl Space<'_> {
    /// Books time that ended in a system call. Returns whether that was in the cache, or `None` if
    /// it was the tracer's own.
    pub fn add_call_time(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        nanoseconds: u64,
    ) -> Option<bool> {
        let is_cached = self.memory.placement.contains(address);
        if is_cached {
            self.call_began(handle, address)?;
        }
        let Stretch { cached_ns, native_ns, .. } = &mut self.thread_mut(handle).stretch;
        *if is_cached { cached_ns } else { native_ns } += nanoseconds as f64;
        Some(is_cached)
    }

    /// Called between visits, when no thread is counting.
    pub fn settle_visits(&mut self) {
        for handle in (0..self.threads.len()).map(ThreadHandle) {
            if self.threads[handle.0]
                .as_ref()
                .is_some_and(|cached| cached.stretch.cached_ns >= LEAST_NS)
            {
                self.collect_counters(handle);
            }
        }
    }

    /// How many passes of the run each one that the thread has counted stands for, given the
    /// program's `own` instructions and the `added` ones in those.
    pub(super) fn scale_of_visit(&mut self, handle: ThreadHandle, own: f64, added: f64) -> f64 {
        let next = Stretch::after(self.cache.blocks.len());
        let Stretch { cached_ns, native_ns, blocks } =
            std::mem::replace(&mut self.thread_mut(handle).stretch, next);
        if cached_ns == 0.0 || own == 0.0 {
            return 1.0;
        }
        let own_ns = (cached_ns - added * ADDED_NS).max(cached_ns * own / (own + added));
        let native_ns = if cached_ns < LEAST_NS { 0.0 } else { native_ns };
        let is_cold = cached_ns < (next.blocks - blocks) as f64 * WARM_NS_PER_BLOCK;
        let (cold_own_ns, cold_native_ns) = if is_cold { (own_ns, native_ns) } else { (0.0, 0.0) };
        let visit = Covered { own_ns, native_ns, cold_own_ns, cold_native_ns, unvisited_ns: 0.0 };
        self.figures.covered.add(visit);
        1.0 + native_ns / own_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARM: Covered = Covered {
        own_ns: 1e8,
        native_ns: 7e8,
        cold_own_ns: 0.0,
        cold_native_ns: 0.0,
        unvisited_ns: 0.0,
    };

    #[test]
    fn time_between_threads_visits_scales_the_counts() {
        assert_eq!(WARM.scale(7e8), Some(1.0));
        assert_eq!(WARM.scale(15e8), Some(2.0));
        assert_eq!(Covered::default().scale(0.0), Some(1.0));
    }

    #[test]
    fn cold_or_missing_visits_give_no_scale() {
        assert_eq!(Covered { cold_own_ns: 5e7, cold_native_ns: 4e8, ..WARM }.scale(7e8), None);
        assert_eq!(Covered { unvisited_ns: 4e8, ..WARM }.scale(7e8), None);
        assert_eq!(Covered { own_ns: 5e6, ..WARM }.scale(7e8), None);
        assert_eq!(Covered::default().scale(1e8), None);
    }
}
