//! Why a recording fails.

use crate::adb::AdbError;
use crate::conditions::ConditionError;
use memlens_rows::SinkError;
use std::io;

/// Names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    #[error(
        "the tracer does not run on this system. Record on x86-64 Linux, and read the store here."
    )]
    NoTracer,
    #[error(
        "--function: neither {program} nor its libraries have a function named `{name}`. `memlens report --by function` prints the names. An inlined one needs debug info (-g)."
    )]
    NoFunction { name: String, program: String },
    #[error("hardware sampling needs Linux. Record there, and read the store here.")]
    SamplingNeedsLinux,
    #[error("{0}. {1}")]
    NoSampling(SamplerError, &'static str),
    #[error(transparent)]
    Sampler(#[from] SamplerError),
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[error(transparent)]
    Tracer(#[from] memlens_tracer::Error),
    #[cfg(target_os = "linux")]
    #[error(transparent)]
    Launch(#[from] memlens_os::launch::LaunchError),
    #[error(transparent)]
    Condition(#[from] ConditionError),
    #[error(transparent)]
    Device(#[from] AdbError),
    #[error("cannot relay the program's output: {0}. Record without --markers and --marker.")]
    Relay(io::Error),
    #[error(
        "cannot start the thread that takes the kernel's events: {0}. Raise the limits that `ulimit -u` and `ulimit -n` show."
    )]
    MonitorThread(io::Error),
    #[error("cannot start a thread to read the sensors: {0}")]
    SensorThread(io::Error),
    #[error("{0}")]
    Sink(SinkError),
}

impl From<SinkError> for RecordError {
    fn from(error: SinkError) -> Self {
        Self::Sink(error)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SamplerError {
    #[error(
        "the kernel offers no Intel PEBS, AMD IBS or Arm SPE here, as is usual in a virtual machine"
    )]
    Absent,
    #[error("{technique} is there, but perf_event_open fails: {cause}")]
    Refused { technique: &'static str, cause: io::Error },
    #[error("cannot keep the samples in {folder}: {0}", folder = std::env::temp_dir().display())]
    Spool(io::Error),
    #[error("cannot start a thread to collect the samples: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Decode(#[from] memlens_import::ImportError),
}
