//! The machine that costs are modelled for.

mod description;

pub use description::DescriptionError;

use serde::{Deserialize, Serialize};

/// Bytes in a cache line, which is also the unit of footprints.
pub const LINE_BYTES: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// Measured by `memlens calibrate`.
    Calibrated,
    /// Measured beside other work, and so held near the reported and the typical figures.
    Provisional,
    /// Sizes as the system reports them, with typical latencies.
    System,
    /// Typical figures throughout.
    Typical,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub bytes: u64,
    pub ways: u32,
    /// The time of a dependent load that hits here.
    pub latency_ns: f64,
    /// The time for each line of a prefetched stream that is served from here.
    pub stream_ns: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub origin: Origin,
    pub processor: String,
    pub cycle_ns: f64,
    pub l1: Cache,
    pub l2: Cache,
    pub llc: Cache,
    /// The time of a dependent load from memory, without a page walk.
    pub memory_latency_ns: f64,
    /// The time for each line of a prefetched stream from memory, on one core.
    pub memory_stream_ns: f64,
    /// How many misses one core keeps in flight.
    pub parallel_misses: u32,
    /// How many instructions the core runs ahead of a stalled load.
    pub window: u32,
    pub tlb_entries: u32,
    /// The size of the pages that back large allocations by default.
    pub page_bytes: u64,
    /// A page walk whose tables are in the near caches.
    pub near_walk_ns: f64,
    /// A page walk among hundreds of megabytes of pages.
    pub far_walk_ns: f64,
    /// The first touch of a 4 KiB page of fresh memory.
    pub fault_ns: f64,
}

impl Machine {
    pub fn caches(&self) -> [Cache; 3] {
        [self.l1, self.l2, self.llc]
    }

    /// By the number of caches missed.
    pub fn latencies_ns(&self) -> [f64; 4] {
        [self.l1.latency_ns, self.l2.latency_ns, self.llc.latency_ns, self.memory_latency_ns]
    }

    /// The time for each line of a stream, by the number of caches missed.
    pub fn stream_times_ns(&self) -> [f64; 4] {
        [self.l1.stream_ns, self.l2.stream_ns, self.llc.stream_ns, self.memory_stream_ns]
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            origin: Origin::Typical,
            processor: String::new(),
            cycle_ns: 0.3,
            l1: Cache { bytes: 32 << 10, ways: 8, latency_ns: 1.3, stream_ns: 0.3 },
            l2: Cache { bytes: 1 << 20, ways: 8, latency_ns: 4.2, stream_ns: 0.7 },
            llc: Cache { bytes: 32 << 20, ways: 16, latency_ns: 16.0, stream_ns: 1.2 },
            memory_latency_ns: 100.0,
            memory_stream_ns: 3.5,
            parallel_misses: 16,
            window: 200,
            tlb_entries: 2048,
            page_bytes: 4096,
            near_walk_ns: 12.0,
            far_walk_ns: 50.0,
            fault_ns: 700.0,
        }
    }
}
