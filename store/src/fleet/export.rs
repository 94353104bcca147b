//! Writes runs into a Parquet folder, which other processes may be reading or adding to.

use crate::database::{first_line, literal_pattern, quote, select_value, sql_error};
use crate::partitions::{RUNS, partition};
use crate::scratch::Scratch;
use crate::sql::{Session, VIEWS};
use crate::{Error, Result, RunId, Store};
use duckdb::Connection;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "data.parquet";

/// Ids have 15 digits, which JSON readers and spreadsheets keep exactly. Among a million runs, the
/// chance that any two collide is 1 in 1,800. The formula is part of the format.
const ID: &str = "SELECT coalesce(
        try_cast($1::VARCHAR ->> 'fleet_id' AS BIGINT),
        (100_000_000_000_000 + md5_number_lower($1::VARCHAR) % 900_000_000_000_000)::BIGINT) AS id";

/// The id of the run whose file has this description.
pub(crate) fn id_of(database: &Connection, description: &str) -> duckdb::Result<i64> {
    database.query_row(ID, [description], |row| row.get("id"))
}

pub struct Exporter {
    folder: PathBuf,
    /// In the folder, so that a rename puts a file in place.
    drafts: Scratch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exported {
    /// The run's id in the folder.
    pub id: i64,
    /// `None` if the folder had the run already.
    pub bytes: Option<u64>,
}

impl Exporter {
    /// Creates the folder if need be.
    pub fn create(folder: &Path) -> Result<Self> {
        let store = Store::at(folder);
        let folder = store.path().to_owned();
        if store.catalog_path().exists() {
            return Err(unwritable(
                &folder,
                "it is a store, and Parquet needs a folder of its own",
            ));
        }
        if folder.is_file() {
            return Err(unwritable(&folder, "it is a file, and Parquet is written as a folder"));
        }
        if folder.to_str().is_none() {
            return Err(unwritable(&folder, "DuckDB needs a path that is valid UTF-8"));
        }
        let drafts = Scratch::create(&folder).map_err(|cause| unwritable(&folder, cause))?;
        Ok(Self { folder, drafts })
    }

    /// `session` must hold `run` alone. No file appears before all are written.
    pub fn add(&self, session: &Session, run: RunId) -> Result<Exported> {
        let database = session.database()?;
        let id = select_value(database, "SELECT info FROM stored.run")
            .and_then(|description: String| id_of(database, &description))
            .map_err(sql_error)?;
        let mut views: Vec<_> = VIEWS.iter().map(|view| view.name).collect();
        views.sort_by_key(|&view| view == RUNS);
        let target = |view| partition(&self.folder, view, id).join(FILE_NAME);
        if views.iter().all(|view| is_whole(&target(view)))
            && has_same_command(database, run, &target(RUNS))
        {
            return Ok(Exported { id, bytes: None });
        }

        let failed = |cause: std::io::Error| unwritable(&self.folder, cause);
        let (draft, mut bytes) = (|view| self.drafts.path().join(view), 0);
        for &view in &views {
            // The folder's name gives `run`, and pyarrow refuses to find it in the file as well.
            let rows = match view {
                RUNS => format!(
                    "SELECT * EXCLUDE (run) REPLACE ({id}::BIGINT AS id),
                         nullif({}, '') AS host, id AS local_id
                     FROM runs WHERE id = {run}",
                    quote(&host_name())
                ),
                view => format!("SELECT * EXCLUDE (run) FROM {view}"),
            };
            let path = quote(&draft(view).to_string_lossy());
            let copy = format!("COPY ({rows}) TO {path} (FORMAT parquet, COMPRESSION zstd)");
            database.execute_batch(&copy).map_err(|cause| {
                let cause = format!("{} (in `{view}` of run {run})", first_line(&cause));
                unwritable(&self.folder, cause)
            })?;
            let file = File::options().write(true).open(draft(view)).map_err(failed)?;
            bytes += file.sync_all().and_then(|()| file.metadata()).map_err(failed)?.len();
        }
        views.iter().try_for_each(|view| place(&draft(view), &target(view))).map_err(failed)?;
        Ok(Exported { id, bytes: Some(bytes) })
    }
}

/// An earlier export may have had the arguments, or lacked them.
fn has_same_command(database: &Connection, run: RunId, exported: &Path) -> bool {
    let query = format!(
        "SELECT command IS NOT DISTINCT FROM (SELECT command FROM runs WHERE id = {run})
         FROM read_parquet({}, hive_partitioning = false)",
        quote(&literal_pattern(exported))
    );
    select_value(database, &query).unwrap_or(false)
}

fn place(draft: &Path, target: &Path) -> std::io::Result<()> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(draft, target)
}

/// A copy that was cut off lacks Parquet's closing mark, and is then written again.
fn is_whole(path: &Path) -> bool {
    let mut mark = [0; 4];
    let read = File::open(path)
        .and_then(|mut file| file.seek(SeekFrom::End(-4)).and_then(|_| file.read_exact(&mut mark)));
    read.is_ok() && &mark == b"PAR1"
}

fn unwritable(folder: &Path, cause: impl Display) -> Error {
    Error::Export { path: folder.into(), cause: cause.to_string() }
}

#[cfg(unix)]
fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes no more than the length that it is given.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

#[cfg(not(unix))]
fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
