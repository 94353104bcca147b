//! Takes in a run file from another store, or makes one for it.
//!
//! A DuckDB file can hold SQL, in views, macros and computed columns. So the file itself never
//! enters the store: it is opened with no access to anything else, must consist of plain tables, and
//! its rows are written anew. That also reads every block, and so checks every checksum.

use crate::database::{connect_with_one_thread, first_line, quote, select, select_value};
use crate::run_file::tables::{self, Table};
use crate::run_file::{Output, RunPath, is_damage};
use crate::scratch::Scratch;
use crate::{Error, FORMAT_VERSION, Result, Run, RunFile, RunId, Store, catalog, fleet};
use duckdb::Connection;
use itertools::Itertools;
use memlens_rows::RunInfo;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// How many of a file's first bytes [`is_run_file`] needs.
pub const RUN_FILE_HEAD: usize = 12;

/// Whether a file that begins so is DuckDB's.
pub fn is_run_file(head: &[u8]) -> bool {
    head.get(8..RUN_FILE_HEAD) == Some(b"DUCK")
}

/// Each counts things that memlens never writes. Listing columns would bind the views, so it is last.
const FOREIGN: [(&str, &str); 7] = [
    ("views", "duckdb_views() WHERE database_name = 'incoming' AND NOT internal"),
    ("macros", "duckdb_functions() WHERE database_name = 'incoming'"),
    ("indexes", "duckdb_indexes() WHERE database_name = 'incoming'"),
    ("triggers", "duckdb_triggers() WHERE database_name = 'incoming'"),
    ("schemas", "duckdb_schemas() WHERE database_name = 'incoming' AND schema_name <> 'main'"),
    ("constraints", "duckdb_constraints() WHERE database_name = 'incoming'"),
    (
        "computed columns",
        "duckdb_columns() WHERE database_name = 'incoming' AND column_default IS NOT NULL",
    ),
];

/// The `contexts` view follows parents to children, which must come to an end.
const CONTEXTS_ARE_A_TREE: &str = "SELECT count(*) = count(DISTINCT id)
    AND count(*) FILTER (parent >= id) = 0 FROM incoming.main.contexts";

enum Failure {
    /// What is wrong with the file.
    Refused(String),
    Reading(duckdb::Error),
    Store(Error),
}

impl From<duckdb::Error> for Failure {
    fn from(cause: duckdb::Error) -> Self {
        Self::Reading(cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::DamagedRun { cause, .. } => Self::Refused(format!("it is damaged: {cause}")),
            error => Self::Store(error),
        }
    }
}

/// Adds the run in `file` under the store's next id. Errors call the file `origin`. The run keeps
/// its name, unless it is given another.
pub fn import_run_file(
    store: &Store,
    file: &mut dyn Read,
    origin: &str,
    name: Option<String>,
) -> Result<Run> {
    store.create()?;
    let scratch = Scratch::in_store(store)?;
    // Our own copy cannot change while it is checked, and has no log beside it to replay.
    let copy = scratch.run_path();
    let copied = File::create(&copy).and_then(|mut copy| io::copy(file, &mut copy));
    copied.map_err(Error::io("copy a run to", store.path()))?;
    let copy = copy.to_string_lossy();
    let refused = |cause: String| Error::Refused {
        origin: origin.into(),
        cause: cause.replace(&*copy, origin),
    };
    adopt(store, &scratch, &copy, name).map_err(|failure| match failure {
        Failure::Store(error) => error,
        Failure::Refused(cause) => refused(cause),
        Failure::Reading(failure) => {
            let cause = first_line(&failure);
            let verdict = if is_damage(&failure) { "it is damaged: " } else { "" };
            Error::exhausted(&cause).unwrap_or_else(|| refused(format!("{verdict}{cause}")))
        }
    })
}

/// A run's file, written anew [without its arguments](RunInfo::without_arguments). Changing a copy
/// would leave them in a free block.
pub fn copy_without_arguments(store: &Store, run: RunId) -> Result<File> {
    let temporary = std::env::temp_dir();
    let scratch = Scratch::for_spilling().map_or_else(|| Scratch::create(&temporary), Ok);
    let scratch = scratch.map_err(Error::io("write to", &temporary))?;
    let (file, draft) = (RunPath::of(store, run), scratch.run_path());
    let rewrite = || {
        let incoming = Incoming::open(&file.path.to_string_lossy())?;
        incoming.rewrite(&incoming.description()?.without_arguments(), &draft, scratch.path())
    };
    rewrite().map_err(|failure| match failure {
        Failure::Store(error) => error,
        Failure::Refused(cause) => file.damaged(&cause),
        Failure::Reading(cause) => file.explain(&cause),
    })?;
    File::open(&draft).map_err(Error::io("read", &draft))
}

fn adopt(
    store: &Store,
    scratch: &Scratch,
    copy: &str,
    name: Option<String>,
) -> Result<Run, Failure> {
    let incoming = Incoming::open(copy)?;
    let mut info = incoming.description()?;
    // Under another name it is another run in a folder of Parquet.
    if name.is_some() && name != info.name {
        (info.name, info.fleet_id) = (name, None);
        let text = serde_json::to_string(&info).unwrap_or_default();
        info.fleet_id = Some(fleet::id_of(&incoming.database, &text)?);
    }

    // A store of its own, so that the run is read once in the usual way before anyone sees it.
    let staging = Store::at(scratch.run_path().with_extension("store"));
    staging.create()?;
    let draft = staging.run_path(RunId(1));
    incoming.rewrite(&info, &draft, store.path())?;
    let index = RunFile::open(&staging, RunId(1))?.index()?;
    Ok(catalog::publish(store, info, &index, &draft, || Ok(()))?)
}

struct Incoming {
    database: Connection,
    /// Each with its table.
    columns: HashSet<(String, String)>,
}

impl Incoming {
    fn open(path: &str) -> Result<Self, Failure> {
        let database = connect_with_one_thread(&[("temp_directory", "")])?;
        let allowed = ["", ".wal", ".wal.checkpoint", ".wal.recovery"];
        database.execute_batch(&format!(
            "SET allowed_paths = [{}]; SET enable_external_access = false;
             SET lock_configuration = true; ATTACH {} AS incoming (TYPE duckdb, READ_ONLY)",
            allowed.map(|end| quote(&format!("{path}{end}"))).join(", "),
            quote(path)
        ))?;
        for (things, source) in FOREIGN {
            let query = format!("SELECT count(*) > 0 FROM {source}");
            if select_value(&database, &query)? {
                return Err(Failure::Refused(format!("it has {things}, which no run file has")));
            }
        }
        let query =
            "SELECT table_name, column_name FROM duckdb_columns() WHERE database_name = 'incoming'";
        let columns =
            select(&database, query, |row| Ok((row.get("table_name")?, row.get("column_name")?)))?;
        Ok(Self { database, columns: columns.into_iter().collect() })
    }

    fn has(&self, table: &str, column: &str) -> bool {
        self.columns.contains(&(table.into(), column.into()))
    }

    /// With its `fleet_id`.
    fn description(&self) -> Result<RunInfo, Failure> {
        let refused = |cause: &str| Err(Failure::Refused(cause.into()));
        if !self.has("run", "format") || !self.has("run", "info") {
            return refused("it is a DuckDB database, but no memlens run");
        }
        let query = "SELECT format, info FROM incoming.main.run";
        let (format, text): (i64, String) = self
            .database
            .prepare(query)?
            .query_one([], |row| Ok((row.get("format")?, row.get("info")?)))?;
        if format > FORMAT_VERSION {
            return refused(&format!(
                "it has format {format}, and this memlens reads up to {FORMAT_VERSION}. Upgrade memlens"
            ));
        }
        if self.has("contexts", "id") && !select_value::<bool>(&self.database, CONTEXTS_ARE_A_TREE)?
        {
            return refused("it is damaged: its calling contexts are no tree");
        }
        match serde_json::from_str(&text) {
            Ok(info) => {
                Ok(RunInfo { fleet_id: Some(fleet::id_of(&self.database, &text)?), ..info })
            }
            Err(cause) => refused(&format!("its description is damaged: {cause}")),
        }
    }

    /// Writes the rows to `draft` under the description `info`. Errors name `place`.
    fn rewrite(&self, info: &RunInfo, draft: &Path, place: &Path) -> Result<(), Failure> {
        let mut output = Output::start(draft.into(), place)?;
        output.append(tables::run(Some(info)))?;
        for table in tables::all().iter().filter(|table| table.name != "run") {
            self.copy(table, &mut output)?;
        }
        output.begin_commit();
        Ok(output.wait()?)
    }

    /// What the file lacks becomes NULL, and what a newer memlens added is left behind.
    fn copy(&self, table: &Table, output: &mut Output) -> Result<(), Failure> {
        if !table.schema().any(|(column, _)| self.has(table.name, column)) {
            return Ok(());
        }
        let cast = |(column, kind)| {
            format!("{}::{kind}", if self.has(table.name, column) { column } else { "NULL" })
        };
        let columns = table.schema().map(cast).join(", ");
        let query = format!("SELECT {columns} FROM incoming.main.{}", table.name);
        let mut rows = self.database.prepare(&query)?;
        let _ = rows.stream_arrow([])?;
        while let Some(chunk) = rows.step()? {
            let names = table.columns.iter().map(|(name, _)| *name);
            let columns = names.zip(chunk.columns().iter().cloned()).collect();
            output.append(Table { name: table.name, columns })?;
        }
        Ok(())
    }
}
