//! Runs or watches a program without the tracer, on any Linux.

use crate::monitor::{Code, Monitor};
use crate::{Progress, RecordError, RecordOptions, Recording, Target};
use memlens_os::launch::{Invocation, LaunchError};
use memlens_os::process::{self, Ending};
use memlens_os::{clock, procfs, signals};
use memlens_rows::{Batch, RunInfo, Sink};
use memlens_symbols::SourceMap;
use std::time::{Duration, Instant, SystemTime};

const TICK: Duration = Duration::from_millis(20);
const TICKS_PER_REPORT: u32 = 10;

/// Records with `--source none`: only what the monitor sees.
pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    let monitor = Monitor::prepare(options, false)?;
    let info = run(options, &monitor, |_, _| Ok(()), progress)?;
    let mut sources = SourceMap::default();
    let warnings = monitor.finish(&info, Code::new(&[], &mut sources), true, sink)?;
    let (files, locations, stats) = sources.finish();
    sink.accept(Batch::Files(&files))?;
    sink.accept(Batch::Locations(&locations))?;
    sink.accept(Batch::Stats(&stats))?;
    Ok(Recording { info, warnings })
}

/// Returns when the command has ended, or the watch of a process is over. `begin` gets the id of
/// the process just before that starts, and the time from which the run counts.
pub(crate) fn run(
    options: &RecordOptions,
    monitor: &Monitor,
    begin: impl FnOnce(u32, Instant) -> Result<(), RecordError> + Send,
    progress: &mut dyn FnMut(&Progress),
) -> Result<RunInfo, RecordError> {
    let (start, started) = (Instant::now(), SystemTime::now());
    let mut info = RunInfo {
        source: "none".into(),
        started_unix_ns: clock::unix_ns(started),
        directory: options.target.directory(),
        ..RunInfo::default()
    };
    let begin = |pid| monitor.begin(pid, start).and_then(|()| begin(pid, start));
    let pid = match &options.target {
        Target::Command(command) => {
            info.command = command.iter().map(|word| word.to_string_lossy().into()).collect();
            Invocation::new(command, &monitor.redirections())?.start(begin)?
        }
        Target::Process(any_thread) => {
            let pid = procfs::process_of(*any_thread).ok_or(LaunchError::NoProcess(*any_thread))?;
            info.command = procfs::command_line(pid);
            signals::catch();
            begin(pid)?;
            pid
        }
    };
    let mut ticks = 0u32;
    let mut tick = || {
        ticks += 1;
        if ticks.is_multiple_of(TICKS_PER_REPORT) {
            let threads = procfs::threads(pid).len();
            progress(&Progress { elapsed: start.elapsed(), threads, ..Progress::default() });
        }
    };
    let left = || options.window().end.saturating_sub(start.elapsed()).min(TICK);
    let wall = if let Target::Command(_) = options.target {
        watch_over(pid);
        let mut has_ended = false;
        while !has_ended && !left().is_zero() {
            tick();
            has_ended = process::ends_within(pid, left());
        }
        let wall = start.elapsed();
        monitor.catch_up();
        if let Some(Ending { status, faults }) = has_ended.then(reap_command).flatten() {
            info.exit_code = Some(status);
            monitor.expect_faults(faults);
        }
        wall
    } else {
        while signals::take().next().is_none() && !left().is_zero() && procfs::is_alive(pid) {
            std::thread::sleep(left());
            tick();
        }
        start.elapsed()
    };
    monitor.stop();
    info.wall_ns = Some(wall.as_nanos() as u64);
    progress(&Progress { elapsed: wall, finishing: true, ..Progress::default() });
    Ok(info)
}

/// From now on, the signals that the recorder gets are passed on to this child.
pub(crate) fn watch_over(pid: u32) {
    signals::forward_to(Some(pid));
    signals::catch();
}

fn reap_command() -> Option<Ending> {
    let pid = signals::forwarded_to()?;
    while !process::ends_within(pid, TICK) {}
    // Its id may be another's once it is reaped.
    signals::forward_to(None);
    process::reap(pid)
}

pub fn wait_for_command(announce: impl FnOnce()) -> Option<i32> {
    signals::forwarded_to().inspect(|_| announce())?;
    reap_command().map(|ending| ending.status)
}
