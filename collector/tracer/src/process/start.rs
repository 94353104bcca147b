//! Sets up a session for a command or a process, and makes a trace of what it saw.

use super::stop_guard::StopGuard;
use super::{Session, launch, restrictions};
use crate::recorder::{Outcome, Recorder};
use crate::space::servers::Servers;
use crate::x86::tick_clock::TickClock;
use crate::{Error, Mode, Observer, Options, Progress, Target, Trace};
use memlens_os::launch::LaunchError;
use memlens_os::signals::TracerSignals;
use memlens_os::{limits, procfs};
use std::time::SystemTime;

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
    let outcome = match options.target {
        Target::Command(_) => hold(&recorder, progress)?,
        // The end of the tracing thread is the one way to let a thread go without stopping it.
        Target::Process(_) => std::thread::scope(|scope| {
            let ((report, reports), recorder) = (std::sync::mpsc::channel(), &recorder);
            let work = move || hold(recorder, &mut |progress| _ = report.send(progress));
            let thread = std::thread::Builder::new().name("memlens-tracer".into());
            let thread = thread.spawn_scoped(scope, work).map_err(LaunchError::Start)?;
            reports.into_iter().for_each(progress);
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?,
    };
    Ok(recorder.into_trace(started, outcome))
}

/// Keeps the target under the calling thread's ptrace until the recording is over.
fn hold(recorder: &Recorder, progress: &mut dyn FnMut(Progress)) -> Result<Outcome, Error> {
    let Recorder { options, observer, .. } = *recorder;
    let (stop_guard, clock) = (StopGuard::start(), TickClock::read());
    let mut harmless_filters = restrictions::harmless_own_filters();
    let announce = |pid| observer.started(pid, recorder.start).map_err(Error::Observer);
    let (mut child, (root, threads), command) = match options.target {
        Target::Command(ref command) => {
            let child = launch::launch(command, options, announce)?;
            let words = command.iter().map(|word| word.to_string_lossy().into_owned());
            let pid = child.pid;
            (Some(child), (pid, vec![pid]), words.collect())
        }
        Target::Process(pid) => {
            let shared = harmless_filters.unwrap_or(0).min(restrictions::filters_in_common(pid));
            harmless_filters = Some(shared);
            (None, launch::attach(pid, shared)?, procfs::command_line(pid))
        }
    };
    let launched = child.is_some();
    if !launched {
        announce(root)?;
    }
    // Each thread's timer and each process's memory takes descriptors.
    limits::set_descriptors(0, None);
    let (exit_code, wall, refusal, timing) = std::thread::scope(|scope| {
        let mut session = Session {
            recorder,
            root,
            launched,
            exit_code: None,
            tasks: Default::default(),
            spaces: Default::default(),
            spaces_made: 0,
            servers: Servers::new(scope, recorder.cpus),
            releasing: Default::default(),
            closing: false,
            has_captured: false,
            refusal: None,
            early_births: Default::default(),
            backlog: Vec::new(),
            own_signals: TracerSignals::catch(launched),
            stop_guard,
            relay: Default::default(),
            clock,
            schedule: Default::default(),
            sleepers: Default::default(),
            admission: Default::default(),
            timing: Default::default(),
        };
        session.adopt(&threads, harmless_filters);
        let wall = session.run(progress);
        for thread in session.tasks.keys().copied().collect::<Vec<_>>() {
            session.retire(thread, None);
        }
        (session.exit_code, wall, session.refusal, session.timing)
    });
    if let Some(reason) = refusal {
        return Err(Error::Refused { pid: root, reason });
    }
    if let Some(error) = child.as_mut().and_then(launch::Child::exec_error) {
        return Err(error);
    }
    let scale = match options.mode {
        Mode::Light => timing.covered.scale(timing.native_ns),
        _ => Some(1.0),
    };
    let running_command = (launched && exit_code.is_none()).then_some(root);
    Ok(Outcome { command, wall, exit_code, running_command, scale })
}
