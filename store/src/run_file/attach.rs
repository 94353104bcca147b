//! Opens run files of any age so that they all look like today's tables.

use super::run_path::explain_among;
use super::{FORMAT_VERSION, RunPath, tables};
use crate::pending_views::PendingViews;
use crate::{Error, Resource, Result};
use duckdb::{Config, Connection};
use memlens_os::address_space_left;
use std::collections::HashSet;
use std::fmt::Display;

/// What DuckDB maps to start, to attach a run and to answer a small query, with some to spare.
const LEAST_ADDRESS_SPACE: u64 = 96 << 20;

/// An in-memory database that never fetches or loads an extension unasked.
pub(crate) fn connect(settings: &[(&str, &str)]) -> Result<Connection> {
    let failed = |cause: &dyn Display| {
        let cause = first_line(cause);
        Error::exhausted(&cause).unwrap_or(Error::Engine(cause))
    };
    #[cfg(packed_duckdb)]
    crate::engine::load().map_err(|cause| failed(&cause))?;
    let left = address_space_left();
    if let Some(left) = left.filter(|&left| left < LEAST_ADDRESS_SPACE) {
        let cause = format!("only {} MiB of address space is left for DuckDB", left >> 20);
        return Err(Error::Exhausted { resource: Resource::Memory, cause });
    }
    // Each thread would take its stack and its allocator's reserves out of what is left.
    let frugal = left.iter().flat_map(|_| &[("threads", "1"), ("async_threads", "0")]);
    let open = || {
        let mut config = Config::default().enable_autoload_extension(false)?;
        for (name, value) in frugal.chain(settings) {
            config = config.with(name, value)?;
        }
        Connection::open_in_memory_with_flags(config)
    };
    open().map_err(|cause| failed(&cause))
}

/// Text as an SQL literal.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// DuckDB follows some messages with a stack trace or with our own SQL.
pub(crate) fn first_line(error: &dyn Display) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

/// Returns a view `stored.TABLE` for each table: the rows of all `runs`, with a `run` column. A table
/// that a file lacks is empty there, and a column that it lacks is NULL.
pub(crate) fn attach(database: &Connection, files: &[RunPath]) -> Result<PendingViews> {
    for file in files {
        let (run, path) = (file.run, quote(&file.to_open().to_string_lossy()));
        (database.execute_batch(&format!("ATTACH {path} AS run_{run} (TYPE duckdb, READ_ONLY)")))
            .map_err(|cause| file.explain(&cause))?;
    }
    let failed = |cause: duckdb::Error| explain_among(files, &cause);
    let present = plain_tables(database).map_err(failed)?;
    for file in files {
        let run = file.run;
        if !present.contains(&(format!("run_{run}"), "run".into())) {
            return Err(file.damaged("it describes no run"));
        }
        let format = database
            .query_row(&format!("SELECT format FROM run_{run}.main.run"), [], |row| row.get(0))
            .map_err(|cause| file.explain(&cause))?;
        if format > FORMAT_VERSION {
            let path = file.path.clone();
            return Err(Error::NewerFormat { path, found: format, known: FORMAT_VERSION });
        }
    }
    database.execute_batch("CREATE SCHEMA stored").map_err(failed)?;
    Ok(stored_views(files, &present))
}

/// Each with its database.
type Tables = HashSet<(String, String)>;

/// Only these are read: a view or a computed column would run SQL that came with the file.
fn plain_tables(database: &Connection) -> duckdb::Result<Tables> {
    let query = "SELECT database_name, table_name FROM duckdb_tables()
                 WHERE schema_name = 'main' AND NOT contains(sql, 'GENERATED')";
    database.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// A query with the columns of the table's `stored` view.
pub(crate) fn no_rows(table: &tables::Table) -> String {
    let columns = table.schema().map(|(column, kind)| format!(", NULL::{kind} AS {column}"));
    format!("SELECT NULL::BIGINT AS run{} WHERE false", columns.collect::<String>())
}

fn stored_views(files: &[RunPath], present: &Tables) -> PendingViews {
    let mut views = PendingViews::default();
    for table in tables::all() {
        let name = table.name;
        let mut query = no_rows(&table);
        let runs = files.iter().map(|file| file.run);
        for run in runs.filter(|run| present.contains(&(format!("run_{run}"), name.into()))) {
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
