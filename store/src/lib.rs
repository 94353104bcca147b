//! Row types, run files and the catalog. This crate does not know where rows come from or what
//! they mean.
//!
//! A [`RunWriter`] adds a run to a [`Store`]. The [`Catalog`] answers what reports and editors
//! ask, a [`RunFile`] gives the rows that the catalog does not index, and a [`sql::Session`]
//! serves the public views.

mod catalog;
mod error;
mod index;
mod partial;
pub mod rows;
mod run_file;
mod sink;
pub mod sql;
mod store;
mod writer;
mod zone_times;

pub use catalog::{Catalog, IndexedFile, IndexedLine, Run, RunId, Scope, TOP_LINES, TopLine};
pub use error::{Error, Result};
pub use index::Totals;
pub use run_file::{FORMAT_VERSION, Filter, RunFile, SiteSamples, StoredBursts};
pub use sink::{Batch, Sink, SinkError};
pub use store::Store;
pub use writer::RunWriter;
pub use zone_times::ZoneSummary;
