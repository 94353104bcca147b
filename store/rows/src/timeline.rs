//! What happened when: spans, instants and readings. A time is negative if it lies before the
//! run's start, as an idle baseline does.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Text that many rows share.
pub type Text = Arc<str>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ZoneKind {
    /// A span that the program's author marked.
    #[default]
    Zone,
    Phase,
    Operator,
    /// Work on a GPU or another accelerator.
    Device,
    /// The life of a block of memory.
    Allocation,
    /// A total, whose time is also in other zones.
    Summary,
    /// It may overlap others of its track.
    Async,
    /// One of Tracy's sections.
    Section,
    Frame,
    /// A run of a model's subgraph.
    Graph,
    /// The operators that LiteRT has handed to a delegate.
    Delegate,
}

impl ZoneKind {
    /// In the `zones` view.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zone => "zone",
            Self::Phase => "phase",
            Self::Operator => "op",
            Self::Device => "device",
            Self::Allocation => "allocation",
            Self::Summary => "summary",
            Self::Async => "async",
            Self::Section => "section",
            Self::Frame => "frame",
            Self::Graph => "graph",
            Self::Delegate => "delegate",
        }
    }
}

/// A timed span: phase, operator, Tracy zone, device kernel.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Zone {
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
pub struct ZoneMeasures {
    pub name: Text,
    pub measures: super::Measures,
}

/// An instant: message, frame, event.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark {
    pub kind: Text,
    pub name: Text,
    pub track: Option<Text>,
    pub time_ns: Option<i64>,
}

/// A reading: temperature, frequency, load, power, plot.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counter {
    pub name: Text,
    pub time_ns: i64,
    pub value: f64,
    pub unit: Option<Text>,
}

/// A result of the run, such as `ttft_ms`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metric {
    pub name: String,
    pub value: f64,
    pub unit: Option<String>,
}

/// All the spans of one phase, summed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Phase {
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
