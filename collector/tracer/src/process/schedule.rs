//! Everything that happens at a time: the start and end of recording, visits, timed bursts.

use super::ptrace::{self, Order};
use super::{Session, procfs};
use crate::recorder::lock;
use crate::{Mode, Period};
use std::time::{Duration, Instant};

/// In light mode, threads visit the cache for so long, so often. A visit has to outlast the warming
/// of the processor's caches and predictors.
const VISIT: Duration = Duration::from_millis(8);
const VISIT_EVERY: Duration = Duration::from_millis(64);
/// Most of it goes on translation. A very short run is then counted whole.
const FIRST_VISIT: Duration = Duration::from_millis(60);
const SOON: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Schedule {
    next_visit: Duration,
    visit_ends: Duration,
    visits: u32,
    /// Threads that have not been seen running in this visit.
    absent: Vec<u32>,
    next_burst: Duration,
    /// Evictions race with the threads, so they are repeated.
    evictions_left: u32,
    pub postponed: Vec<u32>,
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
        self.set_timing(recording);
        if now >= end && !self.launched && !self.closing {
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
        next.saturating_sub(now).min(self.run_clocks()).min(self.end_postponements())
    }

    /// Returns whether a visit is on.
    fn plan_visit(&mut self, now: Duration) -> bool {
        let schedule = &mut self.schedule;
        if now >= schedule.next_visit && !self.recorder.is_open() {
            schedule.visits += 1;
            // The golden ratio spreads the gaps evenly, so visits stay out of step with the program.
            let jitter = 0.5 + (f64::from(schedule.visits) * 0.618_033_988_75).fract();
            // A short run needs its visits early.
            let ramp = (f64::from(schedule.visits) / 8.0).min(1.0);
            schedule.visit_ends = now + if schedule.visits == 1 { FIRST_VISIT } else { VISIT };
            schedule.next_visit =
                schedule.visit_ends + (VISIT_EVERY - VISIT).mul_f64(jitter * ramp);
        }
        now < schedule.visit_ends
    }

    fn switch(&mut self, open: bool, now: Duration) {
        if !open {
            self.recorder.set_open(false);
            self.schedule.evictions_left = 3;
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
        let started = self.tasks.iter_mut().filter(|(_, task)| task.program.is_some());
        if self.recorder.options.mode == Mode::Light {
            self.schedule.absent = started.map(|(&thread, _)| thread).collect();
            return;
        }
        for (&thread, task) in started {
            task.wanted = true;
            let _ = ptrace::order(Order::Interrupt, thread, 0);
        }
    }

    /// A signal sends a visiting thread back to native code. With a fast timer, it would otherwise
    /// hardly be seen.
    pub(super) fn call_back_to_visit(&mut self, thread: u32) {
        let is_visiting = self.recorder.options.mode == Mode::Light && self.recorder.is_open();
        if is_visiting && !self.schedule.absent.contains(&thread) {
            self.schedule.absent.push(thread);
        }
    }

    /// A sleeping thread is left alone: it costs nothing, and some system calls notice a stop.
    fn gather_running(&mut self) {
        const LOOKS_PER_TICK: usize = 64;
        let absent = &mut self.schedule.absent;
        let looks = absent.len().min(LOOKS_PER_TICK);
        for thread in absent.extract_if(..looks, |thread| procfs::is_running(*thread)) {
            if let Some(task) = self.tasks.get_mut(&thread) {
                task.wanted = true;
                let _ = ptrace::order(Order::Interrupt, thread, 0);
            }
        }
        let looked = looks.min(absent.len());
        absent.rotate_left(looked);
    }

    fn end_postponements(&mut self) -> Duration {
        let (now, mut wait) = (Instant::now(), Duration::MAX);
        self.schedule.postponed.retain(|thread| {
            let Some(postponed) =
                self.tasks.get_mut(thread).and_then(|task| task.postponed.as_mut())
            else {
                return false;
            };
            if postponed.until.take_if(|until| *until <= now).is_some() {
                let _ = ptrace::order(Order::Interrupt, *thread, 0);
            }
            postponed.until.inspect(|&until| wait = wait.min(until - now)).is_some()
        });
        wait
    }
}
