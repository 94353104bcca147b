//! What the tracer is asked, and what it reports.

use crate::{Callers, CodePlace, Data, Hit, Hook, Owner, Placed, TimeSample, Unwinder};
use memlens_rows::{Burst, FileOffset, HugePages, ModuleId, Stat, StreamPiece, Thread};
use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    Command(Vec<OsString>),
    Process(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Exact counts, with bursts and windows of addresses.
    Counting,
    /// Every address goes to [`Observer::stream`].
    Exact,
    /// Native code with short visits to the cache.
    Light,
}

/// The distance between bursts. `None` starts small and grows with the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Period {
    Loads(Option<u64>),
    Time(Option<Duration>),
}

#[derive(Debug, Clone)]
pub struct Options {
    pub target: Target,
    pub mode: Mode,
    pub period: Period,
    /// Accesses in a burst.
    pub burst: u32,
    pub delay: Duration,
    pub duration: Option<Duration>,
    /// Descriptors that a launched program gets, and the numbers that it knows them by.
    pub redirections: Vec<(RawFd, RawFd)>,
    /// Runs in a launched program's process just before it is executed. It must be async-signal-safe.
    pub before_exec: fn(),
}

impl Options {
    pub fn new(target: Target, mode: Mode) -> Self {
        let period = Period::Loads(None);
        let (delay, redirections) = (Duration::ZERO, Vec::new());
        Self {
            target,
            mode,
            period,
            burst: 1024,
            delay,
            duration: None,
            redirections,
            before_exec: || (),
        }
    }
}

/// Code that the program has begun to run.
#[derive(Debug)]
pub struct Module {
    pub id: ModuleId,
    /// As the process sees it, or a name in brackets.
    pub path: String,
    /// Where the process's root is, if it is not the recorder's. Valid while the [`Trace`] lives.
    pub root: Option<PathBuf>,
    pub contents: Contents,
}

#[derive(Debug)]
pub enum Contents {
    File(File),
    Bytes(Vec<u8>),
    /// Offsets are run-time addresses, which the file may name once the process has ended.
    Generated {
        perf_map: PathBuf,
        /// Who the process creates files as.
        user: Option<u32>,
    },
}

/// An address space that no thread will run in again.
pub struct ClosingCache<'a> {
    /// The processes that shared it.
    pub pids: &'a [u32],
    /// The tracer's code and data there.
    pub range: Range<u64>,
    /// The address of the instruction that a position in the cache stands for.
    pub program_address: &'a dyn Fn(u64) -> Option<u64>,
}

/// Called from several threads while the program runs.
pub trait Observer: Sync {
    /// The process is about to execute the command, or has been attached to. Times count from `start`.
    fn started(&self, _pid: u32, _start: Instant) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(())
    }

    fn cache_closing(&self, _cache: &ClosingCache<'_>) {}

    /// Tells apart the contents that a file has had, each of which is a module of its own. Asked
    /// whenever code in a new mapping of it is about to run.
    fn version(&self, _file: &File) -> u64 {
        0
    }

    /// Returns the offsets at which to record, or `None` for all.
    fn module(&self, _module: Module) -> Option<Vec<Range<FileOffset>>> {
        None
    }

    /// Asked once for each module, just before [`Self::module`].
    fn hooks(&self, _module: &Module) -> Vec<Hook> {
        Vec::new()
    }

    fn placed(&self, _placed: &Placed<'_>) {}

    /// A thread has reached a hook, and waits until this returns.
    fn hit(&self, _hit: &Hit<'_>) {}

    /// Without one, bursts have no attribution and allocators are not followed.
    fn unwinder(&self) -> Option<&dyn Unwinder> {
        None
    }

    /// A reason why this executable must run natively.
    fn objection(&self, _executable: &File) -> Option<String> {
        None
    }

    /// Gets every access in [`Mode::Exact`], and windows of them in [`Mode::Counting`].
    fn stream(&self, _piece: StreamPiece<'_>) {}
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub elapsed: Duration,
    pub threads: usize,
    pub bursts: u64,
}

/// An instruction that was translated; some never ran.
#[derive(Debug, Clone, Default)]
pub struct Instruction {
    pub place: CodePlace,
    pub(crate) encoding: [u8; 15],
    pub(crate) length: u8,
    /// Has a memory operand, even if only to prefetch it.
    pub is_site: bool,
    pub executions: u64,
    pub loads: u64,
    pub stores: u64,
    /// The program's own CPU time.
    pub time_ns: f64,
    pub time_samples: u32,
    /// Estimated from samples.
    pub page_faults: u32,
    /// How many instructions of ours ran after it, in all.
    pub added: f32,
}

impl Instruction {
    pub fn bytes(&self) -> &[u8] {
        &self.encoding[..self.length.into()]
    }
}

#[derive(Debug)]
pub struct Trace {
    pub command: Vec<String>,
    pub started: SystemTime,
    pub wall: Duration,
    /// 128 + the signal if one ended the program; `None` if it still runs.
    pub exit_code: Option<i32>,
    /// A launched program that has outlasted the duration. It is this process's child.
    pub running_command: Option<u32>,
    /// False if the visits of [`Mode::Light`] saw too little. Only the times hold then, and some
    /// instructions have no bytes.
    pub has_counts: bool,
    pub instructions: Vec<Instruction>,
    /// Their sites are indices into `instructions`.
    pub bursts: Vec<Burst>,
    /// For each burst, the owner and the callers of each access. Empty without an [`Unwinder`].
    pub attributions: Vec<Vec<(Owner, Callers)>>,
    /// They say when and for whom the time was spent. The instructions have its amount.
    pub time_samples: Vec<TimeSample>,
    /// Whether the instructions know their page faults.
    pub has_fault_samples: bool,
    /// The sum of the processes' peaks, without shared memory. `None` unless all were seen to exit.
    pub resident_bytes: Option<u64>,
    pub data: Data,
    pub threads: Vec<Thread>,
    pub huge_pages: Vec<HugePages>,
    /// Counts of whatever was lost, skipped or guessed.
    pub stats: BTreeMap<Stat, u64>,
    pub warnings: Vec<String>,
    pub(crate) _roots: Vec<File>,
}
