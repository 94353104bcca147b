//! Samples memory accesses with the processor's own means: Intel PEBS, AMD IBS or Arm SPE.

#[cfg(target_arch = "x86_64")]
mod beside_tracer;
mod events;
mod sampler;
mod spool;
mod units;

#[cfg(target_arch = "x86_64")]
pub use beside_tracer::BesideTracer;

use super::native;
use crate::monitor::{Code, Monitor};
use crate::{Check, Progress, RecordError, RecordOptions, Recording, SamplerError};
use events::OpenEvents;
use memlens_import::{Options, Rows};
use memlens_os::lock;
use memlens_rows::{AnalysisInput, Basis, Batch, Sink, SinkError};
use sampler::Sampler;
use std::io;
use std::sync::Mutex;
use units::{SamplingUnits, Technique};

fn remedy(units: &SamplingUnits, cause: &io::Error) -> &'static str {
    match (cause.raw_os_error(), units.technique) {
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
    }
}

fn probe() -> Result<SamplingUnits, (SamplerError, &'static str)> {
    let not_needed = "The tracer needs none. For measured latencies, record on bare metal.";
    let units = SamplingUnits::of_this_machine(None).ok_or((SamplerError::Absent, not_needed))?;
    // Thread 0 is this one.
    let Err(cause) = OpenEvents::open(&units.choices, &[0], false, false) else { return Ok(units) };
    let remedy = remedy(&units, &cause);
    Err((SamplerError::Refused { technique: units.technique.name(), cause }, remedy))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn is_available() -> bool {
    probe().is_ok()
}

pub fn check() -> Check {
    let probed = probe();
    let technique = probed.as_ref().map_or("", |units| units.technique.name());
    let gives = format!(
        "{technique} measures latencies and levels, for `record` and `record --source perf`"
    );
    let missing = |(cause, remedy)| (format!("levels are modelled, because {cause}"), remedy);
    Check::new("memory sampling", &gives, probed.err().map(missing))
}

/// Records with `--source perf`: the program runs natively.
pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    let remedy_for_none = "Record with `--source trace`, which needs none.";
    let absent = RecordError::NoSampling(SamplerError::Absent, remedy_for_none);
    let units = SamplingUnits::of_this_machine(options.period).ok_or(absent)?;
    let (monitor, mut sampler) = (Monitor::prepare(options, false)?, None);
    let explain = |error| match &error {
        SamplerError::Refused { cause, .. } => {
            let remedy = remedy(&units, cause);
            RecordError::NoSampling(error, remedy)
        }
        _ => error.into(),
    };
    let begin = |pid, start| {
        sampler = Some(Sampler::begin(&units, options, pid, start, false).map_err(explain)?);
        Ok(())
    };
    let mut info = native::run(options, &monitor, begin, progress)?;
    (info.source, info.mode) = ("perf".into(), Some(units.technique.name().into()));

    let (sink, no_options) = (Mutex::new(sink), Options::default());
    let [mut all, mut for_monitor] = [(); 2].map(|()| Shared { sink: &sink, takes_stored: true });
    let mut unstored = Shared { sink: &sink, takes_stored: false };
    let mut rows = Rows::new(&no_options, &mut all, &mut unstored);
    let emit = || {
        let mut profile = sampler.ok_or("the sampler never started")?.decode(&mut rows)?;
        profile.code.binaries.recorded = monitor.take_modules();
        let mut watched = Ok(Vec::new());
        profile.finish_with(Basis::Hardware, &mut rows, |modules, sources| {
            watched = monitor.finish(&info, Code::new(modules, sources), false, &mut for_monitor);
        })?;
        Ok::<_, SinkError>([rows.finish()?.warnings, watched?].concat())
    };
    let warnings = emit()?;
    Ok(Recording { info, warnings })
}

/// An importer has one sink to store rows and another to analyze them, and a recording one for both.
struct Shared<'a, 'sink> {
    sink: &'a Mutex<&'sink mut dyn Sink>,
    takes_stored: bool,
}

impl Sink for Shared<'_, '_> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if self.takes_stored { lock(self.sink).accept(batch) } else { Ok(()) }
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        lock(self.sink).analyze(input)
    }
}
