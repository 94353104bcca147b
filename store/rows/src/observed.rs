//! What a processor or another tool observed at a site, as opposed to what memlens models.

use super::{AccessKind, ContextId, RuntimeAddress, SiteId, Text};
use crate::row;
use crate::table::{Datum, WrongType, named_enum, scalars};

named_enum! {
    /// What served an access. It is stored as its place in this list, which may only grow.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub enum Level {
        L1 = "L1",
        /// The line was on its way to L1 already.
        FillBuffer = "LFB",
        L2 = "L2",
        /// Also another core's cache on the same node.
        L3 = "L3",
        /// An L4 or memory-side cache.
        L4 = "L4",
        Dram = "DRAM",
        RemoteCache = "remote cache",
        RemoteDram = "remote DRAM",
        /// Persistent or CXL memory.
        FarMemory = "far memory",
        /// A device, or memory that is mapped without caching.
        Uncached = "uncached",
        /// The processor says only which cache did not have the line.
        L1Miss = "L1 miss",
        L2Miss = "L2 miss",
        L3Miss = "L3 miss",
    }
}

scalars! {
    Level: Byte, |level| Datum::Integer(*level as i64),
        |datum| *Self::ALL.get(datum.integer::<usize>()?).ok_or(WrongType)?;
}

row! {
    /// One access that the processor picked. Unlike those of a burst, it has no known neighbours.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub struct HardwareSample in "hardware_samples" {
        pub site: SiteId => narrow,
        pub pid: Option<u32> => narrow,
        pub thread: Option<u32> => narrow,
        pub cpu: Option<u32> => narrow,
        pub time_ns: Option<i64>,
        /// How many accesses it stands for.
        pub weight: u64,
        pub access: SampledAccess,
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct SampledAccess {
        pub kind: AccessKind,
        pub addr: Option<RuntimeAddress>,
        pub size: Option<u32> => narrow,
        pub latency_cycles: Option<u32> => narrow,
        pub level: Option<Level>,
        /// Whether it needed a page walk.
        pub tlb_miss: Option<bool>,
        pub is_locked: Option<bool>,
    }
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
pub struct ReportedMeasures {
    pub site: SiteId,
    pub l1_misses: Option<u64>,
    pub llc_misses: Option<u64>,
    pub time_ns: Option<u64>,
    pub time_samples: u64,
}

row! {
    /// Another tool's count of one event at a site, under that tool's name for it. The event that comes
    /// first in a run is the one that reports show.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct EventCount in "events" {
        pub site: SiteId => narrow,
        pub name: Text,
        /// Negative where the event is a change, such as of the memory in use.
        pub value: i64,
    }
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

row! {
    /// What a heap profiler says of the blocks of one allocation site.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    pub struct HeapUsage {
        /// Live when the whole heap was largest, and when the program ended.
        pub peak_bytes: Option<u64>,
        pub end_bytes: Option<u64>,
        pub read_bytes: Option<u64>,
        pub written_bytes: Option<u64>,
    }
}

/// The [metric](super::Metric) that turns the latencies of hardware samples into time.
pub const CLOCK_METRIC: &str = "cpu_ghz";
