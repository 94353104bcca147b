//! Adds a run to a store.

use crate::catalog::Publisher;
use crate::index::Index;
use crate::partial::Partial;
use crate::run_file::Output;
use crate::run_file::tables::{self, Converter};
use crate::{Error, Resource, Result, Run, RunId, Store};
use memlens_os::ownership::{inherit_owner, make_private};
use memlens_rows::{Batch, RunInfo, Sink, SinkError};
use std::fs::{self, File};
use std::io;
use std::path::Path;

/// DuckDB aborts the process if its thread cannot open a file. A plain recording needs about half
/// of these at once; the rest is for the relay and for the files of modules.
const SPARE_DESCRIPTORS: usize = 24;

/// A [`Sink`] that stores what it is given. The run appears, whole, in [`RunWriter::finish`];
/// a writer that is dropped or killed before then leaves no run.
pub struct RunWriter {
    store: Store,
    index: Index,
    converter: Converter,
    // Declared before `partial`, so that the file is closed before its directory is removed.
    output: Output,
    partial: Partial,
}

impl RunWriter {
    /// Creates the store if need be. It fails now, rather than after a long recording, if the
    /// store cannot take a run.
    pub fn create(store: &Store) -> Result<Self> {
        check_spare_descriptors()?;
        store.create()?;
        let partial = Partial::create(store)?;
        let output = Output::start(partial.run_path(), store.path())?;
        let writer = Self {
            store: store.clone(),
            index: Index::default(),
            converter: Converter::default(),
            output,
            partial,
        };
        Publisher::open(store)?;
        Ok(writer)
    }

    pub fn finish(mut self, info: RunInfo) -> Result<Run> {
        self.publish(info)
    }

    /// Like [`RunWriter::finish`], for a process that is about to end: it leaves nothing behind on
    /// disk, but does not spend time on freeing memory.
    pub fn finish_and_leak(mut self, info: RunInfo) -> Result<Run> {
        let run = self.publish(info)?;
        std::mem::forget((self.index, self.converter, self.output));
        Ok(run)
    }

    fn publish(&mut self, info: RunInfo) -> Result<Run> {
        self.output.append(tables::run(Some(&info)))?;
        self.output.begin_commit();

        // The index is written while DuckDB compresses, and shows only once the file is in place.
        let mut catalog = Publisher::open(&self.store)?;
        // The catalog's own lock would not do: its file can be replaced while the id is in use.
        let _id_is_ours = self.store.lock()?;
        let pending = catalog.begin(info, &self.index)?;
        self.output.wait()?;

        put_in_place(&self.store, &self.partial.run_path(), pending.id())?;
        Ok(pending.commit())
    }
}

fn check_spare_descriptors() -> Result<()> {
    let pipes: io::Result<Vec<_>> = (0..SPARE_DESCRIPTORS / 2).map(|_| io::pipe()).collect();
    pipes.map(drop).map_err(|cause| Error::Exhausted {
        resource: Resource::Descriptors,
        cause: format!("a new run needs {SPARE_DESCRIPTORS} to spare: {cause}"),
    })
}

/// Makes a finished file the run `id`.
pub(crate) fn put_in_place(store: &Store, draft: &Path, id: RunId) -> Result<()> {
    let path = store.run_path(id);
    let failed = Error::io("write", &path);
    File::options().write(true).open(draft).and_then(|file| file.sync_all()).map_err(&failed)?;
    // Some mounted file systems have no modes.
    let _ = make_private(draft);
    inherit_owner(draft);
    fs::rename(draft, &path).map_err(&failed)?;
    // Some systems cannot sync a directory. The run is whole either way.
    let _ = File::open(store.runs_directory()).and_then(|directory| directory.sync_all());
    Ok(())
}

impl Sink for RunWriter {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.converter.convert(batch, &mut |rows| self.output.append(rows))?;
        Ok(self.index.add(batch)?)
    }
}
