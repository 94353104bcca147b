//! `memlens record`

use super::record_tracy::Server;
use crate::arguments;
use crate::render::tell;
use crate::status_line::StatusLine;
use anyhow::{Result, anyhow};
use clap::value_parser;
use memlens_collector::{Clock, Mode, Progress, RecordOptions, Source, Target};
use memlens_import::model::ModelWatcher;
use memlens_model::Analysis;
use memlens_report::wording::{self, WithFindingTexts, duration};
use memlens_store::{Run, RunWriter, Store};
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

/// A shorter run ends before anyone could read its progress.
const QUIET_START: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
#[command(
    group = clap::ArgGroup::new("target").required(true),
    after_help = "Examples:
  memlens record -- ./app --input big.dat
  memlens record --source none --io --system --cold model.gguf -- ./app model.gguf
  memlens record --adb --push generate --cmd './generate -n 128'",
    override_usage = "memlens record [OPTIONS] -- COMMAND...\n       memlens record [OPTIONS] --pid PID\n       memlens record [OPTIONS] --adb [--push PATH]... --cmd COMMAND"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(group = "target", trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Attach to a running process, as with --light, until Ctrl-C or --duration
    #[arg(long, group = "target", value_parser = value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    pid: Option<u32>,
    /// A name for the run, to use in place of its id
    #[arg(long, value_parser = arguments::run_name)]
    name: Option<String>,
    /// Simulate every access: exact footprints and misses, but much slower
    #[arg(long, conflicts_with = "light")]
    exact: bool,
    /// Run native code between bursts: least overhead, but counts are estimates
    #[arg(long)]
    light: bool,
    /// Loads between bursts, or microseconds with `--clock time` [default: grows with the run]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=i64::MAX as u64))]
    period: Option<u64>,
    /// Consecutive accesses in a burst
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(RecordOptions::MAX_BURST)))]
    burst: Option<u32>,
    /// What the period is measured in
    #[arg(long, value_enum, default_value_t)]
    clock: ClockName,
    /// Record only this function; repeat it for several
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Take what this function returns for heap blocks, as for an arena; repeatable. NAME:2 says
    /// that the size is the second argument, NAME:2*3 a product, NAME:64B fixed [default: the first
    /// argument that is no address]
    #[arg(long = "allocator", value_name = "NAME")]
    allocators: Vec<memlens_collector::AllocatorName>,
    /// Begin recording after this long
    #[arg(long, value_name = "SECONDS", value_parser = arguments::duration)]
    delay: Option<Duration>,
    /// Stop recording after this long
    #[arg(long, value_name = "SECONDS", value_parser = arguments::positive_duration)]
    duration: Option<Duration>,
    /// Also capture the program's Tracy zones, and give each its loads, footprint and cost
    #[arg(long, conflicts_with = "pid")]
    tracy: bool,
    /// Where memory accesses come from
    #[arg(long, value_enum, default_value_t)]
    source: SourceName,
    #[command(flatten)]
    system: super::record_system::Args,
    #[command(flatten)]
    device: super::record_device::Args,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum SourceName {
    /// The best that this machine has
    #[default]
    Auto,
    /// The tracer
    Trace,
    /// The processor's own samples
    Perf,
    /// Nowhere: the program runs natively, for --io, --system and phases
    None,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum ClockName {
    #[default]
    Loads,
    Time,
}

pub fn run(args: Args, store: &Store) -> Result<ExitCode> {
    let traces = args.exact || args.light || args.period.or(args.burst.map(u64::from)).is_some();
    if args.source == SourceName::None && (traces || !args.functions.is_empty()) {
        arguments::refuse(
            "--source none records no accesses, so it takes no --exact, --light, \
                       --period, --burst or --function. For a phase, use --phase-function",
        );
    }
    let needs_tracer =
        args.exact || args.light || args.burst.is_some() || !args.functions.is_empty();
    if args.source == SourceName::Perf && needs_tracer {
        arguments::refuse(
            "--source perf runs no tracer, so it takes no --exact, --light, --burst or --function",
        );
    }
    let mut options =
        RecordOptions::new(args.pid.map_or(Target::Command(args.command), Target::Process));
    options.mode = match (args.exact, args.light) {
        (true, _) => Mode::Exact,
        (_, true) => Mode::Light,
        _ => Mode::Default,
    };
    options.clock = match args.clock {
        ClockName::Loads => Clock::Loads,
        ClockName::Time => Clock::Time,
    };
    options.period = args.period;
    options.burst = args.burst;
    options.functions = args.functions;
    options.allocators = args.allocators;
    options.delay = args.delay;
    options.duration = args.duration;
    options.source = match args.source {
        SourceName::Auto => Source::Auto,
        SourceName::Trace => Source::Trace,
        SourceName::Perf => Source::Perf,
        SourceName::None => Source::None,
    };
    args.system.apply(&mut options, args.device.adb);
    if args.device.adb {
        return super::record_device::run(args.device, options, args.name, store);
    }

    let tracy = args.tracy.then(Server::start).transpose()?;
    let _standby = tracy.as_ref().and_then(Server::standby);
    let run = record(&options, args.name, tracy, store)?;
    let elsewhere = *store != Store::discover(None, ".".as_ref());
    let flag =
        if elsewhere { format!(" --store {}", store.path().display()) } else { String::new() };
    tell(&format!("run {}: {}", run.id, wording::totals_text(&run.totals)));
    let shows = if run.totals == Default::default() {
        "shows its phases and readings"
    } else {
        "ranks its lines"
    };
    tell(&format!("`memlens report{flag}` {shows}"));
    let waiting = || {
        tell("the run is saved; the program goes on unrecorded");
        // A Tracy client that starts later would wait for ever to be read.
        _ = args.tracy.then(Server::start);
    };
    let status = run.info.exit_code.or_else(|| memlens_collector::wait_for_command(waiting));
    Ok(ExitCode::from(status.map_or(0, |code| code as u8)))
}

pub fn record(
    options: &RecordOptions,
    name: Option<String>,
    tracy: Option<Server>,
    store: &Store,
) -> Result<Run> {
    if options.source != memlens_collector::Source::None {
        crate::first_use::calibrate();
    }
    let machine = memlens_collector::machine::current();
    let mut sinks = (RunWriter::create(store)?, Analysis::new(machine));
    let mut status = StatusLine::new();
    let mut recording =
        memlens_collector::record(options, &mut ModelWatcher::new(&mut sinks), &mut |progress| {
            if progress.elapsed >= QUIET_START {
                status.show(&progress_text(progress));
            }
        })?;

    let (mut writer, mut analysis) = sinks;
    let description = serde_json::to_value(analysis.machine())?;
    if let Some(server) = tracy {
        recording.warnings.extend(server.finish(&recording.info, &mut writer, &mut analysis)?);
    }
    analysis.finish(&mut WithFindingTexts(&mut writer)).map_err(|cause| anyhow!("{cause}"))?;
    let mut info = recording.info;
    (info.name, info.machine) = (name, description);
    info.is_recording = true;
    info.record_arguments = super::record_arguments::to_repeat(&options.target);
    let run = writer.finish_and_leak(info)?;
    drop(status);
    recording.warnings.iter().for_each(|warning| tell(warning));
    Ok(run)
}

fn progress_text(progress: &Progress) -> String {
    if progress.finishing {
        return "memlens: resolving lines and saving the run".into();
    }
    let tenths = progress.elapsed.as_millis() as u64 / 100;
    format!(
        "memlens: recording for {} · {} · {} · Ctrl-C stops and saves",
        duration(tenths * 100_000_000),
        wording::counted(progress.threads as u64, "thread"),
        wording::counted(progress.bursts, "burst")
    )
}
