//! Serves a Parquet folder through the public views.

use super::Folder;
use crate::database::{first_line, literal_pattern, quote, select, select_value, sql_error};
use crate::partitions::{PARTITION_PREFIX, RUNS};
use crate::sql::VIEWS;
use crate::{Error, Result};
use duckdb::Connection;
use itertools::Itertools;
use memlens_rows::row;
use memlens_rows::table::Columns;
use std::path::PathBuf;

row! {
    /// A run of a Parquet folder.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct FleetRun {
        pub id: i64 as ["run"],
        pub name: Option<String>,
        /// The machine that exported it, and its id in the store there.
        pub host: Option<String>,
        pub local_id: Option<i64>,
    }
}

/// The views that are still empty shells. Binding one reads the footer of each of its files, so
/// that waits until a statement names it.
#[derive(Default)]
pub(crate) struct Unbound {
    views: Vec<(&'static str, Vec<PathBuf>)>,
    /// For each view that some runs lack, how many do.
    pub lacking: Vec<(&'static str, usize)>,
}

impl Unbound {
    /// Binds `runs` to the whole folder, and lists it.
    pub fn list_runs(database: &Connection, folder: &Folder) -> Result<Vec<FleetRun>> {
        let files = folder.runs().into_iter().flat_map(|run| folder.files(RUNS, run));
        bind(database, RUNS, &files.collect::<Vec<_>>())?;
        let query = "SELECT run, name::VARCHAR AS name, host::VARCHAR AS host,
                         try_cast(local_id AS BIGINT) AS local_id
                     FROM runs ORDER BY started_at, run";
        select(database, query, FleetRun::from_record).map_err(sql_error)
    }

    pub fn of(folder: &Folder, runs: &[i64]) -> Self {
        let mut unbound = Self::default();
        for view in VIEWS.iter().map(|view| view.name).filter(|&view| view != RUNS) {
            let files: Vec<_> = runs.iter().map(|&run| folder.files(view, run)).collect();
            let lacking = files.iter().filter(|files| files.is_empty()).count();
            unbound.lacking.extend((lacking > 0).then_some((view, lacking)));
            unbound.views.push((view, files.concat()));
        }
        unbound
    }

    pub fn bind_for(&mut self, database: &Connection, statement: &str) -> Result<()> {
        if self.views.is_empty() {
            return Ok(());
        }
        let statement = statement.to_lowercase();
        let words: Vec<_> = statement.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        // These can put a name together, or would lose the binding in a rollback.
        let needs_all = ["query", "query_table", "begin"].iter().any(|word| words.contains(word));
        let is_needed = |(view, _): &(&str, _)| needs_all || words.contains(view);
        while let Some(position) = self.views.iter().position(is_needed) {
            let (view, files) = &self.views[position];
            bind(database, view, files)?;
            self.views.remove(position);
        }
        Ok(())
    }
}

/// The shell's columns come first, so that what an older export lacks is NULL.
fn bind(database: &Connection, view: &str, files: &[PathBuf]) -> Result<()> {
    let describe = format!(
        "SELECT string_agg('NULL::' || column_type || ' AS \"' || column_name || '\"', ', ')
         FROM (DESCRIBE {view})"
    );
    let mut shell: String = select_value(database, &describe).map_err(sql_error)?;
    if view == RUNS {
        shell += ", NULL::VARCHAR AS host, NULL::BIGINT AS local_id";
    }
    let mut rows = format!("SELECT {shell} WHERE false");
    if !files.is_empty() {
        let files = files.iter().map(|file| quote(&literal_pattern(file))).join(", ");
        // DuckDB's own reading of partitions would also take columns from the folders above.
        rows += &format!(
            " UNION ALL BY NAME SELECT
                regexp_extract(memlens_path, '{PARTITION_PREFIX}(-?[0-9]+).[^/\\\\]*$', 1)::BIGINT AS run,
                COLUMNS(lambda name: name NOT IN ('run', 'memlens_path'))
             FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false,
                 filename = 'memlens_path')"
        );
    }
    if view == RUNS {
        rows = format!("SELECT * REPLACE (run AS id) FROM ({rows})");
    }
    (database.execute_batch(&format!("CREATE OR REPLACE VIEW {view} AS {rows}"))).map_err(|cause| {
        let cause = first_line(&cause);
        Error::exhausted(&cause).unwrap_or(Error::DamagedExport { view: view.into(), cause })
    })
}
