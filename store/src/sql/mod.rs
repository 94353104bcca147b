//! The public SQL views, over one run or several.

mod answer;
mod many_runs;
mod statements;
mod stream;
mod views;

pub use answer::{Answer, Column, Value};
pub use statements::{Script, is_silent, split_statements};
pub use stream::Stream;
pub use views::{VIEWS, View};

use crate::database::{connect, read_rows, sql_error};
use crate::fleet::{FleetRun, Folder, Unbound};
use crate::pending_views::PendingViews;
use crate::run_file::{RunPath, attach};
use crate::scratch::Scratch;
use crate::{Catalog, Error, Result, Run, RunId, Store};
use duckdb::{Connection, Statement, params};
use itertools::Itertools;
use many_runs::{MOST_ATTACHED, ManyRuns};
use memlens_rows::table::{ColumnError, Record};
use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// An in-memory database with the runs attached read-only. Tables that the user creates last as
/// long as the session.
pub struct Session {
    database: Connection,
    pending: PendingViews,
    unbound: RefCell<Unbound>,
    /// Set if the runs are too many to attach.
    many_runs: Option<RefCell<ManyRuns>>,
    interrupted: Arc<AtomicBool>,
    removed: Vec<RunId>,
    /// A higher limit, for a statement that cannot do with the present one.
    spare_memory: Cell<Option<u64>>,
    /// Takes what a large query cannot keep in memory: in the store, or elsewhere if it is read-only.
    _spill: Option<Scratch>,
}

/// DuckDB cannot spill what each thread is working on, so a small memory limit needs few threads.
const BYTES_FOR_A_THREAD: u64 = 400_000_000;

/// The views join the tables of all runs at once, which would take 1 MB for each small run.
const BYTES_FOR_MANY_RUNS: u64 = 500_000_000;

impl Session {
    /// The `runs` view lists the whole store; the others hold the rows of `runs`.
    pub fn open(catalog: &Catalog, runs: &[RunId]) -> Result<Self> {
        let runs = runs.iter().copied().sorted().dedup().collect_vec();
        let scratch = Scratch::in_store(catalog.store()).ok();
        Self::with(catalog.store(), &runs, &catalog.runs()?, scratch)
    }

    /// Even the `runs` view holds this run alone.
    pub fn of_run(store: &Store, run: &Run) -> Result<Self> {
        Self::with(store, &[run.id], std::slice::from_ref(run), Scratch::in_store(store).ok())
    }

    /// Those of several runs that were gone before the session began, and are left out.
    pub fn removed(&self) -> &[RunId] {
        &self.removed
    }

    /// The `runs` view lists the whole folder, as does the result, oldest first. The other views are
    /// empty until [`Session::choose`].
    pub fn over_folder(folder: &Folder) -> Result<(Self, Vec<FleetRun>)> {
        let session = Self::with(&Store::at(folder.path()), &[], &[], None)?;
        // Pages that were read once are of more use in the system's cache, which can give them up.
        let settings = "SET enable_external_file_cache = false";
        session.database.execute_batch(settings).map_err(sql_error)?;
        let runs = Unbound::list_runs(session.database()?, folder)?;
        Ok((session, runs))
    }

    /// Fills the views of a session over `folder`. Gives each view that some of the runs have no
    /// file for, and how many.
    pub fn choose(&mut self, folder: &Folder, runs: &[i64]) -> &[(&'static str, usize)] {
        self.unbound = Unbound::of(folder, runs).into();
        &self.unbound.get_mut().lacking
    }

    fn with(
        store: &Store,
        runs: &[RunId],
        listed: &[Run],
        in_store: Option<Scratch>,
    ) -> Result<Self> {
        let scratch = in_store.or_else(Scratch::for_spilling);
        let directory = scratch.as_ref().map(Scratch::path);
        let spill = directory.map(|directory| directory.join("spill"));
        let spill = spill.as_deref().and_then(Path::to_str).unwrap_or_default();
        let database = connect(&[("temp_directory", spill)])?;

        let (mut files, mut removed) = (Vec::new(), Vec::new());
        for &run in runs {
            let file = RunPath::of(store, run);
            match directory.filter(|_| runs.len() > 1) {
                Some(directory) => match file.kept_in(directory) {
                    Some(file) => files.push(file),
                    None => removed.push(run),
                },
                None => files.push(file),
            }
        }
        let (many_runs, mut pending) = match directory.filter(|_| files.len() > MOST_ATTACHED) {
            Some(directory) => {
                let (many_runs, views) = ManyRuns::new(&database, files, directory)?;
                (Some(many_runs.into()), views)
            }
            None => (None, attach(&database, &files)?),
        };
        list_runs(&database, listed.iter().filter(|run| !removed.contains(&run.id)))
            .map_err(sql_error)?;
        VIEWS.iter().for_each(|view| pending.add(view.name.into(), view.query()));
        Ok(Self {
            database,
            pending,
            unbound: RefCell::default(),
            many_runs,
            interrupted: Arc::default(),
            removed,
            spare_memory: Cell::default(),
            _spill: scratch,
        })
    }

    /// Keeps the whole process within about `bytes`. DuckDB gets a part, since it does not count
    /// all that it allocates.
    pub fn limit_memory(&self, bytes: u64) -> Result<()> {
        let own = bytes / 5 * 3;
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        let threads = (own / BYTES_FOR_A_THREAD).clamp(1, cores);
        let settings = format!("SET memory_limit = '{own}B'; SET threads = {threads}");
        self.database.execute_batch(&settings).map_err(sql_error)
    }

    /// Like [`Session::limit_memory`], but a session over many runs takes that much only for a
    /// statement that cannot spill.
    pub fn offer_memory(&self, bytes: u64) -> Result<()> {
        if self.many_runs.is_none() || bytes <= BYTES_FOR_MANY_RUNS {
            return self.limit_memory(bytes);
        }
        self.spare_memory.set(Some(bytes));
        self.limit_memory(BYTES_FOR_MANY_RUNS)
    }

    /// A statement that failed has changed nothing, so it can be run again.
    fn with_spare_memory<T>(&self, run: impl Fn() -> Result<T>) -> Result<T> {
        let first = run();
        let is_short =
            matches!(&first, Err(Error::Sql(cause)) if cause.starts_with("Out of Memory"));
        match self.spare_memory.get() {
            Some(bytes) if is_short && self.limit_memory(bytes).is_ok() => {
                self.spare_memory.set(None);
                run()
            }
            _ => first,
        }
    }

    /// Runs one statement; [`split_statements`] takes a script apart. One that only defines or
    /// sets something gives no answer.
    pub fn query(&self, statement: &str) -> Result<Option<Answer>> {
        let answer = self.with_spare_memory(|| {
            let mut prepared = self.prepare(statement)?;
            prepared.raw_execute().and_then(|_| Answer::collect(&prepared)).map_err(sql_error)
        })?;
        Ok((!is_silent(statement)).then_some(answer))
    }

    /// Like [`Session::query`], for a result of any size. The next statement ends the stream.
    pub fn stream(&self, query: &str) -> Result<Stream<'_>> {
        self.with_spare_memory(|| Stream::start(self.prepare(query)?))
    }

    /// Converts each row of a small result.
    pub(crate) fn select<T>(
        &self,
        query: &str,
        convert: impl Fn(&Record<'_>) -> Result<T, ColumnError>,
    ) -> Result<Vec<T>> {
        self.with_spare_memory(|| read_rows(self.prepare(query)?, &convert).map_err(sql_error))
    }

    fn prepare(&self, statement: &str) -> Result<Statement<'_>> {
        self.unbound.borrow_mut().bind_for(&self.database, statement)?;
        if let Some(many_runs) = &self.many_runs {
            many_runs.borrow_mut().copy_for(statement, &self.interrupted)?;
        }
        self.pending.define_for(&self.database, statement).map_err(sql_error)?;
        match self.database.prepare(statement) {
            // DuckDB suggests a name only among the views that it knows.
            Err(_) if self.pending.are_left() => self.database()?.prepare(statement),
            prepared => prepared,
        }
        .map_err(sql_error)
    }

    /// With all the views.
    pub(crate) fn database(&self) -> Result<&Connection> {
        self.pending.define_all(&self.database).map_err(sql_error)?;
        Ok(&self.database)
    }

    /// Gives a function with which another thread can stop the running query.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + 'static {
        let (handle, interrupted) = (self.database.interrupt_handle(), self.interrupted.clone());
        move || {
            interrupted.store(true, Ordering::Relaxed);
            handle.interrupt();
        }
    }
}

/// An instant in UTC, as the `runs` view prints it.
pub fn timestamp(unix_ns: i64) -> Option<String> {
    let time = duckdb::arrow::temporal_conversions::timestamp_us_to_datetime(unix_ns / 1000)?;
    Some(format!("{time:?}"))
}

fn list_runs<'a>(database: &Connection, runs: impl Iterator<Item = &'a Run>) -> duckdb::Result<()> {
    database.execute_batch(
        "CREATE TABLE stored.catalog (
             id BIGINT, name VARCHAR, source VARCHAR, command VARCHAR, started_unix_ns BIGINT,
             wall_ns BIGINT, exit_code BIGINT, mode VARCHAR, directory VARCHAR, machine VARCHAR)",
    )?;
    let mut appender = database.appender_to_db("catalog", "stored")?;
    for Run { id, info, .. } in runs {
        appender.append_row(params![
            id.0,
            info.name,
            info.source,
            (!info.command.is_empty()).then(|| info.command_line()),
            info.started_unix_ns,
            info.wall_ns,
            info.exit_code,
            info.mode,
            info.directory,
            (!info.machine.is_null()).then(|| info.machine.to_string()),
        ])?;
    }
    appender.flush()
}
