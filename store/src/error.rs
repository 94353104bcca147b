//! What can go wrong with a store. Each message names the place, the cause and the next step.

use crate::RunId;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no runs in {store}. Record one with `memlens record -- COMMAND`")]
    Empty { store: PathBuf },

    #[error("no run `{name}` in {store}. List the runs with `memlens runs`")]
    NoSuchRun { store: PathBuf, name: String },

    #[error(
        "{path} has format {found}, from a newer memlens; this one reads up to format {known}. \
         Upgrade memlens, or choose another store with --store"
    )]
    NewerFormat { path: PathBuf, found: i64, known: i64 },

    #[error(
        "run {run} is damaged: cannot read {path} ({cause}). \
         Remove it with `memlens rm {run}` and record it again"
    )]
    DamagedRun { run: RunId, path: PathBuf, cause: String },

    #[error(
        "the catalog {path} is damaged ({cause}). Delete that file; it is rebuilt from the runs"
    )]
    DamagedCatalog { path: PathBuf, cause: String },

    #[error(
        "the disk that holds {path} is full. Free some space, for instance with `memlens rm RUN`, \
         or choose another store with --store"
    )]
    DiskFull { path: PathBuf },

    #[error(
        "cannot {action} {path}: {cause}. Check that you may read and write there, or choose \
         another store with --store"
    )]
    Io { action: &'static str, path: PathBuf, cause: String },

    #[error(
        "{path} is no size in bytes, so no run is removed. Set it with `memlens runs --budget SIZE`"
    )]
    DamagedBudget { path: PathBuf },

    #[error("cannot import {origin}: {cause}")]
    Refused { origin: String, cause: String },

    #[error("cannot export to {path}: {cause}")]
    Export { path: PathBuf, cause: String },

    #[error("cannot read the Parquet files of `{view}`: {cause}. Export or copy that run again")]
    DamagedExport { view: String, cause: String },

    #[error(
        "{path} is a folder of exported Parquet, which only `sql`, `report` and `runs` read. \
         Other commands need a store; a run moves to one with `memlens export --format run`"
    )]
    NotAStore { path: PathBuf },

    /// DuckDB's own words, which point at the place in the query.
    #[error("{0}")]
    Sql(String),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                Self::DiskFull { path: path.into() }
            }
            _ => Self::Io { action, path: path.into(), cause: cause.to_string() },
        }
    }
}
