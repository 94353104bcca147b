//! Recording on x86-64 Linux.

mod data;
mod doctor;
mod function_names;
mod rows;
mod sanitizers;
mod watcher;

pub use doctor::doctor;

use super::hardware::BesideTracer;
use crate::monitor::{Code, Monitor};
use crate::{Clock, Mode, Progress, RecordError, RecordOptions, Recording, Target};
use memlens_rows::{Basis, RunInfo, Sink, Stat};
use memlens_symbols::SourceMap;
use memlens_tracer as tracer;
use std::time::Duration;
use watcher::Watcher;

pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    let mode = match (&options.target, options.mode) {
        (Target::Process(_), Mode::Default) => Mode::Light,
        (_, mode) => mode,
    };
    function_names::check(&options.target, &options.functions)?;
    let monitor = Monitor::prepare(options, true)?;
    let hardware = BesideTracer::new(options);
    let follower = data::Follower::new(&options.allocators);
    let watcher =
        Watcher::new(&options.functions, &monitor, &hardware, mode != Mode::Light, &follower, sink);
    let mut last = Progress::default();
    let mut report = |tracer::Progress { elapsed, threads, bursts }| {
        last = Progress { elapsed, threads, bursts, finishing: false };
        progress(&last);
    };
    let redirections = monitor.redirections();
    let tracer_options = tracer::Options { redirections, ..tracer_options(options, mode) };
    let mut trace = tracer::trace(&tracer_options, &watcher, &mut report)?;
    trace.running_command.into_iter().for_each(super::native::watch_over);
    monitor.stop();
    progress(&Progress { elapsed: trace.wall, finishing: true, ..last });

    let seen = watcher.finish()?;
    let mut warnings = std::mem::take(&mut trace.warnings);
    for name in &seen.missing_functions {
        warnings.push(format!(
            "no function named `{name}` ran. If it was inlined, build with debug info (-g)."
        ));
    }
    warnings.extend(follower.warnings(mode));
    if !trace.has_counts {
        warnings.push(
            "loads, stores and cost are unknown, because too much of the code was new to each visit of --light. Record a longer run, or launch it without --light."
                .into(),
        );
    }
    trace.stats.extend([(Stat::FunctionsNotFound, seen.missing_functions.len() as u64)]);
    let info = RunInfo {
        source: "trace".into(),
        mode: Some(mode.as_str().into()),
        command: trace.command.clone(),
        directory: options.target.directory(),
        started_unix_ns: memlens_os::clock::unix_ns(trace.started),
        wall_ns: Some(trace.wall.as_nanos() as u64),
        exit_code: trace.exit_code,
        ..RunInfo::default()
    };
    warnings.extend(hardware.finish(&trace, &seen.modules, sink)?);
    let basis = if mode == Mode::Light { Basis::Sampled } else { Basis::Exact };
    let mut sources = SourceMap::default();
    let code = Code::new(&seen.modules, &mut sources);
    warnings.extend(monitor.finish(&info, code, false, sink)?);
    rows::emit(&trace, &seen.modules, sources, basis, sink)?;
    Ok(Recording { info, warnings })
}

fn tracer_options(options: &RecordOptions, mode: Mode) -> tracer::Options {
    let target = match &options.target {
        Target::Command(command) => tracer::Target::Command(command.clone()),
        Target::Process(pid) => tracer::Target::Process(*pid),
    };
    let mode = match mode {
        Mode::Default => tracer::Mode::Counting,
        Mode::Exact => tracer::Mode::Exact,
        Mode::Light => tracer::Mode::Light,
    };
    let defaults = tracer::Options::new(target, mode);
    tracer::Options {
        period: match options.clock {
            Clock::Loads => tracer::Period::Loads(options.period),
            Clock::Time => tracer::Period::Time(options.period.map(Duration::from_micros)),
        },
        burst: options
            .burst
            .map_or(defaults.burst, |burst| burst.clamp(1, RecordOptions::MAX_BURST)),
        delay: options.delay.unwrap_or_default(),
        duration: options.duration,
        before_exec: memlens_os::inherited::restore,
        ..defaults
    }
}
