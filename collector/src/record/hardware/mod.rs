//! Samples memory accesses with the processor's own means: Intel PEBS, AMD IBS or Arm SPE.

#[cfg(target_arch = "x86_64")]
mod beside_tracer;
mod events;
mod ring;
mod sampler;
mod spool;
mod units;

#[cfg(target_arch = "x86_64")]
pub use beside_tracer::BesideTracer;

use super::native::{self, Companion};
use super::{Check, Progress, RecordError, RecordOptions, Recording};
use crate::monitor::{Code, Monitor};
use events::Events;
use memlens_import::{Options, Rows};
use memlens_rows::Basis;
use memlens_rows::{Batch, Sink, SinkError};
use sampler::{Sampler, SamplerError};
use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;
use units::{Technique, Units};

const ABSENT: &str =
    "the kernel offers no Intel PEBS, AMD IBS or Arm SPE here, as is usual in a virtual machine";

fn refusal(units: &Units, cause: &io::Error) -> (String, &'static str) {
    let remedy = match (cause.raw_os_error(), units.technique) {
        (Some(libc::EACCES | libc::EPERM), Technique::Ibs) => {
            "It samples the kernel too, so run `sudo sysctl kernel.perf_event_paranoid=1`, or record as root."
        }
        (Some(libc::EACCES | libc::EPERM), _) => {
            "Run `sudo sysctl kernel.perf_event_paranoid=2`. In a container, start it with `--cap-add PERFMON`."
        }
        (Some(libc::EMFILE), _) => "Raise the limit on open files, which `ulimit -Hn` shows.",
        (Some(libc::EINVAL), Technique::Ibs) => "Sampling one process needs Linux 6.2.",
        _ => {
            "Check that `perf mem record true` works, and that no other profiler holds the counters."
        }
    };
    (format!("{} is there, but perf_event_open fails: {cause}", units.technique.name()), remedy)
}

fn probe() -> Result<Units, (String, &'static str)> {
    let units = Units::of_this_machine(None).ok_or((
        ABSENT.into(),
        "The tracer needs none. For measured latencies, record on bare metal.",
    ))?;
    // Thread 0 is this one.
    Events::open(&units.choices, &[0], false, false).map_err(|cause| refusal(&units, &cause))?;
    Ok(units)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn is_available() -> bool {
    probe().is_ok()
}

pub fn check() -> Check {
    let (detail, remedy) = match probe() {
        Ok(units) => (
            format!(
                "{} measures latencies and levels, for `record` and `record --source perf`",
                units.technique.name()
            ),
            None,
        ),
        Err((detail, remedy)) => {
            (format!("levels are modelled, because {detail}"), Some(remedy.into()))
        }
    };
    Check { name: "memory sampling", available: remedy.is_none(), detail, remedy }
}

struct Alone<'a> {
    units: Units,
    options: &'a RecordOptions,
    sampler: Option<Sampler>,
}

impl Companion for Alone<'_> {
    fn begin(&mut self, pid: u32, start: Instant) -> Result<(), RecordError> {
        let sampler =
            Sampler::begin(&self.units, self.options, pid, start, false).map_err(|error| {
                let SamplerError::Refused(cause) = &error else {
                    return RecordError::Trace(error.to_string());
                };
                let (cause, remedy) = refusal(&self.units, cause);
                RecordError::Trace(format!("{cause}. {remedy}"))
            })?;
        self.sampler = Some(sampler);
        Ok(())
    }
}

/// Records with `--source perf`: the program runs natively.
pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    let absent =
        || RecordError::Trace(format!("{ABSENT}. Record with `--source trace`, which needs none."));
    let units = Units::of_this_machine(options.period).ok_or_else(absent)?;
    let monitor = Monitor::prepare(options, false)?;
    let mut alone = Alone { units, options, sampler: None };
    let mut info = native::run(options, &monitor, &mut alone, progress)?;
    (info.source, info.mode) = ("perf".into(), Some(alone.units.technique.name().into()));

    let (sink, no_options) = (Mutex::new(sink), Options::default());
    let [mut all, mut for_monitor] = [(); 2].map(|()| Shared { sink: &sink, takes_stored: true });
    let mut unstored = Shared { sink: &sink, takes_stored: false };
    let mut rows = Rows::new(&no_options, &mut all, &mut unstored);
    let emit = || {
        let mut profile = alone.sampler.ok_or("the sampler never started")?.decode(&mut rows)?;
        profile.code.binaries.recorded = monitor.take_modules();
        let mut watched = Ok(Vec::new());
        profile.finish_with(Basis::Hardware, &mut rows, |modules, sources| {
            watched = monitor.finish(&info, Code::new(modules, sources), false, &mut for_monitor);
        })?;
        Ok::<_, SinkError>([rows.finish()?.warnings, watched?].concat())
    };
    let warnings = emit().map_err(RecordError::Sink)?;
    Ok(Recording { info, warnings })
}

/// An importer has one sink to store rows and another to analyze them, and a recording one for both.
struct Shared<'a, 'sink> {
    sink: &'a Mutex<&'sink mut dyn Sink>,
    takes_stored: bool,
}

impl Sink for Shared<'_, '_> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if !self.takes_stored && !matches!(batch, Batch::Tallies(_) | Batch::CallTree { .. }) {
            return Ok(());
        }
        self.sink.lock().unwrap_or_else(PoisonError::into_inner).accept(batch)
    }
}
