//! Holds the program under ptrace: its threads and children, their signals and their timers.
//!
//! All of this runs on the one thread that the kernel knows as the tracer.

mod abandoned;
mod admission;
mod calls;
mod capture;
mod fault_sampler;
mod inject;
mod job_control;
mod launch;
mod lifecycle;
mod privileged;
mod release;
mod restrictions;
mod schedule;
mod signals;
mod sleepers;
mod socket_error;
mod start;
mod stop_guard;
mod timer;
mod timing;

pub use launch::probe_ptrace;
pub use start::trace;
pub use timer::probe_timer;

use crate::Progress;
use crate::layout::Placement;
use crate::profile::AccessCounts;
use crate::recorder::Recorder;
use crate::space::servers::{Server, Servers};
use crate::space::{Space, ThreadHandle};
use crate::x86::call_routine::Routine;
use crate::x86::tick_clock::TickClock;
use memlens_os::lock;
use memlens_os::ptrace::{self, Event, Order};
use memlens_os::signals::TracerSignals;
use rustc_hash::FxHashMap;
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

/// How far a thread is on its way into the cache.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum CacheEntry {
    /// It is there already, or is to run natively.
    #[default]
    NotWanted,
    AtNextInterruption,
    /// It reports when the call that it is in returns.
    AfterCall,
    /// It is kept stopped until there is room for its cache.
    Queued,
}

impl CacheEntry {
    fn wanted_if(is_wanted: bool) -> Self {
        if is_wanted { Self::AtNextInterruption } else { Self::NotWanted }
    }

    fn want(&mut self) {
        if *self == Self::NotWanted {
            *self = Self::AtNextInterruption;
        }
    }

    fn end_call(&mut self) {
        if *self == Self::AfterCall {
            *self = Self::AtNextInterruption;
        }
    }
}

/// A traced thread.
#[derive(Default)]
struct Task {
    pid: u32,
    /// The key of its address space.
    space: u64,
    handle: Option<ThreadHandle>,
    /// The name of its process's program; `None` until the command has been executed.
    program: Option<String>,
    clock: timing::ThreadTiming,
    /// What it counted in the caches that it has left for good.
    counts: Option<AccessCounts>,
    /// How many of its seccomp filters allow the tracer's calls; `None` if one may not.
    harmless_filters: Option<u32>,
    entry: CacheEntry,
    /// It has been interrupted, and has yet to stop.
    is_stopping: bool,
    has_ever_stopped: bool,
    /// It was stepped into a signal handler, and reports next from the first instruction.
    entering_handler: bool,
    postponed: Option<signals::Postponed>,
    sleep: Option<sleepers::Sleep>,
    /// It is to give up its cache at its next interruption.
    is_idle: bool,
    caches_given_up: u32,
    /// When to look whether its call is over, which the kernel would now see too late.
    call_alarm: Option<Duration>,
    /// What that call had moved at the last stop.
    moved: u64,
    socket_watch: Option<socket_error::SocketWatch>,
    /// Its call has just returned, and nothing of ours cut it short.
    has_returned: bool,
    /// Job control has stopped it since its last other stop.
    was_stopped: bool,
}

impl Task {
    fn reports_calls(&self) -> bool {
        self.entry == CacheEntry::AfterCall || self.socket_watch.is_some()
    }
}

#[derive(Default)]
struct AddressSpace<'a> {
    /// Started when the first thread enters the cache.
    server: Option<Server<'a>>,
    /// The shared memory that is mapped in it: its own cache's, or a parent's after a fork.
    placement: Option<Placement>,
    /// The heap blocks that it has while there is no cache to keep track of them.
    blocks: Option<crate::space::BlockMap>,
    routine: Option<Routine>,
    tasks: usize,
    /// How many of them have a block in the cache.
    cached_threads: usize,
}

struct Session<'scope, 'a> {
    recorder: &'a Recorder<'a>,
    root: u32,
    launched: bool,
    exit_code: Option<i32>,
    tasks: FxHashMap<u32, Task>,
    spaces: FxHashMap<u64, AddressSpace<'a>>,
    spaces_made: u64,
    servers: Servers<'scope, 'a>,
    /// Processes that are being let go.
    releasing: FxHashMap<u32, release::ReleaseOrder>,
    /// Everything is being let go.
    closing: bool,
    has_captured: bool,
    /// Why an attached process was let go before anything of it was recorded.
    refusal: Option<String>,
    /// Children that stopped before their parents reported them.
    early_births: FxHashMap<u32, Event>,
    backlog: Vec<(u32, Event)>,
    own_signals: TracerSignals,
    stop_guard: stop_guard::StopGuard,
    relay: job_control::SignalRelay,
    clock: TickClock,
    schedule: schedule::Schedule,
    sleepers: sleepers::Sleepers,
    admission: admission::Admission,
    timing: timing::Timing,
}

impl<'a> Session<'_, 'a> {
    /// Returns how long the program ran.
    fn run(&mut self, progress: &mut dyn FnMut(Progress)) -> Duration {
        /// So that a storm of events cannot starve the timers.
        const EVENTS_PER_TICK: usize = 32;
        const REPORT_EVERY: Duration = Duration::from_millis(200);
        let (mut wall, mut reported) = (None, Instant::now());
        loop {
            let nap = self.tick().min(self.relay_signals());
            self.take_releases();
            let mut handled = 0;
            while handled < EVENTS_PER_TICK
                && let Some((thread, event)) = self.backlog.pop().or_else(ptrace::poll_any)
            {
                self.handle(thread, event);
                handled += 1;
            }
            let elapsed = self.recorder.start.elapsed();
            if self.exit_code.is_some() && !self.closing {
                wall = Some(elapsed);
                self.close();
            }
            let is_over = self.closing || !self.launched && self.tasks.is_empty();
            if is_over && handled == 0 && !self.tasks.values().any(|task| self.must_stop(task)) {
                return wall.unwrap_or(elapsed);
            }
            if reported.elapsed() >= REPORT_EVERY {
                reported = Instant::now();
                let bursts = lock(&self.recorder.bursts).taken;
                progress(Progress { elapsed, threads: self.tasks.len(), bursts });
            }
            if handled == 0 {
                self.own_signals.sleep(nap);
            }
        }
    }

    fn handle(&mut self, thread: u32, event: Event) {
        if let Event::Ended(status) = event {
            return self.on_end(thread, status);
        }
        if event == Event::Exec {
            return self.on_exec(thread);
        }
        let Some(task) = self.tasks.get_mut(&thread) else {
            match event {
                // Only a command that was let go reports a plain stop.
                Event::Signal(signal) if thread == self.root => self.follow_stop(signal),
                Event::Signal(signal) => drop(ptrace::order(Order::Continue, thread, signal)),
                Event::Exiting => drop(ptrace::order(Order::Detach, thread, 0)),
                _ => drop(self.early_births.insert(thread, event)),
            }
            return;
        };
        let entering_handler = std::mem::take(&mut task.entering_handler);
        let was_interrupted = std::mem::take(&mut task.is_stopping);
        task.has_ever_stopped = true;
        self.end_postponement(thread);
        match event {
            Event::Signal(signal) => self.on_signal(thread, signal, entering_handler),
            Event::Interrupted => self.on_interruption(thread),
            Event::GroupStop(signal) => self.on_group_stop(thread, signal),
            Event::Syscall => self.on_syscall(thread, was_interrupted),
            Event::Birth => self.on_birth(thread),
            Event::Exiting => self.on_exiting(thread),
            _ => self.resume(thread, 0),
        }
    }

    fn interrupt(&mut self, thread: u32) {
        self.task_mut(thread).is_stopping = ptrace::order(Order::Interrupt, thread, 0).is_ok();
    }

    /// Any stop uses up a pending interruption, so one that is still needed is asked for again.
    fn resume(&mut self, thread: u32, signal: i32) {
        self.stop_woken_siblings(thread);
        let Some(task) = self.tasks.get(&thread) else { return };
        let order = if task.reports_calls() { Order::ToSyscall } else { Order::Continue };
        let is_wanted_now =
            matches!(task.entry, CacheEntry::AtNextInterruption | CacheEntry::Queued);
        if is_wanted_now || self.is_due_for_release(thread) {
            self.interrupt(thread);
        }
        let _ = ptrace::order(order, thread, signal);
    }

    fn task_mut(&mut self, thread: u32) -> &mut Task {
        self.tasks.get_mut(&thread).expect("events come from tasks")
    }

    fn space_mut(&mut self, thread: u32) -> &mut AddressSpace<'a> {
        let space = self.tasks[&thread].space;
        self.spaces.get_mut(&space).expect("a space lasts as long as its tasks")
    }

    /// A thread's space and its handle in that, if it has been in the cache.
    fn space_of(&self, thread: u32) -> Option<(MutexGuard<'_, Space<'a>>, ThreadHandle)> {
        let task = self.tasks.get(&thread)?;
        let (server, handle) = (self.spaces.get(&task.space)?.server.as_ref()?, task.handle?);
        Some((lock(&server.space), handle))
    }

    fn each_space(&self, action: impl Fn(&mut Space)) {
        let servers = self.spaces.values().filter_map(|space| space.server.as_ref());
        servers.for_each(|server| action(&mut lock(&server.space)));
    }
}
