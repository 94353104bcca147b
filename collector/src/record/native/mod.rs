//! Runs or watches a program without the tracer, on any Linux.

mod launch;
mod signals;

use super::{Progress, RecordError, RecordOptions, Recording, Target};
use crate::monitor::{Code, Monitor, process_tree};
use memlens_rows::RunInfo;
use memlens_rows::{Batch, Sink};
use memlens_symbols::SourceMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const TICK: Duration = Duration::from_millis(20);
const TICKS_PER_REPORT: u32 = 10;

/// What samples the program while it runs natively.
pub(crate) trait Companion: Send {
    /// The program is about to be executed, or is being attached to. Times count from `start`.
    fn begin(&mut self, _pid: u32, _start: Instant) -> Result<(), RecordError> {
        Ok(())
    }

    /// Called every few hundredths of a second.
    fn tick(&mut self) {}
}

impl Companion for () {}

/// Records with `--source none`: only what the monitor sees.
pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    let monitor = Monitor::prepare(options, false)?;
    let info = run(options, &monitor, &mut (), progress)?;
    let mut sources = SourceMap::default();
    let emit = || {
        let warnings = monitor.finish(&info, Code::new(&[], &mut sources), true, sink)?;
        let (files, locations, stats) = sources.finish();
        sink.accept(Batch::Files(&files))?;
        sink.accept(Batch::Locations(&locations))?;
        sink.accept(Batch::Stats(&stats)).map(|()| warnings)
    };
    let warnings = emit().map_err(RecordError::Sink)?;
    Ok(Recording { info, warnings })
}

/// Returns when the command has ended, or the watch of a process is over.
pub(crate) fn run(
    options: &RecordOptions,
    monitor: &Monitor,
    companion: &mut dyn Companion,
    progress: &mut dyn FnMut(&Progress),
) -> Result<RunInfo, RecordError> {
    let (start, started) = (Instant::now(), SystemTime::now());
    let mut info = RunInfo {
        source: "none".into(),
        started_unix_ns: started.duration_since(UNIX_EPOCH).map_or(0, |at| at.as_nanos() as i64),
        ..RunInfo::default()
    };
    let mut begin = |pid| monitor.begin(pid, start).and_then(|()| companion.begin(pid, start));
    let (pid, directory) = match &options.target {
        Target::Command(command) => {
            info.command = command.iter().map(|word| word.to_string_lossy().into()).collect();
            (launch::launch(command, &monitor.redirections(), begin)?, std::env::current_dir())
        }
        Target::Process(any_thread) => {
            let pid = process_tree::process_of(*any_thread).ok_or_else(|| {
                let message =
                    format!("there is no process {any_thread}. Find its id with `ps` or `pgrep`.");
                RecordError::Trace(message)
            })?;
            info.command = process_tree::command_line(pid);
            let directory = std::fs::read_link(format!("/proc/{pid}/cwd"));
            signals::catch();
            begin(pid)?;
            (pid, directory)
        }
    };
    info.directory = directory.ok().map(|path| path.to_string_lossy().into());
    let mut ticks = 0u32;
    let mut tick = || {
        companion.tick();
        ticks += 1;
        if ticks.is_multiple_of(TICKS_PER_REPORT) {
            let threads = process_tree::threads(pid).len();
            progress(&Progress { elapsed: start.elapsed(), threads, ..Progress::default() });
        }
    };
    let end = options.duration.map(|time| time.saturating_add(options.delay.unwrap_or_default()));
    let left = || end.map_or(TICK, |end| end.saturating_sub(start.elapsed()).min(TICK));
    let wall = if let Target::Command(_) = options.target {
        watch_over(pid);
        let mut has_ended = false;
        while !has_ended && !left().is_zero() {
            tick();
            has_ended = launch::ends_within(pid, left());
        }
        let wall = start.elapsed();
        monitor.catch_up();
        if let Some((status, usage)) = has_ended.then(reap_command).flatten() {
            info.exit_code = Some(status);
            monitor.expect_faults((usage.ru_minflt + usage.ru_majflt) as u64);
        }
        wall
    } else {
        while !signals::received() && !left().is_zero() && process_tree::is_alive(pid) {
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

fn reap_command() -> Option<(i32, libc::rusage)> {
    let pid = signals::program()?;
    while !launch::ends_within(pid, TICK) {}
    // Its id may be another's once it is reaped.
    signals::forward_to(None);
    launch::reap(pid)
}

pub fn wait_for_command(announce: impl FnOnce()) -> Option<i32> {
    signals::program().inspect(|_| announce())?;
    reap_command().map(|(status, _)| status)
}
