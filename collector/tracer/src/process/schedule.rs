//! Everything that happens at a time: the start and end of recording, visits, timed bursts.

use super::{CacheEntry, Session};
use crate::{Mode, Period};
use memlens_os::clock;
use memlens_os::lock;
use std::time::Duration;

/// In light mode, threads visit the cache for so long, so often. A visit has to outlast the warming
/// of the processor's caches and predictors.
const VISIT: Duration = Duration::from_millis(8);
const VISIT_EVERY: Duration = Duration::from_millis(64);
/// Most of it goes on translation. A very short run is then counted whole.
const FIRST_VISIT: Duration = Duration::from_millis(60);
/// On a busy machine threads may hardly get to run in that time. A visit then goes on until they
/// and their servers have worked for so long, but by no more than the time between two visits.
const LEAST_WORK: Duration = Duration::from_millis(3);
/// A short run has only its first visits to go by. They come sooner, and time spent on translating
/// does not count towards their length.
const EARLY_VISITS: u32 = 8;
/// Evictions race with the threads, so they are repeated.
const EVICTIONS: u32 = 3;
const SOON: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Schedule {
    next_visit: Duration,
    visit_ends: Duration,
    overtime: Duration,
    visits: u32,
    /// Threads that have not been seen running in this visit.
    pub absent: Vec<u32>,
    next_burst: Duration,
    evictions_left: u32,
    /// Threads that may have a postponed signal or a call's alarm.
    pub alarms: Vec<u32>,
}

impl Session<'_, '_> {
    /// Does what is due; returns how long it can wait for its next call.
    pub(super) fn tick(&mut self) -> Duration {
        let (options, now) = (self.recorder.options, self.recorder.start.elapsed());
        let end = options
            .duration
            .map_or(Duration::MAX, |duration| options.delay.saturating_add(duration));
        let recording = (options.delay..end).contains(&now) && !self.closing;
        let mut next = if now < options.delay {
            options.delay
        } else if now < end {
            end
        } else {
            Duration::MAX
        };
        self.stop_guard.put_off();
        self.set_timing(recording);
        if now >= end && !self.closing {
            self.close();
        }
        let mut open = recording;
        if recording && options.mode == Mode::Light {
            open = self.plan_visit(now);
            next = next.min(if open { now + SOON } else { self.schedule.next_visit });
        }
        if open != self.recorder.is_open() {
            self.switch(open, now);
        }
        if open {
            self.gather_running();
        } else if self.schedule.evictions_left > 0 {
            self.schedule.evictions_left -= 1;
            self.each_space(|space| space.evict());
            next = next.min(now + SOON / 4);
        }
        if open && matches!(options.period, Period::Time(_)) {
            if now >= self.schedule.next_burst {
                self.each_space(|space| space.start_bursts());
                self.schedule.next_burst =
                    now.saturating_add(lock(&self.recorder.bursts).next_interval());
            }
            next = next.min(self.schedule.next_burst);
        }
        let others = self
            .run_clocks()
            .min(self.watch_sleepers())
            .min(self.fire_alarms())
            .min(self.admit_waiting());
        next.saturating_sub(now).min(others)
    }

    /// Returns whether a visit is on.
    fn plan_visit(&mut self, now: Duration) -> bool {
        if self.recorder.is_open() && now >= self.schedule.visit_ends {
            self.drain_clocks();
            let schedule = &mut self.schedule;
            let (running, translating) = self.recorder.work();
            let is_short = if schedule.visits <= EARLY_VISITS {
                running < VISIT
            } else {
                running + translating < LEAST_WORK
            };
            if is_short && schedule.overtime < VISIT_EVERY {
                let more = now - schedule.visit_ends + SOON;
                for time in
                    [&mut schedule.overtime, &mut schedule.visit_ends, &mut schedule.next_visit]
                {
                    *time += more;
                }
            }
        }
        let schedule = &mut self.schedule;
        if now >= schedule.next_visit && !self.recorder.is_open() {
            schedule.overtime = Duration::ZERO;
            schedule.visits += 1;
            // The golden ratio spreads the gaps evenly, so visits stay out of step with the program.
            let jitter = 0.5 + (f64::from(schedule.visits) * 0.618_033_988_75).fract();
            let ramp = (f64::from(schedule.visits) / f64::from(EARLY_VISITS)).min(1.0);
            schedule.visit_ends = now + if schedule.visits == 1 { FIRST_VISIT } else { VISIT };
            schedule.next_visit =
                schedule.visit_ends + (VISIT_EVERY - VISIT).mul_f64(jitter * ramp);
        }
        now < schedule.visit_ends
    }

    fn switch(&mut self, open: bool, now: Duration) {
        if !open {
            self.recorder.set_open(false);
            self.schedule.evictions_left = EVICTIONS;
            return;
        }
        if self.recorder.options.mode == Mode::Light {
            self.drain_clocks();
            self.each_space(|space| space.settle_visits());
        }
        self.each_space(|space| space.revalidate());
        // That took a while, in which the threads ran natively.
        self.schedule.visit_ends += self.recorder.start.elapsed() - now;
        self.recorder.set_open(true);
        let started = self.tasks.iter().filter(|(_, task)| task.program.is_some());
        let started: Vec<u32> = started.map(|(&thread, _)| thread).collect();
        match self.recorder.options.mode {
            Mode::Light => self.schedule.absent = started,
            _ => started.into_iter().for_each(|thread| self.call_in(thread)),
        }
    }

    fn call_in(&mut self, thread: u32) {
        let Some(task) = self.tasks.get_mut(&thread) else { return };
        task.entry.want();
        if task.entry != CacheEntry::AfterCall {
            self.interrupt(thread);
        }
    }

    /// A sleeping thread is left alone, since it costs nothing.
    fn gather_running(&mut self) {
        const LOOKS_PER_TICK: usize = 64;
        let looks = self.schedule.absent.len().min(LOOKS_PER_TICK);
        for thread in self.schedule.absent.drain(..looks).collect::<Vec<_>>() {
            if self.is_running(thread) {
                self.call_in(thread);
            } else if self.tasks.contains_key(&thread) {
                self.schedule.absent.push(thread);
            }
        }
    }

    /// Returns how long it can wait for its next call.
    fn fire_alarms(&mut self) -> Duration {
        let (now, mut wait, mut due) = (clock::now(), Duration::MAX, Vec::new());
        self.schedule.alarms.sort_unstable();
        self.schedule.alarms.dedup();
        self.schedule.alarms.retain(|&thread| {
            let Some(task) = self.tasks.get_mut(&thread) else { return false };
            // Any stop ends the one before the other is set.
            let alarm = task.postponed.as_mut().map_or(&mut task.call_alarm, |it| &mut it.until);
            due.extend(alarm.take_if(|time| *time <= now).map(|_| thread));
            alarm.inspect(|&time| wait = wait.min(time - now)).is_some()
        });
        due.into_iter().for_each(|thread| self.interrupt(thread));
        wait
    }
}
