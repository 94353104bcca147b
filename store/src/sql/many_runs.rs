//! Serves more runs than can be attached at once. Each attached file takes a descriptor and 5 MB.
//!
//! When a statement first needs a table, its rows are copied from a few runs at a time into Parquet
//! files in the session's directory. The `stored` views read whatever files are there.

use super::views::VIEWS;
use crate::database::{connect_with_one_thread, first_line, literal_pattern, quote};
use crate::pending_views::{PendingViews, names, views_behind};
use crate::run_file::tables::{self, Table};
use crate::run_file::{RunPath, attach, explain_among, no_rows};
use crate::{Error, Result};
use duckdb::Connection;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) const MOST_ATTACHED: usize = 24;

/// Reading a Parquet file takes memory in proportion to its groups of rows, and so does writing it.
const PARQUET: &str = "FORMAT parquet, COMPRESSION lz4_raw, ROW_GROUP_SIZE 32768";

pub(super) struct ManyRuns {
    files: Vec<RunPath>,
    directory: PathBuf,
    uncopied: Vec<Table>,
}

impl ManyRuns {
    /// Also gives the `stored` views, which have no rows yet.
    pub fn new(
        database: &Connection,
        files: Vec<RunPath>,
        directory: &Path,
    ) -> Result<(Self, PendingViews)> {
        let many = Self { files, directory: directory.into(), uncopied: tables::all() };
        let mut views = PendingViews::default();
        let mut script =
            String::from("CREATE SCHEMA stored; SET enable_external_file_cache = false;");
        for table in &many.uncopied {
            // A pattern must match a file, and the first file decides the columns.
            script += &many.copy_statement(&no_rows(table), table, 0);
            let pattern = literal_pattern(&directory.join(table.name)) + "-*.parquet";
            let query =
                format!("FROM read_parquet({}, hive_partitioning = false)", quote(&pattern));
            views.add(view_name(table), query);
        }
        database.execute_batch(&script).map_err(|cause| many.unwritable(&cause))?;
        Ok((many, views))
    }

    /// Copies the tables that `statement` may read. Setting `interrupted` stops that.
    pub fn copy_for(&mut self, statement: &str, interrupted: &AtomicBool) -> Result<()> {
        let stored: Vec<_> = self.uncopied.iter().map(view_name).collect();
        let queries = Vec::from_iter(VIEWS.iter().map(|view| (view.name, view.query())));
        let public = queries.iter().map(|(name, query)| (*name, &**query));
        let needed = views_behind(statement, stored.iter().map(|name| (&**name, "")).chain(public));
        // These can put a name together.
        let needs_all =
            names(statement).iter().any(|word| word == "query" || word == "query_table");
        let is_needed = |table: &Table| needs_all || needed.contains(&view_name(table));
        let tables: Vec<_> = self.uncopied.iter().filter(|table| is_needed(table)).collect();
        if tables.is_empty() {
            return Ok(());
        }
        interrupted.store(false, Ordering::Relaxed);
        for (number, files) in (1..).zip(self.files.chunks(MOST_ATTACHED)) {
            if interrupted.load(Ordering::Relaxed) {
                return Err(Error::Sql("Interrupted".into()));
            }
            self.copy(files, &tables, number)?;
        }
        self.uncopied.retain(|table| !is_needed(table));
        Ok(())
    }

    /// In a database of its own, which the user's settings and transactions do not reach.
    fn copy(&self, files: &[RunPath], tables: &[&Table], number: u32) -> Result<()> {
        let spill = self.directory.join("copy.tmp");
        let settings = [("memory_limit", "192MB"), ("temp_directory", &spill.to_string_lossy())];
        let database = connect_with_one_thread(&settings)?;
        let views = attach(&database, files)?;
        for table in tables {
            let columns =
                table.schema().map(|(column, kind)| format!(", {column}::{kind} AS {column}"));
            let rows =
                format!("SELECT run{} FROM stored.{}", columns.collect::<String>(), table.name);
            (views.define_for(&database, &rows))
                .and_then(|()| database.execute_batch(&self.copy_statement(&rows, table, number)))
                .map_err(|cause| {
                    let is_of_copy = cause.to_string().contains(".parquet");
                    if is_of_copy { self.unwritable(&cause) } else { explain_among(files, &cause) }
                })?;
        }
        Ok(())
    }

    fn copy_statement(&self, rows: &str, table: &Table, number: u32) -> String {
        let path = self.directory.join(format!("{}-{number:06}.parquet", table.name));
        format!("COPY ({rows}) TO {} ({PARQUET});", quote(&path.to_string_lossy()))
    }

    fn unwritable(&self, cause: &duckdb::Error) -> Error {
        Error::failed("copy the runs' rows to", &self.directory, first_line(cause))
    }
}

fn view_name(table: &Table) -> String {
    format!("stored.{}", table.name)
}
