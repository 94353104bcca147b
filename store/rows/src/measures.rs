//! What the analyses conclude about a site, a line or a function.

use super::{
    Allocation, Callee, Caller, Counts, DataUse, Expression, FileId, ModuleId, Pace, SiteId,
};
use crate::row;
use crate::table::{ColumnError, ColumnWriter, Columns, Datum, Json, Layout, Record};
use crate::table::{named_enum, scalars, stored_by_name};
use serde::{Deserialize, Serialize};

named_enum! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Pattern {
        /// One address, or a frame slot.
        Constant = "constant",
        Strided = "strided",
        /// The address is computed from other loaded data.
        Indirect = "indirect",
        /// The address depends on this load's own earlier result.
        Chase = "chase",
    }

    /// Where figures come from.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Basis {
        Exact = "exact",
        #[default]
        Sampled = "sampled",
        Hardware = "hardware",
    }
}

stored_by_name!(Pattern, None);
stored_by_name!(Basis, Some(Self::Sampled));

row! {
    /// The measures of the public views. The run file's columns and the views' follow from this.
    #[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Measures {
        pub counts: Option<Counts>,
        pub pattern: Option<Pattern>,
        pub stride: Option<i64>,
        pub footprint_bytes: Option<u64>,
        pub l1_misses: Option<u64>,
        pub l2_misses: Option<u64>,
        pub llc_misses: Option<u64>,
        pub tlb_misses: Option<u64>,
        pub time_ns: Option<u64>,
        pub cost_ns: Option<u64>,
        /// The sampled accesses behind the modelled figures.
        pub samples: u64,
        /// Where the addresses come from.
        pub basis: Basis,
        pub detail: Detail,
        /// Estimated from samples, or else modelled.
        pub page_faults: Option<u64>,
        // A new measure goes here, so that the views' columns keep their places.
    }
}

/// What a line calls is passed over while it costs less than one such part of the line itself.
const SLIGHT_PARTS: u64 = 20;

impl Measures {
    /// Sets each measure that grows in step with the accesses. `derive` is given the function that
    /// reads it. Slices, zones and repricing treat all of these alike.
    pub fn with_additive(self, derive: impl Fn(fn(&Self) -> Option<u64>) -> Option<u64>) -> Self {
        Self {
            l1_misses: derive(|it| it.l1_misses),
            l2_misses: derive(|it| it.l2_misses),
            llc_misses: derive(|it| it.llc_misses),
            tlb_misses: derive(|it| it.tlb_misses),
            ..self
        }
    }

    /// What lines are ranked by. A project line takes on the library code that it calls, and a
    /// library's line keeps what no project line called. So these too add up to the run's.
    pub fn charged(&self) -> &Self {
        self.detail.charged.as_deref().unwrap_or(self)
    }

    /// What a line's explanation is about: the whole call, if it is little else.
    pub fn explained(&self) -> &Self {
        let cost = |it: &Self| it.cost_ns.unwrap_or(0).saturating_add(it.other_ns());
        let charged = self.charged();
        match self.detail.total.as_deref() {
            Some(total) if cost(total) / 2 > cost(charged) || charged.accesses() == 0 => total,
            _ if self.detail.library_cost_ns.is_some()
                && cost(charged) > cost(self) + cost(self) / SLIGHT_PARTS =>
            {
                charged
            }
            _ => self,
        }
    }

    /// A line's total cost, if that is noticeably more than what it is charged.
    pub fn distinct_total_ns(&self) -> Option<u64> {
        const LEAST_EXCESS_NS: u64 = 1000;
        let charged = self.charged().cost_ns.unwrap_or(0);
        self.detail
            .total_cost_ns
            .filter(|&total| total > charged + (charged / SLIGHT_PARTS).max(LEAST_EXCESS_NS))
    }

    /// The memory time that is not cache misses: in page faults, locked instructions and failed
    /// store forwarding. Faults that `--io` timed are in [`Detail::faults`] instead.
    pub fn other_times_ns(&self) -> [u64; 3] {
        let Detail { fault_ns, faults, locked_ns, forwarding_ns, .. } = &self.detail;
        [fault_ns.filter(|_| faults.is_none()), *locked_ns, *forwarding_ns]
            .map(Option::unwrap_or_default)
    }

    pub fn other_ns(&self) -> u64 {
        self.other_times_ns().into_iter().fold(0, u64::saturating_add)
    }

    /// The time of a row that does little but wait for another thread.
    pub fn spinning_ns(&self) -> Option<u64> {
        self.time_ns.filter(|_| self.detail.finding == Some(Finding::SpinWait))
    }

    pub fn loads(&self) -> Option<u64> {
        Some(self.counts?.loads)
    }

    pub fn stores(&self) -> Option<u64> {
        Some(self.counts?.stores)
    }

    /// Those that were counted or estimated.
    pub fn accesses(&self) -> u64 {
        self.counts.map_or(0, Counts::accesses)
    }
}

/// Evidence beyond the public measures. It is stored as JSON, so fields can be added freely.
#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// Why the accesses are costly, where they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// The objects that a line touches most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<DataUse>,
    /// The variables and fields through which it does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expressions: Vec<Expression>,
    /// Set if the line allocates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Box<Allocation>>,
    /// How the loop round a costly load runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pace: Option<Box<Pace>>,
    /// The timer samples behind `time_ns` and `cost_ns`. `None` if the time is modelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_samples: Option<u64>,
    /// The range in which `cost_ns` probably lies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_interval_ns: Option<(u64, u64)>,
    /// The modelled time of its page faults. It is no part of `cost_ns`, nor are the next two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault_ns: Option<u64>,
    /// What locked instructions take although they hit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_ns: Option<u64>,
    /// What loads wait for stores that cannot be forwarded to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forwarding_ns: Option<u64>,
    /// The faults that `--io` saw there. Their time is no part of `cost_ns` either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<Box<super::FaultTotals>>,
    /// The loads and stores that string instructions made beyond one for each cache line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeated_accesses: Option<u64>,
    /// Whether `loads` and `stores` are estimates rather than counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated_counts: bool,
    /// Set if the figures are not the model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer: Option<Observer>,
    /// The mean over the hardware samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_cycles: Option<u64>,
    /// The run's first [event](super::EventCount), and its count here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<(String, u64)>,
    /// The cost in library code that a project line calls out of line, down to the next project
    /// frame. `None` for other rows, and if the run has no stacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library_cost_ns: Option<u64>,
    /// All that is done on a project line's behalf. Recursion counts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cost_ns: Option<u64>,
    /// The same of the line's whole function, if that calls anything with a cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function_total_ns: Option<u64>,
    /// See [`Measures::charged`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged: Option<Box<Measures>>,
    /// The measures that go with `total_cost_ns`, if the line calls the project's own code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Box<Measures>>,
    /// Where the cost arises, costliest first. Only in `charged` and `total`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callees: Vec<Callee>,
    /// Set if several lines call the line's function. Costliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Caller>,
}

/// What the views show of it has columns of its own beside the JSON.
impl Columns for Detail {
    fn write<'a>(
        _: Layout,
        details: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        let each = || details.clone();
        let kind = |finding| Some(serde_json::to_value(finding).ok()?["kind"].as_str()?.to_owned());
        writer.column("cost_low_ns", each().map(|it| it.cost_interval_ns.unzip().0));
        writer.column("cost_high_ns", each().map(|it| it.cost_interval_ns.unzip().1));
        writer.column("time_samples", each().map(|it| it.time_samples));
        writer.column("fault_ns", each().map(|it| it.fault_ns));
        writer.column("locked_ns", each().map(|it| it.locked_ns));
        writer.column("forwarding_ns", each().map(|it| it.forwarding_ns));
        writer.column("library_cost_ns", each().map(|it| it.library_cost_ns));
        writer.column("total_cost_ns", each().map(|it| it.total_cost_ns));
        writer.column("finding", each().map(|it| &it.finding));
        writer.column("finding_kind", each().map(|it| it.finding.as_ref().and_then(kind)));
        writer.column("detail", each().map(Json));
    }

    /// The public measures stand without their evidence, if its shape has changed since.
    fn read(_: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        Ok(record.find("detail")?.parsed().unwrap_or_default())
    }
}

/// What gave a run's figures, in place of the tracer and the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Observer {
    /// The processor's samples of loads and stores.
    Hardware,
    /// A tool that sees every instruction, such as Cachegrind.
    Simulator,
    /// Samples of time or of other events.
    Profiler,
    /// A tool that sees every allocation, such as DHAT.
    HeapProfiler,
}

/// A cause of memory cost that has a known remedy, with its evidence.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    PointerChase,
    LargeStride {
        stride: i64,
    },
    /// Only so many bytes of each fetched line are used.
    PartialLines {
        used_bytes: u32,
    },
    /// The data would fit the cache, but its addresses fall into few of the sets.
    SetConflicts {
        stride: i64,
    },
    TlbBound {
        pages: u64,
    },
    BandwidthBound,
    /// Independent misses, too far apart for the processor to overlap them.
    ExposedMisses,
    /// Independent misses that overlap already.
    ScatteredMisses,
    /// The address comes from another load that has missed too, as in a table of pointers.
    DependentMisses,
    /// Threads use different bytes of one line. `other` is the `file:line` on the other side.
    FalseSharing {
        other: Option<String>,
    },
    TrueSharing {
        other: Option<String>,
    },
    /// Each step is half the one before, and follows from what that one loaded.
    BinarySearch,
    /// `is_repeated` if the same addresses fault again and again.
    PageFaults {
        is_repeated: bool,
    },
    LockedInstructions,
    /// The thread waits for another. That time is no memory cost.
    SpinWait,
    /// A load of so many bytes reads what a store of another place or size has just written.
    FailedForwarding {
        load_bytes: u32,
        store_bytes: u32,
    },
}

scalars! {
    Finding: Text, |finding| Datum::json(finding), |datum| datum.parsed()?;
}

row! {
    /// A finding in words, for those who read a run through SQL.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct FindingText in "finding_texts" {
        pub finding: Finding,
        pub title: String,
        /// The evidence and the remedy.
        pub advice: String,
    }

    #[derive(Debug, Clone, PartialEq)]
    pub struct SiteMeasures {
        pub site: SiteId => narrow,
        pub measures: Measures,
    }

    /// One row for each file and line. Code without lines has one row for each function instead, with
    /// no file and no line.
    #[derive(Debug, Clone, PartialEq, Hash)]
    pub struct LineMeasures in "lines" {
        pub file: Option<FileId>,
        pub line: Option<u32>,
        pub function: Option<String>,
        pub module: ModuleId,
        pub measures: Measures,
    }

    /// The sites of one column of a project line, where the line has sites in several.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ColumnMeasures in "line_columns" {
        pub file: FileId => narrow,
        pub line: u32 => narrow,
        /// From 1, as the compiler counts.
        pub column: u32 as ["col"] => narrow,
        pub measures: Measures,
    }

    #[derive(Debug, Clone, PartialEq)]
    pub struct FunctionMeasures in "functions" {
        /// The file that defines it.
        pub file: Option<FileId>,
        pub function: Option<String>,
        pub module: ModuleId,
        pub measures: Measures,
    }
}
