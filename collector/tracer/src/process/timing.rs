//! Finds where threads spend their CPU time: from perf_event, or else by interrupting them.

use super::Session;
use super::timer::Timer;
use crate::Mode;
use crate::space::visits::Covered;
use crate::x86::registers::Registers;
use memlens_os::procfs;
use memlens_rows::Stat;
use std::time::{Duration, Instant};

const DRAIN_EVERY: Duration = Duration::from_millis(50);
/// An interruption costs the thread tens of microseconds, so they thin out after the first ones.
const DENSE_INTERRUPTS: u64 = 1000;
const DENSE_INTERVAL: Duration = Duration::from_micros(500);
const SPARSE_INTERVAL: Duration = Duration::from_millis(2);
const LOOKS_PER_ROUND: usize = 32;

/// One thread's source of timer samples.
#[derive(Default)]
pub struct ThreadTiming {
    is_running: bool,
    timer: Option<Timer>,
    /// It has been interrupted for a sample.
    sampling: bool,
    cpu_time_ns: Option<u64>,
    pub total_ns: Option<f64>,
}

#[derive(Default)]
pub struct Timing {
    running: bool,
    perf_denied: bool,
    /// Threads without a timer, in the order in which they are looked at.
    interrupted: Vec<u32>,
    interrupts: u64,
    next_drain: Option<Instant>,
    next_round: Option<Instant>,
    pub covered: Covered,
    pub native_ns: f64,
}

impl Session<'_, '_> {
    pub(super) fn set_timing(&mut self, running: bool) {
        // In exact mode, nearly all the time is the tracer's.
        let running = running && self.recorder.options.mode != Mode::Exact;
        if std::mem::replace(&mut self.timing.running, running) == running {
            return;
        }
        self.timing.interrupted.clear();
        for thread in self.tasks.keys().copied().collect::<Vec<_>>() {
            self.stop_clock(thread);
            self.start_clock(thread);
        }
    }

    pub(super) fn stop_clock(&mut self, thread: u32) {
        self.drain_clock(thread);
        let clock = &mut self.task_mut(thread).clock;
        (clock.timer, clock.is_running) = (None, false);
    }

    pub(super) fn start_clock(&mut self, thread: u32) {
        let Some(task) = self.tasks.get_mut(&thread).filter(|task| task.program.is_some()) else {
            return;
        };
        if !self.timing.running || std::mem::replace(&mut task.clock.is_running, true) {
            return;
        }
        if !self.timing.perf_denied {
            match Timer::start(thread) {
                Ok(timer) => return task.clock.timer = Some(timer),
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => return,
                Err(_) => {
                    self.timing.perf_denied = super::probe_timer().is_err() && self.tasks.len() == 1
                }
            }
        }
        let task = self.task_mut(thread);
        task.clock.cpu_time_ns = procfs::cpu_time_ns(thread);
        let is_new = task.caches_given_up == 0;
        self.recorder.count(Stat::ThreadsTimedByInterrupts, is_new.into());
        self.timing.interrupted.retain(|&other| other != thread);
        self.timing.interrupted.push(thread);
    }

    /// Returns how long it can wait for its next call.
    pub(super) fn run_clocks(&mut self) -> Duration {
        let now = Instant::now();
        if self.timing.next_drain.is_none_or(|due| now >= due) {
            self.timing.next_drain = Some(now + DRAIN_EVERY);
            self.drain_clocks();
        }
        if self.timing.interrupted.is_empty() {
            return DRAIN_EVERY;
        }
        if self.timing.next_round.is_none_or(|due| now >= due) {
            self.timing.next_round = Some(now + self.interval());
            self.interrupt_running();
        }
        self.timing.next_round.map_or(DRAIN_EVERY, |due| due - now)
    }

    fn interval(&self) -> Duration {
        if self.timing.interrupts < DENSE_INTERRUPTS { DENSE_INTERVAL } else { SPARSE_INTERVAL }
    }

    fn interrupt_running(&mut self) {
        let threads = &mut self.timing.interrupted;
        threads.retain(|thread| self.tasks.get(thread).is_some_and(|task| task.clock.is_running));
        let looks = threads.len().min(LOOKS_PER_ROUND);
        let mut running = threads[..looks].to_vec();
        threads.rotate_left(looks);
        running.retain(|&thread| self.is_running(thread));
        for thread in running {
            self.task_mut(thread).clock.sampling = true;
            self.timing.interrupts += 1;
            self.interrupt(thread);
        }
    }

    /// The sample stands for the CPU time that the thread has used since its last one.
    pub(super) fn take_sample(&mut self, thread: u32, registers: &Registers) {
        let interval = self.interval();
        let Some(clock) = self.tasks.get_mut(&thread).map(|task| &mut task.clock) else { return };
        if !std::mem::take(&mut clock.sampling) {
            return;
        }
        let now = procfs::cpu_time_ns(thread);
        let before = std::mem::replace(&mut clock.cpu_time_ns, now);
        let used =
            now.map_or(interval.as_nanos() as u64, |now| now.saturating_sub(before.unwrap_or(0)));
        let in_syscall = registers.is_in_call();
        if !in_syscall {
            self.book(thread, &[(registers.position(), used as f64)]);
        } else if self.recorder.options.mode == Mode::Light {
            self.book_call(thread, registers.position(), used);
        }
    }

    /// On a busy machine a thread is mostly found where it gave way, in a call. No line is to blame
    /// for that time, but the scale of a visit needs it.
    fn book_call(&mut self, thread: u32, address: u64, nanoseconds: u64) {
        let is_cached = (self.space_of(thread)).map_or(Some(false), |(mut space, handle)| {
            space.add_call_time(handle, address, nanoseconds)
        });
        match is_cached {
            Some(true) => self.recorder.add_running(nanoseconds),
            Some(false) => self.timing.native_ns += nanoseconds as f64,
            None => {}
        }
    }

    pub(super) fn drain_clocks(&mut self) {
        for thread in self.tasks.keys().copied().collect::<Vec<_>>() {
            self.drain_clock(thread);
        }
    }

    pub(super) fn drain_clock(&mut self, thread: u32) {
        let Some(timer) = self.tasks.get_mut(&thread).and_then(|task| task.clock.timer.as_mut())
        else {
            return;
        };
        let mut samples = Vec::new();
        self.recorder.count(Stat::LostTimerSamples, timer.drain(&mut samples));
        if !samples.is_empty() {
            self.book(thread, &samples);
        }
    }

    fn book(&mut self, thread: u32, samples: &[(u64, f64)]) {
        let (mut total, mut native, mut dropped) = (0.0, 0.0, 0);
        let mut space = self.space_of(thread);
        for &(address, nanoseconds) in samples {
            let cached = space.as_mut().map_or(Some(false), |(space, handle)| {
                space.add_time(*handle, address, nanoseconds)
            });
            total += cached.map_or(0.0, |_| nanoseconds);
            native += if cached == Some(false) { nanoseconds } else { 0.0 };
            dropped += u64::from(cached.is_none());
        }
        drop(space);
        self.recorder.count(Stat::TimerSamplesInTracer, dropped);
        self.timing.native_ns += native;
        self.recorder.add_running((total - native) as u64);
        self.tasks
            .entry(thread)
            .and_modify(|task| *task.clock.total_ns.get_or_insert(0.0) += total);
    }
}
