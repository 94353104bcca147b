//! Opens run files of any age so that they all look like today's tables.

use super::{FORMAT_VERSION, tables};
use crate::pending_views::PendingViews;
use crate::{Error, Result, RunId, Store};
use duckdb::{Config, Connection};
use std::collections::HashSet;
use std::fmt::Display;

/// An in-memory database that never fetches or loads an extension unasked.
pub(crate) fn connect(settings: &[(&str, &str)]) -> duckdb::Result<Connection> {
    #[cfg(packed_duckdb)]
    crate::engine::load().map_err(|cause| {
        duckdb::Error::DuckDBFailure(duckdb::ffi::Error::new(duckdb::ffi::DuckDBError), Some(cause))
    })?;
    let mut config = Config::default().enable_autoload_extension(false)?;
    for (name, value) in settings {
        config = config.with(name, value)?;
    }
    Connection::open_in_memory_with_flags(config)
}

/// Text as an SQL literal.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// DuckDB follows some messages with a stack trace or with our own SQL.
pub(crate) fn first_line(error: &dyn Display) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

pub(super) fn damaged(store: &Store, run: RunId, cause: &dyn Display) -> Error {
    let path = store.run_path(run);
    // A file that is forbidden or gone is not damaged, and removing it is not the cure.
    if let Err(cause) = std::fs::File::open(&path) {
        return Error::io("read", &path)(cause);
    }
    let cause = first_line(cause).replace(&format!(" \"{}\"", path.display()), "");
    Error::DamagedRun { run, path, cause }
}

/// Returns a view `stored.TABLE` for each table: the rows of all `runs`, with a `run` column. A table
/// that a file lacks is empty there, and a column that it lacks is NULL.
pub(crate) fn attach(database: &Connection, store: &Store, runs: &[RunId]) -> Result<PendingViews> {
    for &run in runs {
        let path = quote(&store.run_path(run).to_string_lossy());
        (database.execute_batch(&format!("ATTACH {path} AS run_{run} (TYPE duckdb, READ_ONLY)")))
            .map_err(|cause| damaged(store, run, &cause))?;
    }
    let failed = |cause: duckdb::Error| match runs {
        [run] => damaged(store, *run, &cause),
        _ => Error::Sql(first_line(&cause)),
    };
    let present = plain_tables(database).map_err(failed)?;
    for &run in runs {
        if !present.contains(&(format!("run_{run}"), "run".into())) {
            return Err(damaged(store, run, &"it describes no run"));
        }
        let format = database
            .query_row(&format!("SELECT format FROM run_{run}.main.run"), [], |row| row.get(0))
            .map_err(|cause| damaged(store, run, &cause))?;
        if format > FORMAT_VERSION {
            let path = store.run_path(run);
            return Err(Error::NewerFormat { path, found: format, known: FORMAT_VERSION });
        }
    }
    database.execute_batch("CREATE SCHEMA stored").map_err(failed)?;
    Ok(stored_views(runs, &present))
}

/// Each with its database.
type Tables = HashSet<(String, String)>;

/// Only these are read: a view or a computed column would run SQL that came with the file.
fn plain_tables(database: &Connection) -> duckdb::Result<Tables> {
    let query = "SELECT database_name, table_name FROM duckdb_tables()
                 WHERE schema_name = 'main' AND NOT contains(sql, 'GENERATED')";
    database.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

fn stored_views(runs: &[RunId], present: &Tables) -> PendingViews {
    let mut views = PendingViews::default();
    for table in tables::all() {
        let name = table.name;
        let mut query = String::from("SELECT NULL::BIGINT AS run");
        for (column, kind) in table.schema() {
            query += &format!(", NULL::{kind} AS {column}");
        }
        query += " WHERE false";
        for run in runs.iter().filter(|run| present.contains(&(format!("run_{run}"), name.into())))
        {
            query +=
                &format!(" UNION ALL BY NAME SELECT {run} AS run, * FROM run_{run}.main.{name}");
        }
        if name == "zones" {
            query += &format!(" UNION ALL BY NAME {}", tables::many_zones::JOINED);
        }
        views.add(format!("stored.{name}"), query);
    }
    views
}
