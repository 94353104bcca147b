//! What a caller asks of a recording, and what it gets back.

use std::ffi::OsString;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A program and its arguments.
    Command(Vec<OsString>),
    /// A running process. It is recorded in [`Mode::Light`] unless the mode is [`Mode::Exact`].
    Process(u32),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// Exact counts and sampled addresses.
    #[default]
    Default,
    /// Every address goes to the sink.
    Exact,
    /// Native code with short detours; counts are estimates.
    Light,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Exact => "exact",
            Self::Light => "light",
        }
    }
}

/// What the distance between bursts is measured in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Loads,
    Time,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordOptions {
    pub target: Target,
    pub mode: Mode,
    /// Loads, or microseconds under [`Clock::Time`], between bursts. By default it grows with the run.
    pub period: Option<u64>,
    /// Accesses in a burst.
    pub burst: Option<u32>,
    pub clock: Clock,
    /// Record only the functions with these names, if any are given.
    pub functions: Vec<String>,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
}

impl RecordOptions {
    pub const MAX_BURST: u32 = 1 << 20;

    pub fn new(target: Target) -> Self {
        Self {
            target,
            mode: Mode::default(),
            period: None,
            burst: None,
            clock: Clock::default(),
            functions: Vec::new(),
            delay: None,
            duration: None,
        }
    }
}

/// Reported a few times a second.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    pub elapsed: Duration,
    pub threads: usize,
    pub bursts: u64,
    /// The program has ended, and its rows are being written.
    pub finishing: bool,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recording {
    /// All but the name and the machine, which the caller knows. `exit_code` is `None` for an
    /// attached process that is still running.
    pub info: memlens_store::rows::RunInfo,
    /// Sentences for the user on what could not be recorded, and why.
    pub warnings: Vec<String>,
}

/// Names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    #[error("{0}")]
    Trace(String),
    #[error("{0}")]
    Sink(memlens_store::SinkError),
}

/// One thing that `memlens doctor` looks at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub name: &'static str,
    pub available: bool,
    /// What this gives, or what is lost without it.
    pub detail: String,
    /// How to enable it.
    pub remedy: Option<String>,
}
