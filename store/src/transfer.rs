//! Takes in a run file from another store.
//!
//! A DuckDB file can hold SQL, in views, macros and computed columns. So the file itself never
//! enters the store: it is opened with no access to anything else, must consist of plain tables, and
//! its rows are written anew. That also reads every block, and so checks every checksum.

use crate::catalog::Publisher;
use crate::partial::Partial;
use crate::rows::RunInfo;
use crate::run_file::tables::{self, Table};
use crate::run_file::{Output, connect, first_line, quote};
use crate::{Error, FORMAT_VERSION, Result, Run, RunFile, RunId, Store, writer};
use duckdb::Connection;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};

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
    Store(Error),
}

impl From<duckdb::Error> for Failure {
    fn from(cause: duckdb::Error) -> Self {
        Self::Refused(format!("it is damaged: {}", first_line(&cause)))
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
    let partial = Partial::create(store)?;
    // Our own copy cannot change while it is checked, and has no log beside it to replay.
    let copy = partial.run_path();
    let copied = File::create(&copy).and_then(|mut copy| io::copy(file, &mut copy));
    copied.map_err(Error::io("copy a run to", store.path()))?;
    let copy = copy.to_string_lossy();
    adopt(store, &partial, &copy, name).map_err(|failure| match failure {
        Failure::Store(error) => error,
        Failure::Refused(cause) => {
            Error::Refused { origin: origin.into(), cause: cause.replace(&*copy, origin) }
        }
    })
}

fn adopt(
    store: &Store,
    partial: &Partial,
    copy: &str,
    name: Option<String>,
) -> Result<Run, Failure> {
    let incoming = Incoming::open(copy)?;
    let (text, mut info) = incoming.description()?;
    let is_renamed = name.is_some() && name != info.name;
    info.name = name.or(info.name);

    // A store of its own, so that the run is read once in the usual way before anyone sees it.
    let staging = Store::at(partial.run_path().with_extension("store"));
    staging.create()?;
    let draft = staging.run_path(RunId(1));
    let mut output = Output::start(draft.clone(), store.path())?;
    // The text decides the run's id in Parquet, so it stays as it is if it can.
    output.append(if is_renamed {
        tables::run(Some(&info))
    } else {
        tables::run_as(Some(text))
    })?;
    for table in tables::all().iter().filter(|table| table.name != "run") {
        incoming.copy(table, &mut output)?;
    }
    output.begin_commit();
    output.wait()?;
    let index = RunFile::open(&staging, RunId(1))?.index()?;

    let mut catalog = Publisher::open(store)?;
    let _id_is_ours = store.lock()?;
    let pending = catalog.begin(info, &index)?;
    writer::put_in_place(store, &draft, pending.id())?;
    Ok(pending.commit())
}

struct Incoming {
    database: Connection,
    /// Each with its table.
    columns: HashSet<(String, String)>,
}

impl Incoming {
    fn open(path: &str) -> Result<Self, Failure> {
        let database = connect(&[("temp_directory", ""), ("threads", "1")])
            .map_err(|cause| Error::Sql(cause.to_string()))?;
        let allowed = ["", ".wal", ".wal.checkpoint", ".wal.recovery"];
        database.execute_batch(&format!(
            "SET allowed_paths = [{}]; SET enable_external_access = false;
             SET lock_configuration = true; ATTACH {} AS incoming (TYPE duckdb, READ_ONLY)",
            allowed.map(|end| quote(&format!("{path}{end}"))).join(", "),
            quote(path)
        ))?;
        for (things, source) in FOREIGN {
            let query = format!("SELECT count(*) > 0 FROM {source}");
            if database.query_row(&query, [], |row| row.get(0))? {
                return Err(Failure::Refused(format!("it has {things}, which no run file has")));
            }
        }
        let query =
            "SELECT table_name, column_name FROM duckdb_columns() WHERE database_name = 'incoming'";
        let columns = (database.prepare(query)?)
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_, _>>()?;
        Ok(Self { database, columns })
    }

    fn has(&self, table: &str, column: &str) -> bool {
        self.columns.contains(&(table.into(), column.into()))
    }

    /// As text, and parsed.
    fn description(&self) -> Result<(String, RunInfo), Failure> {
        let refused = |cause: &str| Err(Failure::Refused(cause.into()));
        if !self.has("run", "format") || !self.has("run", "info") {
            return refused("it is a DuckDB database, but no memlens run");
        }
        let query = "SELECT format, info FROM incoming.main.run";
        let (format, text): (i64, String) =
            self.database.prepare(query)?.query_one([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        if format > FORMAT_VERSION {
            return refused(&format!(
                "it has format {format}, and this memlens reads up to {FORMAT_VERSION}. Upgrade memlens"
            ));
        }
        if self.has("contexts", "id")
            && !self.database.query_row(CONTEXTS_ARE_A_TREE, [], |row| row.get::<_, bool>(0))?
        {
            return refused("it is damaged: its calling contexts are no tree");
        }
        match serde_json::from_str(&text) {
            Ok(info) => Ok((text, info)),
            Err(cause) => refused(&format!("its description is damaged: {cause}")),
        }
    }

    /// What the file lacks becomes NULL, and what a newer memlens added is left behind.
    fn copy(&self, table: &Table, output: &mut Output) -> Result<(), Failure> {
        if !table.schema().any(|(column, _)| self.has(table.name, column)) {
            return Ok(());
        }
        let cast = |(column, kind)| {
            format!("{}::{kind}", if self.has(table.name, column) { column } else { "NULL" })
        };
        let columns = table.schema().map(cast).collect::<Vec<_>>().join(", ");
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
