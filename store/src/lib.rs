//! Run files, the catalog and fleets. This crate does not know where rows come from or what
//! they mean.
//!
//! A [`RunWriter`] adds a run to a [`Store`]. The [`Catalog`] answers what reports and editors
//! ask, a [`RunFile`] gives the rows that the catalog does not index, and a [`sql::Session`]
//! serves the public views.

mod catalog;
mod database;
#[cfg(packed_duckdb)]
mod engine;
mod error;
pub mod fleet;
mod index;
mod packed_rows;
mod partitions;
mod pending_views;
pub mod queries;
mod retention;
mod run_file;
mod run_id;
mod scratch;
pub mod sql;
mod store;
mod transfer;
mod trust;
mod writer;
mod zone_times;

pub use catalog::{Catalog, IndexedFile, IndexedLine, Run, TOP_LINES, TopLine};
pub use error::{Error, Resource, Result};
pub use index::Scope;
pub use retention::{DEFAULT_BUDGET, StoredRun};
pub use run_file::{
    Absence, CounterOutline, CounterSummary, FORMAT_VERSION, Filter, MeasuredSite,
    OPERATOR_FIGURES, Readings, RunFile, SampledAddress, Span, SpanSource, StoredBursts,
    ThreadCell, ThreadLife, Traffic, ZoneFilter, ZoneTotal,
};
pub use run_id::RunId;
pub use store::Store;
pub use transfer::{RUN_FILE_HEAD, copy_without_arguments, import_run_file, is_run_file};
pub use writer::RunWriter;
pub use zone_times::ZoneSummary;
