//! Has processes wait for their caches when very many start or wake at once.
//!
//! Most of them end or fall asleep within moments. Served in turn, they take no longer in all, and
//! only a few caches are needed at a time.

use super::{CacheEntry, Session};
use crate::Mode;
use memlens_os::clock;
use std::collections::VecDeque;
use std::time::Duration;

/// Beyond so many caches, or so many for each processor, a new one waits for another to go.
const MANY_CACHES: usize = 32;
const CACHES_PER_CPU: usize = 4;
/// If none goes for so long, they are all in use, and there is room for one more.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Admission {
    waiting: VecDeque<u32>,
    /// The caches that have been allowed beyond the usual number.
    extra: usize,
    latest: Duration,
}

impl Session<'_, '_> {
    fn has_room(&mut self) -> bool {
        let usual = MANY_CACHES.max(CACHES_PER_CPU * self.recorder.cpus);
        let caches = self.servers.spaces();
        self.admission.extra = self.admission.extra.min((caches + 1).saturating_sub(usual));
        caches < usual + self.admission.extra
    }

    /// Whether a stopped thread that needs a new cache is to stay stopped for now.
    pub(super) fn waits_for_room(&mut self, thread: u32) -> bool {
        // A visit is over before its turn would come.
        let may_wait = self.recorder.options.mode != Mode::Light
            && self.tasks[&thread].entry != CacheEntry::Queued
            && self.space_mut(thread).server.is_none();
        if !may_wait || self.admission.waiting.is_empty() && self.has_room() {
            return false;
        }
        if self.admission.waiting.is_empty() {
            self.admission.latest = clock::now();
        }
        self.admission.waiting.push_back(thread);
        self.task_mut(thread).entry = CacheEntry::Queued;
        true
    }

    /// Returns how long it can wait for its next call.
    pub(super) fn admit_waiting(&mut self) -> Duration {
        while let Some(&thread) = self.admission.waiting.front() {
            if self.tasks.get(&thread).is_some_and(|task| task.entry == CacheEntry::Queued) {
                if !self.closing && !self.has_room() {
                    let waited = clock::now() - self.admission.latest;
                    if waited < LONGEST_WAIT {
                        return LONGEST_WAIT - waited;
                    }
                    self.admission.extra += 1;
                }
                self.on_interruption(thread);
                self.admission.latest = clock::now();
            }
            self.admission.waiting.pop_front();
        }
        Duration::MAX
    }
}
