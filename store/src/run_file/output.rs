//! The thread that writes a run file. Starting DuckDB takes longer than a short program runs, so
//! it happens here, beside the recording.

use super::filled_columns::FilledColumns;
use super::tables::{self, Table};
use crate::database::{connect_with_one_thread, first_line, quote};
use crate::{Error, Result};
use duckdb::arrow::array::Array;
use duckdb::arrow::record_batch::RecordBatch;
use duckdb::{Appender, Connection};
use itertools::Itertools;
use memlens_os::with_signals_blocked;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

/// The chunks that may wait for DuckDB: some tens of megabytes.
const QUEUE: usize = 192;
/// A chunk takes one more place in the queue for each time that it has this many bytes.
const PLACE_BYTES: usize = 128 << 10;
/// Accesses come while the program runs, and must not wait for DuckDB to start.
const ACCESS_PLACE_BYTES: usize = 512 << 10;

/// A pause this long means that the recorder is computing, and has left a core free.
const PAUSE: Duration = Duration::from_millis(10);
/// Fewer cells take less time to compress than an extra checkpoint does.
const WORTH_SAVING: usize = 200_000;
/// A checkpoint compresses each table's last row group anew, which has up to about this many cells.
/// So the more has been saved, the more must be new.
const ROW_GROUP_CELLS: usize = 2_000_000;

/// DuckDB keeps what it has written in memory, up to this much.
const MEMORY_BYTES: usize = 56 << 20;
/// An appender's rows count against that, and cannot be evicted until it is flushed.
const UNFLUSHED_BYTES: usize = 8 << 20;
/// DuckDB needs 2,048 rows in memory at once, unless their row group has fewer. So rows that are
/// longer than this go into small groups, which a checkpoint closes.
const LONG_ROW_BYTES: usize = 4096;
const LONG_GROUP_BYTES: usize = 16 << 20;

/// A file that is not finished is thrown away, so it needs no log. The storage version is pinned
/// so that upgrading DuckDB does not change what is written; later versions have no dictionary
/// compression without FSST. Smaller blocks disable bit packing.
const OPTIONS: &str =
    "TYPE duckdb, RECOVERY_MODE 'no_wal_writes', STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 65536";

enum Message {
    Rows(Table),
    /// Only takes a place.
    Weight,
    Commit,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Output {
    queue: Option<SyncSender<Message>>,
    thread: Option<JoinHandle<Result<Option<Connection>, Failure>>>,
    outcome: Result<()>,
    /// Has let go of the file. Shutting it down is slow, so that waits until the run is in place.
    engine: Option<Connection>,
    store: PathBuf,
}

impl Output {
    pub fn start(path: PathBuf, store: &Path) -> Result<Self> {
        let Some(path) = path.to_str().map(str::to_owned) else {
            let cause = "DuckDB needs a path that is valid UTF-8".into();
            return Err(Error::Io { action: "write to", path: store.into(), cause });
        };
        let (queue, messages) = sync_channel(QUEUE);
        let builder = std::thread::Builder::new().name("run-writer".into());
        let thread = with_signals_blocked(|| builder.spawn(move || write(&path, messages)))
            .map_err(Error::io("start a thread to write to", store))?;
        Ok(Self {
            queue: Some(queue),
            thread: Some(thread),
            outcome: Ok(()),
            engine: None,
            store: store.into(),
        })
    }

    pub fn append(&mut self, rows: Table) -> Result<()> {
        let bytes = bytes_of(&rows);
        let is_empty = rows.cells() == 0;
        let place = if rows.name == "accesses" { ACCESS_PLACE_BYTES } else { PLACE_BYTES };
        let weights = (0..bytes / place).map(|_| Message::Weight);
        let mut messages = [Message::Rows(rows)].into_iter().chain(weights);
        let is_sent = |queue: &SyncSender<_>| is_empty || messages.all(|it| queue.send(it).is_ok());
        if self.queue.as_ref().is_some_and(is_sent) { Ok(()) } else { self.wait() }
    }

    /// [`Output::wait`] gives the result.
    pub fn begin_commit(&mut self) {
        if let Some(queue) = self.queue.take() {
            let _ = queue.send(Message::Commit);
        }
    }

    /// Returns when the file is closed.
    pub fn wait(&mut self) -> Result<()> {
        self.queue = None;
        if let Some(thread) = self.thread.take() {
            let result = thread.join().unwrap_or_else(|_| Err("its writer panicked".into()));
            self.outcome = result.map(|engine| self.engine = engine).map_err(|cause| {
                match cause.downcast::<Error>() {
                    Ok(error) => *error,
                    Err(cause) => Error::failed("write a run to", &self.store, first_line(&cause)),
                }
            });
        }
        self.outcome.clone()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

fn bytes_of(rows: &Table) -> usize {
    rows.columns.iter().map(|column| column.1.get_buffer_memory_size()).sum()
}

fn write(path: &str, messages: Receiver<Message>) -> Result<Option<Connection>, Failure> {
    let (limit, spill) = (format!("{MEMORY_BYTES}B"), format!("{path}.tmp"));
    // A second thread spins while it waits, on a core that the analysis needs.
    let database =
        connect_with_one_thread(&[("memory_limit", &limit), ("temp_directory", &spill)])?;
    // Trying these two on each column takes a third of the time, and saves an eighth of the size.
    let mut script = String::from("SET disabled_compression_methods = 'fsst,rle';");
    script += &format!("ATTACH {} AS output ({OPTIONS}); USE output; BEGIN;", quote(path));
    for table in tables::all() {
        let columns = table.schema().map(|(name, kind)| format!("{name} {kind}")).join(", ");
        script += &format!("CREATE TABLE {} ({columns});", table.name);
    }
    database.execute_batch(&script)?;

    let mut appenders = HashMap::new();
    let (mut saved, mut unsaved, mut filled) = (0, 0, FilledColumns::default());
    let (mut unflushed, mut long_bytes, mut largest) = (0, 0, 0);
    loop {
        let worth_saving = (saved / 2).clamp(WORTH_SAVING, ROW_GROUP_CELLS);
        let patience = if unsaved < worth_saving { Duration::MAX } else { PAUSE };
        match messages.recv_timeout(patience) {
            Ok(Message::Rows(mut rows)) => {
                let changes = filled.fit(&mut rows);
                if !changes.is_empty() {
                    flush(&mut appenders)?;
                    database.execute_batch(&format!("COMMIT; {changes} BEGIN"))?;
                }
                let bytes = bytes_of(&rows);
                if bytes > LONG_ROW_BYTES * rows.cells() / rows.columns.len().max(1) {
                    long_bytes += bytes;
                }
                if bytes > largest.max(UNFLUSHED_BYTES) {
                    largest = bytes;
                    let limit = MEMORY_BYTES + 4 * largest;
                    database.execute_batch(&format!("SET memory_limit = '{limit}B'"))?;
                }
                (unsaved, unflushed) = (unsaved + rows.cells(), unflushed + bytes);
                let appender = match appenders.entry(rows.name) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry
                        .insert(database.appender_to_catalog_and_db(rows.name, "output", "main")?),
                };
                appender.append_record_batch(RecordBatch::try_from_iter(rows.columns)?)?;
                if unflushed > UNFLUSHED_BYTES || long_bytes > LONG_GROUP_BYTES {
                    flush(&mut appenders)?;
                    unflushed = 0;
                }
                if long_bytes > LONG_GROUP_BYTES {
                    // Vacuuming would merge the small groups.
                    database.execute_batch(
                        "COMMIT; SET max_vacuum_tasks = 0; CHECKPOINT output; BEGIN",
                    )?;
                    (unsaved, long_bytes) = (0, 0);
                }
            }
            Err(RecvTimeoutError::Timeout) => {
                flush(&mut appenders)?;
                database.execute_batch("COMMIT; CHECKPOINT output; BEGIN")?;
                (saved, unsaved) = (saved + unsaved, 0);
            }
            Ok(Message::Weight) => {}
            Ok(Message::Commit) => break,
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
    flush(&mut appenders)?;
    database.execute_batch("COMMIT; CHECKPOINT output; USE memory; DETACH output")?;
    drop(appenders);
    Ok(Some(database))
}

/// Dropping an appender flushes it too, but hides the error.
fn flush(appenders: &mut HashMap<&str, Appender<'_>>) -> duckdb::Result<()> {
    appenders.drain().try_for_each(|(_, mut appender)| appender.flush())
}
