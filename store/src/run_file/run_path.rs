//! Where a run's file is read from, and what a failure to read it means.

use crate::database::first_line;
use crate::{Error, RunId, Store};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub(crate) struct RunPath {
    pub run: RunId,
    /// In the store.
    pub path: PathBuf,
    /// A second name for the file, which outlasts the run's removal.
    hard_link: Option<PathBuf>,
}

impl RunPath {
    pub fn of(store: &Store, run: RunId) -> Self {
        Self { run, path: store.run_path(run), hard_link: None }
    }

    /// Keeps the file for as long as `directory` lasts, without a descriptor, if the file system
    /// allows that. `None` if the run is gone already.
    pub fn kept_in(self, directory: &Path) -> Option<Self> {
        let link = directory.join(format!("{}.duckdb", self.run));
        match std::fs::hard_link(&self.path, &link) {
            Ok(()) => Some(Self { hard_link: Some(link), ..self }),
            Err(_) => self.path.exists().then_some(self),
        }
    }

    pub fn to_open(&self) -> &Path {
        self.hard_link.as_ref().unwrap_or(&self.path)
    }

    pub fn damaged(&self, cause: &str) -> Error {
        Error::DamagedRun { run: self.run, path: self.path.clone(), cause: cause.into() }
    }

    pub fn explain(&self, failure: &duckdb::Error) -> Error {
        let cause = first_line(failure).replace(&format!(" \"{}\"", self.to_open().display()), "");
        if let Some(error) = Error::exhausted(&cause) {
            return error;
        }
        match std::fs::File::open(self.to_open()) {
            Err(why) if why.kind() == ErrorKind::NotFound => Error::RemovedRun { run: self.run },
            Err(why) => Error::io("read", &self.path)(why),
            Ok(_) if is_damage(failure) => self.damaged(&cause),
            Ok(_) => Error::UnreadableRun { run: self.run, path: self.path.clone(), cause },
        }
    }
}

/// For a statement that read all of `files`. DuckDB names the file in which it finds a bad block.
pub(crate) fn explain_among(files: &[RunPath], failure: &duckdb::Error) -> Error {
    let cause = first_line(failure);
    let is_meant =
        |file: &&RunPath| files.len() == 1 || cause.contains(&*file.to_open().to_string_lossy());
    match files.iter().find(is_meant) {
        Some(file) => file.explain(failure),
        None => Error::exhausted(&cause).unwrap_or(Error::Sql(cause)),
    }
}

/// Whether the file's contents are at fault. The user is told to remove a damaged run, so a failure
/// of an unknown kind is not damage.
pub(crate) fn is_damage(failure: &duckdb::Error) -> bool {
    const PHRASES: [&str; 10] = [
        // Its bytes.
        "not a valid duckdb database",
        "could not read enough bytes",
        "could not read all bytes",
        "corrupt",
        "checksum",
        "serialization error",
        // Its tables, against which our own queries are right.
        "binder error",
        "catalog error",
        "conversion error",
        "mismatch type error",
    ];
    let words = first_line(failure).to_lowercase();
    match failure {
        duckdb::Error::DuckDBFailure(..) => {
            Error::exhausted(&words).is_none() && PHRASES.iter().any(|it| words.contains(it))
        }
        // A row that was read is not what a run file holds.
        _ => Error::exhausted(&words).is_none(),
    }
}
