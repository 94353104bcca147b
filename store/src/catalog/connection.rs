//! Opens the SQLite file, and starts it afresh if it is missing, damaged or of an older version.

use crate::{Error, Result, Store};
use memlens_os::ownership::open_private;
use memlens_rows::table::{ColumnError, Datum, Record};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params};
use std::path::Path;
use std::time::Duration;

const VERSION: i64 = 5;
const SCHEMA: &str = include_str!("schema.sql");

/// Readers never wait. A writer waits for another to finish its run.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn open(store: &Store) -> Result<Connection> {
    let path = store.catalog_path();
    if let Some(connection) = open_current(&path)? {
        return Ok(connection);
    }
    let _housekeeping = store.lock()?;
    if let Some(connection) = open_current(&path)? {
        return Ok(connection);
    }
    // Built aside and renamed, so that nobody can open a catalog that has no tables yet.
    let fresh = store.runs_directory().join(".catalog");
    remove(&fresh);
    open_private(&fresh).map_err(Error::io("create", &path))?;
    create(&fresh, last_id(&path).unwrap_or(0)).map_err(explain(&path))?;
    remove(&path);
    std::fs::rename(&fresh, &path).map_err(Error::io("create", &path))?;
    connect(&path).map_err(explain(&path))
}

/// For damage that shows only after opening.
pub(super) fn discard(store: &Store) -> Result<()> {
    let _housekeeping = store.lock()?;
    remove(&store.catalog_path());
    Ok(())
}

/// A stand-in for when the disk is full or read-only.
pub(super) fn in_memory() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.execute_batch(SCHEMA)?;
    Ok(connection)
}

fn open_current(path: &Path) -> Result<Option<Connection>> {
    if !path.exists() {
        return Ok(None);
    }
    let opened = connect(path).and_then(|connection| {
        let version: i64 =
            connection.pragma_query_value(None, "user_version", |row| row.get("user_version"))?;
        Ok((connection, version))
    });
    match opened.map_err(explain(path)) {
        Ok((connection, VERSION)) => Ok(Some(connection)),
        Ok((_, found)) if found > VERSION => {
            Err(Error::NewerFormat { path: path.into(), found, known: VERSION })
        }
        Ok(_) | Err(Error::DamagedCatalog { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(PATIENCE)?;
    // A commit that a power cut undoes is made again from the run file.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304")?;
    Ok(connection)
}

/// The highest that a run has had, which an older catalog hands on so that it is not used again.
fn last_id(path: &Path) -> rusqlite::Result<i64> {
    connect(path)?.query_row("SELECT seq FROM sqlite_sequence", [], |row| row.get("seq"))
}

fn create(path: &Path, last_id: i64) -> rusqlite::Result<()> {
    Connection::open(path)?.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = FULL;
         BEGIN; {SCHEMA} INSERT INTO sqlite_sequence VALUES ('runs', {last_id});
         PRAGMA user_version = {VERSION}; COMMIT; PRAGMA journal_mode = WAL"
    ))
}

fn remove(path: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let _ = std::fs::remove_file(name);
    }
}

/// Converts each row of a query's result.
pub(super) fn select<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    mut convert: impl FnMut(&Record<'_>) -> Result<T, ColumnError>,
) -> rusqlite::Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    let names = Vec::from_iter(statement.column_names().map(String::from));
    let rows = statement.query_map(parameters, |row| {
        let datum = |index: usize| match row.get_ref(index) {
            Ok(ValueRef::Null) => Datum::Null,
            Ok(ValueRef::Integer(value)) => Datum::Integer(value),
            Ok(value) => value.as_str().map_or(Datum::Other, |text| Datum::Text(text.into())),
            Err(_) => Datum::Other,
        };
        convert(&Record { names: &names, datum: &datum }).map_err(unconvertible)
    });
    rows?.collect()
}

/// This is the one variant that shows its cause alone.
pub(super) fn unconvertible(
    cause: impl std::error::Error + Send + Sync + 'static,
) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(cause.into())
}

/// For `map_err`.
pub(super) fn explain(path: &Path) -> impl Fn(rusqlite::Error) -> Error {
    move |error| {
        let (path, cause) = (path.into(), error.to_string());
        let Some(failure) = error.sqlite_error() else {
            return Error::DamagedCatalog { path, cause };
        };
        match failure.code {
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown => {
                Error::DamagedCatalog { path, cause }
            }
            ErrorCode::DiskFull => Error::DiskFull { path },
            _ if failure.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE => {
                Error::DiskFull { path }
            }
            // SQLite does not say why it cannot open a file, so the system is asked.
            ErrorCode::CannotOpen if let Err(why) = open_enough_descriptors() => {
                Error::io("use the catalog", &path)(why)
            }
            _ => Error::failed("use the catalog", &path, cause),
        }
    }
}

/// As many as the catalog, its log and its shared memory take. Closing one of those files themselves
/// would drop SQLite's locks on it.
fn open_enough_descriptors() -> std::io::Result<()> {
    (0..2).map(|_| std::io::pipe()).collect::<Result<Vec<_>, _>>().map(drop)
}

/// Tells a file from another that later takes its name.
#[cfg(unix)]
pub(super) fn identity(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| std::os::unix::fs::MetadataExt::ino(&file))
}

/// An open file cannot be replaced here.
#[cfg(not(unix))]
pub(super) fn identity(path: &Path) -> Option<u64> {
    path.exists().then_some(0)
}
