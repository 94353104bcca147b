//! The list of runs and the per-line index, in SQLite. All of it can be made again from the run
//! files, and is whenever the two disagree.

mod connection;
mod editor;
mod lookup;
mod top_lines;
mod update;

pub(crate) use connection::open as connect;
pub use editor::IndexedLine;
pub use lookup::IndexedFile;
pub use top_lines::{TOP_LINES, TopLine};
pub(crate) use update::publish;

use crate::index::Index;
use crate::{Error, Result, RunFile, RunId, Store, scratch};
use connection::explain;
use memlens_rows::table::Record;
use memlens_rows::{RunInfo, Totals};
use rusqlite::Connection;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub info: RunInfo,
    pub totals: Totals,
}

/// Reads a store's runs. No look-up opens DuckDB or waits for a recording.
pub struct Catalog {
    connection: Connection,
    store: Store,
    path: PathBuf,
    seen: State,
    unreadable: BTreeMap<RunId, Error>,
    hides_arguments: bool,
}

/// Changes when the catalog's file is replaced, and when another connection commits.
#[derive(Default, PartialEq)]
struct State {
    identity: Option<u64>,
    commits: i64,
}

impl Catalog {
    /// Fails with [`Error::Empty`] if there is no store, and creates none. It opens a run file
    /// only if the index lacks that run.
    pub fn open(store: &Store) -> Result<Self> {
        store.check_trust()?;
        store.run_files()?;
        let open = || connection::open(store).and_then(|connection| Self::with(connection, store));
        let opened = open().or_else(|error| match error {
            Error::DamagedCatalog { .. } => connection::discard(store).and_then(|()| open()),
            error => Err(error),
        });
        match opened {
            // The runs can still be read, and removed to make room.
            Err(Error::DiskFull { .. } | Error::Io { .. }) => {
                Self::with(connection::in_memory().map_err(explain(&store.catalog_path()))?, store)
            }
            result => result,
        }
    }

    fn with(connection: Connection, store: &Store) -> Result<Self> {
        let mut catalog = Self {
            connection,
            store: store.clone(),
            path: store.catalog_path(),
            seen: State::default(),
            unreadable: BTreeMap::new(),
            hides_arguments: false,
        };
        catalog.seen = catalog.state()?;
        catalog.reconcile()?;
        Ok(catalog)
    }

    /// Gives every run [without its arguments](RunInfo::without_arguments) from now on.
    pub fn hide_arguments(&mut self) {
        self.hides_arguments = true;
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether runs may have come or gone since the last call. It takes microseconds when nothing
    /// has changed. It fails with [`Error::Empty`] while the store is deleted.
    pub fn refresh(&mut self) -> Result<bool> {
        let now = self.state()?;
        if now == self.seen {
            return Ok(false);
        }
        if now.identity == self.seen.identity {
            self.seen = now;
        } else {
            *self = Self { hides_arguments: self.hides_arguments, ..Self::open(&self.store)? };
        }
        Ok(true)
    }

    fn state(&self) -> Result<State> {
        let commits = self.select("PRAGMA data_version", [], |row| row.only())?.pop();
        Ok(State { identity: connection::identity(&self.path), commits: commits.unwrap_or(0) })
    }

    /// The run files that could not be indexed, and why.
    pub fn unreadable(&self) -> impl Iterator<Item = (RunId, &Error)> {
        self.unreadable.iter().map(|(&run, error)| (run, error))
    }

    /// The run with this id, else the latest with this name. With neither, the latest of all.
    pub fn run(&self, name_or_id: Option<&str>) -> Result<Run> {
        let id = self.resolve(name_or_id)?;
        if let Some(error) = self.unreadable.get(&id) {
            return Err(error.clone());
        }
        self.run_by_id(id)?.ok_or_else(|| self.no_such_run(&id.to_string()))
    }

    /// Like [`Catalog::run`], but it also finds a run that cannot be read.
    pub fn resolve(&self, name_or_id: Option<&str>) -> Result<RunId> {
        let mut ids: BTreeSet<_> =
            stamps(&self.connection).map_err(explain(&self.path))?.into_keys().collect();
        ids.extend(self.unreadable.keys());
        let Some(&latest) = ids.last() else {
            return Err(Error::Empty { store: self.store.path().into() });
        };
        let Some(name) = name_or_id else {
            return Ok(latest);
        };
        if let Some(id) = name.parse().ok().map(RunId).filter(|id| ids.contains(id)) {
            return Ok(id);
        }
        let query = "SELECT id FROM runs WHERE name = ? ORDER BY id";
        let mut named = self.select(query, [name], |row| row.only())?;
        named.pop().ok_or_else(|| self.no_such_run(name))
    }

    fn no_such_run(&self, name: &str) -> Error {
        Error::NoSuchRun { store: self.store.path().into(), name: name.into() }
    }

    /// Removes a run, and whatever killed recorders have left behind.
    pub fn remove(&mut self, run: RunId) -> Result<()> {
        let path = self.store.run_path(run);
        match std::fs::remove_file(&path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::io("remove", &path)(cause));
            }
            _ => {}
        }
        scratch::sweep(&self.store);
        self.unreadable.remove(&run);
        match self.update(run, None) {
            // The run is gone with its file; a later reader brings the index up to date.
            Err(Error::DiskFull { .. }) => Ok(()),
            result => result,
        }
    }

    fn reconcile(&mut self) -> Result<()> {
        let indexed = stamps(&self.connection).map_err(explain(&self.path))?;
        let files = self.store.run_files()?;
        for &run in indexed.keys().filter(|run| !files.contains(run)) {
            self.update(run, None)?;
        }
        for id in files {
            let stamp = self.store.stamp(id);
            if indexed.get(&id) == Some(&stamp) {
                continue;
            }
            // A writer renames its file just before it commits, so wait for it and look again.
            let committed = update::lock(&mut self.connection)
                .and_then(|transaction| stamps(&transaction))
                .map_err(explain(&self.path))?;
            if committed.get(&id) == Some(&stamp) {
                continue;
            }
            match RunFile::open(&self.store, id).and_then(|file| Ok((file.info()?, file.index()?)))
            {
                Ok((info, index)) => {
                    self.update(id, Some((&Run { id, info, totals: index.totals }, &index)))?
                }
                // It says nothing about this run, so the run must not be left out for it.
                Err(error @ (Error::Exhausted { .. } | Error::Engine(_))) => return Err(error),
                Err(error) if self.store.run_path(id).exists() => {
                    self.unreadable.insert(id, error);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Replaces or deletes all that the catalog has on a run.
    fn update(&mut self, id: RunId, rows: Option<(&Run, &Index)>) -> Result<()> {
        let result = update::lock(&mut self.connection).and_then(|transaction| {
            update::delete(&transaction, id)?;
            if let Some((run, index)) = rows {
                update::insert(&transaction, run, index)?;
                update::stamp(&transaction, &self.store, id)?;
            }
            transaction.commit()
        });
        result.map_err(explain(&self.path))
    }
}

/// Every indexed run, and the state of its file at the time.
fn stamps(connection: &Connection) -> rusqlite::Result<BTreeMap<RunId, Option<String>>> {
    let stamp = |row: &Record<'_>| Ok((row.get("id")?, row.get("stamp")?));
    connection::select(connection, "SELECT id, stamp FROM runs", [], stamp).map(BTreeMap::from_iter)
}
