//! Holds the program under ptrace: its threads and children, their signals and their timers.
//!
//! All of this runs on the one thread that the kernel knows as the tracer.

mod capture;
mod inject;
mod job_control;
mod launch;
mod lifecycle;
mod own_signals;
pub mod procfs;
mod ptrace;
mod schedule;
mod signals;
mod timer;
mod timing;
mod way_back;

pub use launch::probe_ptrace;
pub use own_signals::wake;
pub use ptrace::Registers;
pub use timer::probe_timer;

use crate::layout::Placement;
use crate::recorder::{Recorder, lock};
use crate::space::server::Server;
use crate::space::{Seat, Space};
use crate::{Error, Mode, Observer, Options, Progress, Target, Trace};
use own_signals::OwnSignals;
use ptrace::{Event, Order};
use rustc_hash::FxHashMap;
use std::sync::MutexGuard;
use std::thread::Scope;
use std::time::{Duration, Instant, SystemTime};

/// A traced thread.
#[derive(Default)]
struct Task {
    pid: u32,
    /// The key of its address space.
    space: u64,
    seat: Option<Seat>,
    /// The name of its process's program; `None` until the command has been executed.
    program: Option<String>,
    clock: timing::Clock,
    /// It is to enter the cache at its next interruption.
    wanted: bool,
    /// It was stepped into a signal handler, and reports next from the first instruction.
    entering_handler: bool,
    postponed: Option<signals::Postponed>,
}

#[derive(Default)]
struct AddressSpace<'scope, 'a> {
    /// Started when the first thread enters the cache.
    server: Option<Server<'scope, 'a>>,
    /// A parent's shared memory, still mapped after a fork.
    inherited: Option<Placement>,
    /// The heap blocks that the parent had at the fork.
    blocks: Option<crate::space::BlockMap>,
    /// How many seccomp filters the program had when the cache could still be mapped.
    seccomp_filters: Option<u32>,
    tasks: usize,
}

impl AddressSpace<'_, '_> {
    /// Of the shared memory that is mapped in it, if any is.
    fn placement(&self) -> Option<Placement> {
        self.server.as_ref().map(|server| server.memory.placement).or(self.inherited)
    }
}

struct Session<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    recorder: &'a Recorder<'a>,
    root: u32,
    launched: bool,
    exit_code: Option<i32>,
    tasks: FxHashMap<u32, Task>,
    spaces: FxHashMap<u64, AddressSpace<'scope, 'a>>,
    spaces_made: u64,
    /// Processes that are being let go, each with the one that must go before it.
    releasing: FxHashMap<u32, Option<u32>>,
    /// Everything is being let go.
    closing: bool,
    /// Children that stopped before their parents reported them.
    early_births: FxHashMap<u32, Event>,
    backlog: Vec<(u32, Event)>,
    own_signals: OwnSignals,
    relay: job_control::Relay,
    schedule: schedule::Schedule,
    timing: timing::Timing,
}

/// Runs or attaches to the target, and returns when the recording is over. One at a time in a
/// process; it leaves SIGINT, SIGTERM and the like caught.
pub fn trace(
    options: &Options,
    observer: &dyn Observer,
    progress: &mut dyn FnMut(Progress),
) -> Result<Trace, Error> {
    launch::check_system()?;
    let recorder = Recorder::new(options, observer);
    // The moment from which bursts count, to which other clocks are aligned.
    let started = SystemTime::now() - recorder.start.elapsed();
    let announce = |pid| observer.started(pid, recorder.start).map_err(Error);
    let (mut child, (root, threads), command) = match &options.target {
        Target::Command(command) => {
            let child = launch::launch(command, &options.redirections, announce)?;
            let words = command.iter().map(|word| word.to_string_lossy().into_owned());
            let pid = child.pid;
            (Some(child), (pid, vec![pid]), words.collect())
        }
        Target::Process(pid) => (None, launch::attach(*pid)?, procfs::command_line(*pid)),
    };
    if child.is_none() {
        announce(root)?;
    }
    // Each thread's timer and each process's memory takes descriptors.
    inject::set_descriptor_limit(0, None);
    let (exit_code, wall, scale) = std::thread::scope(|scope| {
        let mut session = Session {
            scope,
            recorder: &recorder,
            root,
            launched: child.is_some(),
            exit_code: None,
            tasks: FxHashMap::default(),
            spaces: FxHashMap::default(),
            spaces_made: 0,
            releasing: FxHashMap::default(),
            closing: false,
            early_births: FxHashMap::default(),
            backlog: Vec::new(),
            own_signals: OwnSignals::catch(child.is_some()),
            relay: job_control::Relay::default(),
            schedule: schedule::Schedule::default(),
            timing: timing::Timing::default(),
        };
        session.adopt(&threads);
        let wall = session.run(progress);
        (session.exit_code, wall, session.timing.scale())
    });
    if let Some(error) = child.as_mut().and_then(launch::Child::exec_error) {
        return Err(error);
    }
    let scale = if options.mode == Mode::Light { scale } else { 1.0 };
    Ok(recorder.into_trace(command, started, wall, exit_code, scale))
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
            if self.tasks.is_empty() && (self.exit_code.is_some() || !self.launched) {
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
        if let Some(postponed) = task.postponed.take() {
            postponed.end(thread);
        }
        match event {
            Event::Signal(signal) => self.on_signal(thread, signal, entering_handler),
            Event::Interrupted => self.on_interruption(thread),
            Event::GroupStop(signal) => self.on_group_stop(thread, signal),
            Event::Birth => self.on_birth(thread),
            Event::Exiting => self.on_exiting(thread),
            _ => self.resume(thread, 0),
        }
    }

    /// Any stop uses up a pending interruption, so one that is still needed is asked for again.
    fn resume(&mut self, thread: u32, signal: i32) {
        let Some(task) = self.tasks.get(&thread) else { return };
        if task.wanted || self.is_due_for_release(task.pid) {
            let _ = ptrace::order(Order::Interrupt, thread, 0);
        }
        let _ = ptrace::order(Order::Continue, thread, signal);
    }

    /// A thread's space and its seat there, if it has been in the cache.
    fn seated(&self, thread: u32) -> Option<(MutexGuard<'_, Space<'a>>, Seat)> {
        let task = self.tasks.get(&thread)?;
        let (server, seat) = (self.spaces.get(&task.space)?.server.as_ref()?, task.seat?);
        Some((lock(&server.space), seat))
    }

    fn each_space(&self, action: impl Fn(&mut Space)) {
        let servers = self.spaces.values().filter_map(|space| space.server.as_ref());
        servers.for_each(|server| action(&mut lock(&server.space)));
    }
}
