//! What a caller asks of a recording, and what it gets back.

use crate::allocator_name::AllocatorName;
use crate::timeline::markers::Marker;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A program and its arguments.
    Command(Vec<OsString>),
    /// A running process. It is recorded in [`Mode::Light`] unless the mode is [`Mode::Exact`].
    Process(u32),
}

impl Default for Target {
    fn default() -> Self {
        Self::Command(Vec::new())
    }
}

#[cfg(target_os = "linux")]
impl Target {
    pub(crate) fn is_launched(&self) -> bool {
        matches!(self, Self::Command(_))
    }

    /// The processes to watch, given the id of the command or of the running process.
    pub(crate) fn processes(&self, root: u32) -> Vec<u32> {
        if self.is_launched() { vec![root] } else { memlens_os::procfs::family(root) }
    }

    /// Its working directory.
    pub(crate) fn directory(&self) -> Option<String> {
        let path = match self {
            Self::Command(_) => std::env::current_dir(),
            Self::Process(pid) => memlens_os::procfs::path(*pid, "cwd").read_link(),
        };
        Some(path.ok()?.to_string_lossy().into())
    }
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

/// Where memory accesses come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    /// The best that this machine has.
    #[default]
    Auto,
    Trace,
    /// The processor's own samples.
    Perf,
    /// Nowhere: the program runs natively.
    None,
}

/// How the machine's state is sampled. The defaults depend on the machine.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SystemOptions {
    pub interval: Option<Duration>,
    /// How long the idle machine is watched before the run.
    pub baseline: Option<Duration>,
}

/// What marks phases and operators, beyond Flash-SLiM's probes and llm_rs2's markers.
#[derive(Debug, Clone, Default)]
pub struct PhaseOptions {
    /// Each is `PROVIDER` or `PROVIDER:START,END`.
    pub providers: Vec<String>,
    pub markers: Vec<Marker>,
    /// No marker is looked for.
    pub ignores_output: bool,
    /// The output may go through the recorder, as it does if there are `markers`.
    pub relays_output: bool,
    pub phase_functions: Vec<String>,
    pub op_functions: Vec<String>,
}

impl PhaseOptions {
    pub(crate) fn asks_for_markers(&self) -> bool {
        self.relays_output || !self.markers.is_empty()
    }
}

/// What the distance between bursts is measured in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Loads,
    Time,
}

#[derive(Debug, Clone, Default)]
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
    /// Allocators of the program's own, whose blocks are objects.
    pub allocators: Vec<AllocatorName>,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
    pub source: Source,
    /// Record faults, waits, system calls and transfers.
    pub io: bool,
    pub system: Option<SystemOptions>,
    pub phases: PhaseOptions,
    /// Files to drop from the page cache first.
    pub cold: Vec<PathBuf>,
    /// A limit in bytes for a command.
    pub memory: Option<u64>,
}

impl RecordOptions {
    pub const MAX_BURST: u32 = 1 << 20;

    pub fn new(target: Target) -> Self {
        Self { target, ..Self::default() }
    }

    /// The time that is recorded, counted from the start.
    #[cfg(target_os = "linux")]
    pub(crate) fn window(&self) -> std::ops::Range<Duration> {
        let opens = self.delay.unwrap_or_default();
        opens..opens.saturating_add(self.duration.unwrap_or(Duration::MAX))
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
    pub info: memlens_rows::RunInfo,
    /// Sentences for the user on what could not be recorded, and why.
    pub warnings: Vec<String>,
}
