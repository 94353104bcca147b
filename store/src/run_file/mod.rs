//! One immutable DuckDB file for each run.

mod attach;
mod bursts;
mod excerpts;
mod file_uses;
mod filled_columns;
mod objects;
mod output;
mod packed_semantics;
mod phases;
mod read;
mod run_path;
mod samples;
mod shared;
mod spans;
pub(crate) mod tables;
mod timelines;
mod zones;

pub(crate) use attach::{attach, connect, first_line, no_rows, quote};
pub use bursts::StoredBursts;
pub use excerpts::{MeasuredSite, SampledAddress};
pub(crate) use output::Output;

pub use read::RunFile;
pub(crate) use run_path::{RunPath, explain_among, is_damage};
pub use samples::{Filter, SiteSamples};
pub(crate) use shared::Shared;
pub use spans::{CounterOutline, Span, SpanSource};
pub use timelines::{Absence, Readings, ThreadLife, Traffic};
pub use zones::{CounterSummary, OPERATOR_FIGURES, ZoneFilter, ZoneTotal};

/// Rises only when an older memlens would misread a file. New tables and columns do not raise it:
/// a reader ignores those that it does not know, and reads those that a file lacks as empty.
pub const FORMAT_VERSION: i64 = 1;
