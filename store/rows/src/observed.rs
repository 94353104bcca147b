//! What a processor or another tool observed at a site, as opposed to what memlens models.

use super::{AccessKind, ContextId, SiteId, Text};

/// What served an access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    L1,
    /// The line was on its way to L1 already.
    FillBuffer,
    L2,
    /// Also another core's cache on the same node.
    L3,
    /// An L4 or memory-side cache.
    L4,
    Dram,
    RemoteCache,
    RemoteDram,
    /// Persistent or CXL memory.
    FarMemory,
    /// A device, or memory that is mapped without caching.
    Uncached,
    /// The processor says only which cache did not have the line.
    L1Miss,
    L2Miss,
    L3Miss,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::L1 => "L1",
            Self::FillBuffer => "LFB",
            Self::L2 => "L2",
            Self::L3 => "L3",
            Self::L4 => "L4",
            Self::Dram => "DRAM",
            Self::RemoteCache => "remote cache",
            Self::RemoteDram => "remote DRAM",
            Self::FarMemory => "far memory",
            Self::Uncached => "uncached",
            Self::L1Miss => "L1 miss",
            Self::L2Miss => "L2 miss",
            Self::L3Miss => "L3 miss",
        }
    }
}

/// One access that the processor picked. Unlike those of a burst, it has no known neighbours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HardwareSample {
    pub site: SiteId,
    pub pid: Option<u32>,
    pub thread: Option<u32>,
    pub cpu: Option<u32>,
    pub time_ns: Option<i64>,
    /// How many accesses it stands for.
    pub weight: u64,
    pub access: SampledAccess,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SampledAccess {
    pub kind: AccessKind,
    pub addr: Option<u64>,
    pub size: Option<u32>,
    pub latency_cycles: Option<u32>,
    pub level: Option<Level>,
    /// Whether it needed a page walk.
    pub tlb_miss: Option<bool>,
    pub is_locked: Option<bool>,
}

impl SampledAccess {
    /// An access of which nothing else is known.
    pub const fn of(kind: AccessKind) -> Self {
        Self {
            kind,
            addr: None,
            size: None,
            latency_cycles: None,
            level: None,
            tlb_miss: None,
            is_locked: None,
        }
    }
}

/// The measures that another tool gives for a site.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub site: SiteId,
    pub l1_misses: Option<u64>,
    pub llc_misses: Option<u64>,
    pub time_ns: Option<u64>,
    pub time_samples: u64,
}

/// Another tool's count of one event at a site, under that tool's name for it. The event that comes
/// first in a run is the one that reports show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventCount {
    pub site: SiteId,
    pub name: Text,
    /// Negative where the event is a change, such as of the memory in use.
    pub value: i64,
}

/// What a site's samples in one calling context stand for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ContextShare {
    pub context: ContextId,
    pub site: SiteId,
    pub loads: u64,
    pub stores: u64,
    pub time_ns: u64,
    pub samples: u64,
}

/// What a heap profiler says of the blocks of one allocation site.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct HeapUsage {
    /// Live when the whole heap was largest, and when the program ended.
    pub peak_bytes: Option<u64>,
    pub end_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
}

/// The [metric](super::Metric) that turns the latencies of hardware samples into time.
pub const CLOCK_METRIC: &str = "cpu_ghz";
