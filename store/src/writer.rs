//! Adds a run to a store.

use crate::index::Index;
use crate::run_file::Output;
use crate::run_file::tables::{self, Converter};
use crate::scratch::Scratch;
use crate::{Error, Resource, Result, Run, Store, catalog};
use memlens_rows::{Batch, RunInfo, Sink, SinkError};
use std::io;

/// DuckDB aborts the process if its thread cannot open a file. A plain recording needs about half
/// of these at once; the rest is for the relay and for the files of modules.
const SPARE_DESCRIPTORS: usize = 24;

/// A [`Sink`] that stores what it is given. The run appears, whole, in [`RunWriter::finish`];
/// a writer that is dropped or killed before then leaves no run.
pub struct RunWriter {
    store: Store,
    index: Index,
    converter: Converter,
    // Declared before `scratch`, so that the file is closed before its directory is removed.
    output: Output,
    scratch: Scratch,
}

impl RunWriter {
    /// Creates the store if need be. It fails now, rather than after a long recording, if the
    /// store cannot take a run.
    pub fn create(store: &Store) -> Result<Self> {
        check_spare_descriptors()?;
        store.create()?;
        let scratch = Scratch::in_store(store)?;
        let output = Output::start(scratch.run_path(), store.path())?;
        catalog::connect(store)?;
        let (index, converter) = Default::default();
        Ok(Self { store: store.clone(), index, converter, output, scratch })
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
        // The index is written while DuckDB compresses.
        let draft = self.scratch.run_path();
        catalog::publish(&self.store, info, &self.index, &draft, || self.output.wait())
    }
}

fn check_spare_descriptors() -> Result<()> {
    let pipes: io::Result<Vec<_>> = (0..SPARE_DESCRIPTORS / 2).map(|_| io::pipe()).collect();
    pipes.map(drop).map_err(|cause| Error::Exhausted {
        resource: Resource::Descriptors,
        cause: format!("a new run needs {SPARE_DESCRIPTORS} to spare: {cause}"),
    })
}

impl Sink for RunWriter {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.converter.convert(batch, &mut |rows| self.output.append(rows))?;
        Ok(self.index.add(batch)?)
    }
}
