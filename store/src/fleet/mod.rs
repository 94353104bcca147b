//! The public views of many machines' runs, as a folder of Parquet: `VIEW/run=ID/data.parquet`.
//!
//! A run's id there is a digest of its description, so machines need not agree on anything. A run
//! counts once its partition of `runs` exists, which is written last.

mod export;
mod folder;
mod spark;
mod views;

pub use crate::partitions::is_export;
pub(crate) use export::id_of;
pub use export::{Exported, Exporter};
pub use folder::Folder;
pub use spark::{FUNCTION_HOTSPOTS, HOTSPOTS, QUERIES, spark_script};
pub use views::FleetRun;
pub(crate) use views::Unbound;
