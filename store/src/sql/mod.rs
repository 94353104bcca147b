//! The public SQL views, over one run or several.

mod answer;
mod statements;

pub use answer::{Answer, Column, Value};
pub use statements::{Script, split_statements};

use crate::partial::Partial;
use crate::run_file::{attach, connect};
use crate::{Catalog, Error, Result, Run, RunId};
use duckdb::{Connection, params};

/// A public view. Its file is a comment that says what a row is, then a query.
#[derive(Debug, Clone, Copy)]
pub struct View {
    pub name: &'static str,
    text: &'static str,
}

impl View {
    /// What one row is.
    pub fn summary(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("-- ")
    }
}

macro_rules! views {
    ($($name:literal),* $(,)?) => {
        &[$(View { name: $name, text: include_str!(concat!("views/", $name, ".sql")) }),*]
    };
}

pub const VIEWS: &[View] = views![
    "runs",
    "lines",
    "project_lines",
    "functions",
    "sites",
    "findings",
    "frames",
    "accesses",
    "events",
    "threads",
    "modules",
    "stats",
    "objects",
    "contexts",
    "zones",
    "zone_measures",
    "ops",
    "marks",
    "counters",
    "tensors",
    "faults",
    "io",
    "syscalls",
    "waits",
    "phases",
    "metrics",
];

/// An in-memory database with the runs attached read-only. Tables that the user creates last as
/// long as the session.
pub struct Session {
    database: Connection,
    /// Takes what a large query cannot keep in memory. A read-only store has none.
    _spill: Option<Partial>,
}

impl Session {
    /// The `runs` view lists the whole store; the others hold the rows of `runs`.
    pub fn open(catalog: &Catalog, runs: &[RunId]) -> Result<Self> {
        let mut runs = runs.to_vec();
        runs.sort();
        runs.dedup();
        let spill = Partial::create(catalog.store()).ok();
        let directory = spill.as_ref().map(|spill| spill.run_path().with_extension("tmp"));
        let directory = directory.as_ref().and_then(|path| path.to_str()).unwrap_or_default();
        let database = connect(&[("temp_directory", directory)]).map_err(sql_error)?;
        attach(&database, catalog.store(), &runs)?;
        list_runs(&database, &catalog.runs()?).map_err(sql_error)?;
        let definitions =
            VIEWS.iter().map(|view| format!("CREATE VIEW {} AS {};", view.name, view.text));
        database.execute_batch(&definitions.collect::<String>()).map_err(sql_error)?;
        Ok(Self { database, _spill: spill })
    }

    /// Runs one statement; [`split_statements`] takes a script apart. One that only defines or
    /// sets something gives no answer.
    pub fn query(&self, statement: &str) -> Result<Option<Answer>> {
        let mut prepared = self.database.prepare(statement).map_err(sql_error)?;
        prepared.raw_execute().map_err(sql_error)?;
        let answer = Answer::collect(&prepared).map_err(sql_error)?;
        Ok((!statements::is_silent(statement)).then_some(answer))
    }

    /// Gives a function with which another thread can stop the running query.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + 'static {
        let handle = self.database.interrupt_handle();
        move || handle.interrupt()
    }
}

/// An instant in UTC, as the `runs` view prints it.
pub fn timestamp(unix_ns: i64) -> Option<String> {
    let time = duckdb::arrow::temporal_conversions::timestamp_us_to_datetime(unix_ns / 1000)?;
    Some(format!("{time:?}"))
}

fn list_runs(database: &Connection, runs: &[Run]) -> duckdb::Result<()> {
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

fn sql_error(cause: duckdb::Error) -> Error {
    Error::Sql(cause.to_string())
}
