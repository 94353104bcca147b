//! One immutable DuckDB file for each run.

mod attach;
mod bursts;
mod cells;
mod excerpts;
mod file_uses;
mod filled_columns;
mod filter;
mod objects;
mod output;
mod phases;
mod read;
mod run_path;

mod spans;
pub(crate) mod tables;
mod timelines;
mod zones;

pub(crate) use attach::{attach, no_rows};
pub use bursts::StoredBursts;
pub use cells::ThreadCell;
pub use excerpts::{MeasuredSite, SampledAddress};
pub use filter::Filter;
pub(crate) use output::Output;
pub use read::RunFile;
pub(crate) use run_path::{RunPath, explain_among, is_damage};

pub use spans::{CounterOutline, Span, SpanSource};
pub use tables::FORMAT_VERSION;
pub use timelines::{Absence, Readings, ThreadLife, Traffic};
pub use zones::{CounterSummary, OPERATOR_FIGURES, ZoneFilter, ZoneTotal};
