//! The public views of many machines' runs, as a folder of Parquet: `VIEW/run=ID/data.parquet`.
//!
//! A run's id there is a digest of its description, so machines need not agree on anything. A run
//! counts once its partition of `runs` exists, which is written last.

mod export;
mod folder;
mod views;

pub use export::{Exported, Exporter};
pub use folder::{Folder, is_export};
pub use views::FleetRun;
pub(crate) use views::Unbound;

/// The fleet's queries, in the SQL that both DuckDB and Apache Spark run.
pub const HOTSPOTS: &str = include_str!("../../spark/hotspots.sql");
pub const FUNCTION_HOTSPOTS: &str = include_str!("../../spark/function_hotspots.sql");

/// Every export carries these, in a folder that Parquet readers pass over.
const SPARK_FILES: [(&str, &str); 5] = [
    ("hotspots.sql", HOTSPOTS),
    ("function_hotspots.sql", FUNCTION_HOTSPOTS),
    ("footprint.sql", include_str!("../../spark/footprint.sql")),
    ("function_footprint.sql", include_str!("../../spark/function_footprint.sql")),
    ("query.py", include_str!("../../spark/query.py")),
];

/// The view whose partitions say which runs there are.
const RUNS: &str = "runs";
const PARTITION_PREFIX: &str = "run=";
