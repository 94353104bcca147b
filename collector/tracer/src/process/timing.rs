//! Finds where threads spend their CPU time: from perf_event, or else by interrupting them.

use super::Session;
use super::fault_sampler::{self, FAULTS_PER_SAMPLE, FaultSampler};
use super::timer::{STACK_BUFFER_BYTES, Timer, may_have_overflowed, may_sample_kernel};
use crate::space::visits::Covered;
use crate::space::{StackWindow, Tick};
use crate::x86::registers::Registers;
use crate::{FrameRegisters, Mode};
use memlens_os::{clock, limits, procfs};
use memlens_rows::Stat;
use std::cell::OnceCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const DRAIN_EVERY: Duration = Duration::from_millis(50);
/// An interruption costs the thread tens of microseconds, so they thin out after the first ones.
const DENSE_INTERRUPTS: u64 = 1000;
const DENSE_INTERVAL: Duration = Duration::from_micros(500);
const SPARSE_INTERVAL: Duration = Duration::from_millis(2);
const LOOKS_PER_ROUND: usize = 32;
/// A thread has its stacks sampled while it runs for so long between two drains.
const BUSY_NS: f64 = 5e6;
/// On a small machine, more threads than this are seldom busy at once.
const USUAL_STACK_TIMERS: usize = 16;

/// Among more threads, one has its faults sampled only once it runs while another is idle.
const MOST_FAULT_SAMPLERS: usize = 64;
/// With rarer faults, a `rep` instruction that resumes was only interrupted.
const MOST_NS_PER_FAULT: u64 = 20_000;

/// One thread's source of timer samples.
#[derive(Default)]
pub struct ThreadTiming {
    is_running: bool,
    timer: Option<Timer>,
    stack_timer: Option<Timer>,
    faults: Option<FaultSampler>,
    /// Its CPU time since the stack timers were last dealt out.
    recent_ns: f64,
    /// It has been interrupted for a sample.
    sampling: bool,
    cpu_time_ns: Option<u64>,
    /// Without perf_event: its count of page faults, when those were last dealt with.
    page_faults: Option<u64>,
    /// Without perf_event: the system time up to which samples in calls have been booked.
    system_ns: Option<u64>,
    pub total_ns: Option<f64>,
}

#[derive(Default)]
pub struct Timing {
    running: bool,
    perf_denied: bool,
    samples_kernel: OnceCell<bool>,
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
        (clock.timer, clock.stack_timer, clock.faults, clock.is_running) =
            (None, None, None, false);
    }

    pub(super) fn start_clock(&mut self, thread: u32) {
        // Faults of native code could not be given an instruction.
        let is_counting = self.recorder.options.mode == Mode::Counting;
        let samples_faults = is_counting && self.tasks.len() <= self.most_fault_samplers();
        let with_kernel = self.samples_kernel();
        let Some(task) = self.tasks.get_mut(&thread).filter(|task| task.program.is_some()) else {
            return;
        };
        if !self.timing.running || std::mem::replace(&mut task.clock.is_running, true) {
            return;
        }
        if !self.timing.perf_denied {
            match Timer::start(thread, with_kernel) {
                Ok(timer) => {
                    self.recorder.count(Stat::ThreadsWithoutSystemTime, (!with_kernel).into());
                    task.clock.faults =
                        samples_faults.then(|| FaultSampler::start(thread).ok()).flatten();
                    self.recorder.samples_faults.fetch_or(task.clock.faults.is_some(), Relaxed);
                    return task.clock.timer = Some(timer);
                }
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => return,
                Err(_) => {
                    self.timing.perf_denied = super::probe_timer().is_err() && self.tasks.len() == 1
                }
            }
        }
        let task = self.task_mut(thread);
        task.clock.cpu_time_ns = procfs::cpu_time_ns(thread);
        task.clock.page_faults = is_counting.then(|| procfs::page_faults(thread)).flatten();
        task.clock.system_ns = is_counting.then(|| procfs::system_time_ns(thread)).flatten();
        let counts_faults = task.clock.page_faults.is_some();

        let is_new = task.caches_given_up == 0;
        self.recorder.samples_faults.fetch_or(counts_faults, Relaxed);
        self.recorder.count(Stat::ThreadsTimedByInterrupts, is_new.into());
        self.timing.interrupted.retain(|&other| other != thread);
        self.timing.interrupted.push(thread);
    }

    /// Light mode scales its counts by the time of the program's own code.
    fn samples_kernel(&self) -> bool {
        self.recorder.options.mode == Mode::Counting
            && *self.timing.samples_kernel.get_or_init(may_sample_kernel)
    }

    /// Returns how long it can wait for its next call.
    pub(super) fn run_clocks(&mut self) -> Duration {
        let now = Instant::now();
        if self.timing.next_drain.is_none_or(|due| now >= due) {
            self.timing.next_drain = Some(now + DRAIN_EVERY);
            self.drain_clocks();
            self.deal_fault_samplers();
            self.deal_stack_timers();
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

    /// Their buffers take at most half of the memory that may be locked, which leaves room for
    /// every thread's first timer.
    fn deal_stack_timers(&mut self) {
        let by_limit = lockable_bytes() / 2;
        // The kernel allows about one such buffer for each processor beside that limit.
        let mut free =
            (by_limit / STACK_BUFFER_BYTES).min(USUAL_STACK_TIMERS).max(self.recorder.cpus / 2);
        let mut waiting = Vec::new();
        for (&thread, task) in &mut self.tasks {
            let recent_ns = std::mem::take(&mut task.clock.recent_ns);
            task.clock.stack_timer.take_if(|_| recent_ns == 0.0);
            if task.clock.stack_timer.is_some() {
                free = free.saturating_sub(1);
            } else if recent_ns >= BUSY_NS && task.clock.timer.is_some() {
                waiting.push(thread);
            }
        }
        for thread in waiting.into_iter().take(free) {
            let timer = Timer::with_stacks(thread, self.samples_kernel());
            self.task_mut(thread).clock.stack_timer = timer.ok();
        }
    }

    /// Their buffers leave most of the memory that may be locked to the timers.
    fn most_fault_samplers(&self) -> usize {
        (lockable_bytes() / 4 / fault_sampler::BUFFER_BYTES)
            .min(MOST_FAULT_SAMPLERS)
            .max(2 * self.recorder.cpus)
    }

    /// Moves samplers from idle threads to those that run without one.
    fn deal_fault_samplers(&mut self) {
        let clocks = || self.tasks.iter().map(|(&thread, task)| (thread, &task.clock));
        let waiting = clocks()
            .filter(|(_, it)| it.recent_ns > 0.0 && it.timer.is_some() && it.faults.is_none());
        let waiting = Vec::from_iter(waiting.map(|it| it.0));
        if waiting.is_empty() || !self.recorder.samples_faults.load(Relaxed) {
            return;
        }
        let held = || clocks().filter(|(_, it)| it.faults.is_some());
        let mut free = self.most_fault_samplers().saturating_sub(held().count());
        let mut idle = Vec::from_iter(held().filter(|it| it.1.recent_ns == 0.0).map(|it| it.0));
        for thread in waiting {
            if free > 0 {
                free -= 1;
            } else if let Some(other) = idle.pop() {
                self.task_mut(other).clock.faults = None;
            } else {
                break;
            }
            self.task_mut(thread).clock.faults = FaultSampler::start(thread).ok();
        }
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
        if self.take_fault_sample(thread, registers, used).is_some() {
            return;
        }
        if in_syscall && self.recorder.options.mode == Mode::Light {
            return self.book_call(thread, registers.position(), used);
        }
        let used = if in_syscall { self.take_system_time(thread, used).unwrap_or(0) } else { used };
        let (address, sp, bp) =
            (registers.position(), registers.stack_pointer(), registers.frame_pointer());
        let stack = Some((FrameRegisters { ip: address, sp, bp }, StackWindow::live()));
        let (nanoseconds, time_ns) = (used as f64, self.recorder.start.elapsed().as_nanos() as u64);
        let mut ticks =
            vec![Tick { address, is_in_kernel: in_syscall, nanoseconds, time_ns, stack }];
        self.drop_other_kernel_time(thread, &mut ticks);
        if used > 0 && !ticks.is_empty() {
            self.book(thread, &ticks);
            self.keep(thread, ticks);
        }
    }

    /// A thread that has just woken is in a call too, though it has used its time elsewhere. So calls
    /// get no more in all than the kernel has counted for itself.
    fn take_system_time(&mut self, thread: u32, wanted_ns: u64) -> Option<u64> {
        let booked = self.task_mut(thread).clock.system_ns.as_mut()?;
        let taken = procfs::system_time_ns(thread)?.saturating_sub(*booked).min(wanted_ns);
        *booked += taken;
        Some(taken)
    }

    /// Keeps that of the program's calls. The rest is the tracer's, or in faults, which the model prices.
    fn drop_other_kernel_time(&self, thread: u32, ticks: &mut Vec<Tick>) {
        let space = ticks.iter().any(|it| it.is_in_kernel).then(|| self.space_of(thread)).flatten();
        let is_call = |address| {
            space
                .as_ref()
                .is_some_and(|(space, handle)| space.call_began(*handle, address).is_some())
        };
        ticks.retain(|tick| !tick.is_in_kernel || is_call(tick.address));
    }

    /// A thread that is found in a fault has all its faults since the last such time put on that
    /// instruction. The model prices them, so this is no timer sample. Those of calls are dropped.
    fn take_fault_sample(
        &mut self,
        thread: u32,
        registers: &Registers,
        used_ns: u64,
    ) -> Option<()> {
        let known = self.task_mut(thread).clock.page_faults.as_mut();
        let known = known.filter(|_| registers.is_resuming() || registers.is_in_call())?;
        let now = procfs::page_faults(thread)?;
        let count = now.saturating_sub(std::mem::replace(known, now));
        if registers.is_in_call() || count * MOST_NS_PER_FAULT < used_ns {
            return None;
        }
        self.space_of(thread)?.0.add_faults(registers.position(), None, count)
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

    fn drain_faults(&mut self, thread: u32) -> Option<()> {
        let (samples, lost) = self.tasks.get_mut(&thread)?.clock.faults.as_mut()?.drain();
        self.recorder.count(Stat::LostFaultSamples, lost);
        samples.first()?;
        let (mut space, _) = self.space_of(thread)?;
        for sample in samples {
            space.add_faults(sample.instruction, Some(sample.address), FAULTS_PER_SAMPLE);
        }
        Some(())
    }

    pub(super) fn drain_clock(&mut self, thread: u32) {
        self.drain_faults(thread);
        let Some(ThreadTiming { timer: Some(timer), stack_timer, recent_ns, faults, .. }) =
            self.tasks.get_mut(&thread).map(|task| &mut task.clock)
        else {
            return;
        };
        let start_ns = clock::ns_at(self.recorder.start);
        let (mut ticks, lost) = timer.drain(start_ns);
        let with_stacks = stack_timer.as_mut().map(|timer| timer.drain(start_ns).0);
        let mut with_stacks = with_stacks.filter(|it| !may_have_overflowed(it.len()));
        *recent_ns += ticks.iter().map(|tick| tick.nanoseconds).sum::<f64>();
        self.recorder.count(Stat::LostTimerSamples, lost);
        if faults.is_none() && self.recorder.samples_faults.load(Relaxed) {
            self.recorder.count(Stat::SamplesWithoutFaults, ticks.len() as u64);
        }
        with_stacks
            .iter_mut()
            .chain([&mut ticks])
            .for_each(|it| self.drop_other_kernel_time(thread, it));
        if !ticks.is_empty() {
            self.book(thread, &ticks);
            self.keep(thread, with_stacks.unwrap_or(ticks));
        }
    }

    fn keep(&mut self, thread: u32, ticks: Vec<Tick>) {
        if let Some((mut space, handle)) = self.space_of(thread) {
            ticks.into_iter().for_each(|tick| _ = space.keep_time_sample(handle, tick));
        }
    }

    fn book(&mut self, thread: u32, samples: &[Tick]) {
        let (mut total, mut native, mut dropped) = (0.0, 0.0, 0);
        let mut space = self.space_of(thread);
        for &Tick { address, nanoseconds, .. } in samples {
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

fn lockable_bytes() -> usize {
    limits::soft(0, libc::RLIMIT_MEMLOCK as _).unwrap_or(u64::MAX) as usize
}
