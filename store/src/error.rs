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

    #[error("cannot read run {run} in {path}: {cause}")]
    UnreadableRun { run: RunId, path: PathBuf, cause: String },

    #[error("run {run} was removed while it was being read")]
    RemovedRun { run: RunId },

    #[error("out of {resource} ({cause}). {}", resource.remedy())]
    Exhausted { resource: Resource, cause: String },

    #[error(
        "{path} belongs to another user, so it is not used. Take it over with `chown -R`, or name \
         a store with --store"
    )]
    ForeignStore { path: PathBuf },

    #[error(
        "{path} came with the git repository, so it is not used. Remove it with `git rm -r`, or \
         name a store with --store"
    )]
    TrackedStore { path: PathBuf },

    #[error(
        "{path} is not used: git is missing or refuses the git repository around it, so it is \
         unknown whether the store came with that. If it is your own, `chmod 700` it, or name it \
         with --store"
    )]
    PossiblyTrackedStore { path: PathBuf },

    #[error(
        "{path} is a symbolic link, which a store must not have. Remove it, or name the real \
         store with --store"
    )]
    LinkInStore { path: PathBuf },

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

    #[error("cannot start DuckDB: {0}")]
    Engine(String),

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
            _ => Self::failed(action, path, cause.to_string()),
        }
    }

    /// For a failure that is known only by its words.
    pub(crate) fn failed(action: &'static str, path: &Path, cause: String) -> Self {
        if cause.contains("No space left") || cause.contains("quota exceeded") {
            return Self::DiskFull { path: path.into() };
        }
        Self::exhausted(&cause).unwrap_or(Self::Io { action, path: path.into(), cause })
    }

    /// `None` unless `cause` tells of a resource that ran out. DuckDB and the dynamic loader give the
    /// system's error only as text.
    pub(crate) fn exhausted(cause: &str) -> Option<Self> {
        const PHRASES: [(&str, Resource); 8] = [
            ("too many open files", Resource::Descriptors),
            ("out of memory", Resource::Memory),
            ("cannot allocate memory", Resource::Memory),
            ("allocation failure", Resource::Memory),
            ("bad_alloc", Resource::Memory),
            ("failed to map segment", Resource::Memory),
            ("cannot map zero-fill pages", Resource::Memory),
            ("resource temporarily unavailable", Resource::Threads),
        ];
        let words = cause.to_lowercase();
        // A file that another process has locked is "temporarily unavailable" too.
        let is_said =
            |phrase: &str| words.contains(phrase) && !words.contains("could not set lock");
        let (_, resource) = PHRASES.into_iter().find(|(phrase, _)| is_said(phrase))?;
        Some(Self::Exhausted { resource, cause: cause.into() })
    }
}

/// What a process can run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Resource {
    #[error("file descriptors")]
    Descriptors,
    #[error("memory")]
    Memory,
    /// Or of the memory for their stacks, which the system reports in the same way.
    #[error("threads")]
    Threads,
}

impl Resource {
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Descriptors => "Raise `ulimit -n`",
            Self::Memory => "Free some, or raise `ulimit -v` or the cgroup's limit",
            Self::Threads => "Raise `ulimit -u`, the cgroup's `pids.max`, or `ulimit -v`",
        }
    }
}
