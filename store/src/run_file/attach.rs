//! Opens run files of any age so that they all look like today's tables.

use super::run_path::{RunPath, explain_among};
use super::tables::{self, FORMAT_VERSION};
use crate::database::{quote, select, select_value};
use crate::pending_views::PendingViews;
use crate::{Error, Result};
use duckdb::Connection;
use std::collections::HashSet;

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
        let format = select_value(database, &format!("SELECT format FROM run_{run}.main.run"))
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
    let tables =
        select(database, query, |row| Ok((row.get("database_name")?, row.get("table_name")?)))?;
    Ok(tables.into_iter().collect())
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
