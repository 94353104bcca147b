//! Row types, run files and the catalog. This crate does not know where rows come from or what
//! they mean.
//!
//! A [`RunWriter`] adds a run to a [`Store`]. The [`Catalog`] answers what reports and editors
//! ask, a [`RunFile`] gives the rows that the catalog does not index, and a [`sql::Session`]
//! serves the public views.

#[cfg(feature = "database")]
mod address_space;
#[cfg(feature = "database")]
mod catalog;
#[cfg(packed_duckdb)]
mod engine;
#[cfg(feature = "database")]
mod error;
#[cfg(feature = "database")]
pub mod fleet;
mod git;
#[cfg(feature = "database")]
mod index;
#[cfg(feature = "database")]
mod ownership;
#[cfg(feature = "database")]
mod packed_rows;
#[cfg(feature = "database")]
mod partial;
#[cfg(feature = "database")]
mod pending_views;
#[cfg(feature = "database")]
mod retention;
pub mod rows;
#[cfg(feature = "database")]
mod run_file;
#[cfg(feature = "database")]
mod scratch;
mod sink;
#[cfg(feature = "database")]
pub mod sql;
#[cfg(feature = "database")]
mod store;
#[cfg(feature = "database")]
mod transfer;
#[cfg(feature = "database")]
mod trust;
mod user_cache;
#[cfg(feature = "database")]
mod writer;
#[cfg(feature = "database")]
mod zone_times;

#[cfg(feature = "database")]
pub use address_space::address_space_left;
#[cfg(feature = "database")]
pub use catalog::{Catalog, IndexedFile, IndexedLine, Run, RunId, Scope, TOP_LINES, TopLine};
#[cfg(feature = "database")]
pub use error::{Error, Resource, Result};
pub use git::git_ls_files;
#[cfg(feature = "database")]
pub use index::Totals;
#[cfg(feature = "database")]
pub use ownership::{create_directories, inherit_owner, open_private};
#[cfg(feature = "database")]
pub use retention::{DEFAULT_BUDGET, StoredRun};
#[cfg(feature = "database")]
pub use run_file::{
    Absence, CounterOutline, CounterSummary, FORMAT_VERSION, FaultGroup, Filter, MeasuredSite,
    OPERATOR_FIGURES, Readings, RunFile, SampledAddress, SiteSamples, Span, SpanSource,
    StoredBursts, ThreadLife, Traffic, ZoneFilter, ZoneTotal, with_signals_blocked,
};
pub use sink::{Batch, Sink, SinkError};
#[cfg(feature = "database")]
pub use store::Store;
#[cfg(feature = "database")]
pub use transfer::{RUN_FILE_HEAD, copy_without_arguments, import_run_file, is_run_file};
pub use user_cache::cache_directory;
#[cfg(feature = "database")]
pub use writer::RunWriter;
#[cfg(feature = "database")]
pub use zone_times::ZoneSummary;
