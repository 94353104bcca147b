//! What happened when: spans, instants and readings. A time is negative if it lies before the
//! run's start, as an idle baseline does.

use crate::row;
use crate::table::{named_enum, stored_by_name};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Text that many rows share.
pub type Text = Arc<str>;

named_enum! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum ZoneKind {
        /// A span that the program's author marked.
        #[default]
        Zone = "zone",
        Phase = "phase",
        Operator = "op",
        /// Work on a GPU or another accelerator.
        Device = "device",
        /// The life of a block of memory.
        Allocation = "allocation",
        /// A total, whose time is also in other zones.
        Summary = "summary",
        /// It may overlap others of its track.
        Async = "async",
        /// One of Tracy's sections.
        Section = "section",
        Frame = "frame",
        /// A run of a model's subgraph.
        Graph = "graph",
        /// The operators that LiteRT has handed to a delegate.
        Delegate = "delegate",
    }
}

stored_by_name!(ZoneKind, Some(Self::Zone));

row! {
    /// A timed span: phase, operator, Tracy zone, device kernel.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Zone in "zones" {
        pub kind: ZoneKind,
        pub name: Text,
        /// The thread, core or queue that it ran on.
        pub track: Option<Text>,
        pub start_ns: Option<i64>,
        /// `None` if it never ended.
        pub duration_ns: Option<u64>,
        /// The duration less that of the zones directly inside it.
        pub self_ns: Option<u64>,
        /// The name of the zone that it lies in.
        pub parent: Option<Text>,
        pub file: Option<Text>,
        pub line: Option<u32>,
        /// A JSON object.
        pub args: Option<Text>,
        /// Set if the row sums this many zones, because its source gives only totals.
        pub calls: Option<u64>,
    }

    /// The memory accesses inside all zones of one name.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ZoneMeasures in "zone_measures" {
        pub name: Text,
        pub measures: super::Measures,
    }

    /// An instant: message, frame, event.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Mark in "marks" {
        pub kind: Text,
        pub name: Text,
        pub track: Option<Text>,
        pub time_ns: Option<i64>,
    }

    /// A reading: temperature, frequency, load, power, plot.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Counter in "counters" {
        pub name: Text,
        pub time_ns: i64,
        pub value: f64,
        pub unit: Option<Text>,
    }

    /// A result of the run, such as `ttft_ms`.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Metric in "metrics" {
        pub name: String,
        pub value: f64,
        pub unit: Option<String>,
    }

    /// All the spans of one phase, summed.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Phase in "phases" {
        pub name: String,
        pub duration_ns: Option<u64>,
        pub cpu_ns: Option<u64>,
        pub io_wait_ns: Option<u64>,
        pub minor_faults: Option<u64>,
        pub major_faults: Option<u64>,
        pub read_bytes: Option<u64>,
        pub syscalls: Option<u64>,
        pub energy_j: Option<f64>,
    }
}
