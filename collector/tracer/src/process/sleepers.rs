//! Watches which threads sleep, and takes the cache away from idle processes when there are many.
//!
//! A cache takes a megabyte or more, however little it is used.

use super::{CacheEntry, Session};
use crate::x86::registers::Registers;
use memlens_os::procfs::{self, Status};
use memlens_os::{clock, processors};
use rustc_hash::FxHashMap;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(10);
const LOOKS_PER_ROUND: usize = 32;
/// Up to so many processes keep their caches whatever they do.
const FEW_CACHES: usize = 16;
/// A process must have slept so long for each block that it would have to translate again, and
/// eight times as long for each time that it has done so. Translating one takes a microsecond.
const SLEEP_PER_BLOCK: Duration = Duration::from_micros(10);

/// A thread has been seen asleep.
#[derive(Clone, Copy)]
pub struct Sleep {
    since: Duration,
    /// How often it had gone to sleep by then.
    number: u64,
}

fn sleeps(status: &Status) -> Option<u64> {
    status.number("voluntary_ctxt_switches")
}

impl Sleep {
    /// The latest moment at which the call can have begun from which a thread has just been woken
    /// and stopped. The stop counts as a sleep too.
    pub fn began(self, thread: u32) -> Option<Duration> {
        (sleeps(&Status::of(thread)?)? == self.number + 1).then_some(self.since)
    }
}

/// The time by a processor's own clock, which leaves out what interrupts and the hypervisor took,
/// and the time by ours. The scheduler shows the first only for the thread that runs there.
fn read_clocks_on(processor: usize) -> Option<(Duration, Duration)> {
    processors::run_on(processor, || {
        let (ran_on, theirs) = procfs::last_run(rustix::thread::gettid().as_raw_pid() as u32)?;
        (ran_on == processor).then(|| (theirs, clock::now()))
    })?
}

#[derive(Default)]
pub struct Sleepers {
    to_look_at: Vec<u32>,
    next_round: Duration,
}

impl Session<'_, '_> {
    /// Returns how long it can wait for its next call.
    pub(super) fn watch_sleepers(&mut self) -> Duration {
        let (now, is_crowded) = (clock::now(), self.servers.spaces() > FEW_CACHES);
        // In the cache, a thread notes by itself when a call begins.
        if self.recorder.sees_every_call() && !is_crowded {
            return Duration::MAX;
        }
        if now >= self.sleepers.next_round {
            self.sleepers.next_round = now + LOOK_EVERY;
            let threads = &mut self.sleepers.to_look_at;
            if threads.is_empty() {
                let unwatched =
                    self.tasks.iter().filter(|(_, task)| task.entry != CacheEntry::AfterCall);
                threads.extend(unwatched.map(|(&thread, _)| thread));
            }
            for thread in threads.split_off(threads.len().saturating_sub(LOOKS_PER_ROUND)) {
                let slept = self.look_at(thread).map(|sleep| now.saturating_sub(sleep.since));
                if is_crowded && slept.is_some_and(|slept| self.is_idle(thread, slept)) {
                    self.task_mut(thread).is_idle = true;
                    self.interrupt(thread);
                }
            }
        }
        self.sleepers.next_round - now
    }

    /// Whether a thread is running, and so in no call that it was seen asleep in.
    pub(super) fn is_running(&mut self, thread: u32) -> bool {
        let is_running = procfs::is_running(thread);
        if let Some(task) =
            self.tasks.get_mut(&thread).filter(|task| is_running && !task.is_stopping)
        {
            task.sleep = None;
        }
        is_running
    }

    /// Finds out how long the threads of a process that was just attached to have slept already.
    pub(super) fn date_sleepers(&mut self) {
        let mut clocks = FxHashMap::default();
        for thread in self.tasks.keys().copied().collect::<Vec<_>>() {
            let (Some(sleep), Some((processor, last_run))) =
                (self.look_at(thread), procfs::last_run(thread))
            else {
                continue;
            };
            if let Some((theirs, ours)) =
                clocks.entry(processor).or_insert_with(|| read_clocks_on(processor))
            {
                let since = ours.saturating_add(last_run).saturating_sub(*theirs).min(sleep.since);
                self.task_mut(thread).sleep = Some(Sleep { since, ..sleep });
            }
        }
    }

    fn look_at(&mut self, thread: u32) -> Option<Sleep> {
        let task = self.tasks.get_mut(&thread)?;
        // One that is awake may be on its way to the stop at which its sleep is asked about.
        let number = sleeps(&Status::of(thread).filter(Status::is_asleep)?)?;
        let same = task.sleep.filter(|sleep| sleep.number == number);
        task.sleep = same.or(Some(Sleep { since: clock::now(), number }));
        task.sleep
    }

    fn is_idle(&self, thread: u32, slept: Duration) -> bool {
        let task = &self.tasks[&thread];
        let patience = SLEEP_PER_BLOCK * 8u32.saturating_pow(task.caches_given_up);
        self.spaces[&task.space].tasks == 1
            && self.space_of(thread).is_some_and(|(space, handle)| {
                space.blocks_to_lose(handle).is_some_and(|blocks| slept > patience * blocks)
            })
    }

    /// Has the one thread of an idle process finish its call natively. It gets a new cache then.
    pub(super) fn give_up_cache(&mut self, thread: u32, registers: &mut Registers) {
        self.unmap_cache(thread, registers);
        let task = self.task_mut(thread);
        task.caches_given_up += 1;
        self.stop_clock(thread);
    }
}
