//! Adds to a recording the tensors of the models that its program used.

use super::{Model, ModelFormat};
use memlens_rows::{AnalysisInput, Batch, Sink, SinkError, Text};
use rustc_hash::FxHashSet;
use std::path::Path;

/// Passes every batch on.
pub struct ModelWatcher<S> {
    sink: S,
    seen: FxHashSet<Text>,
}

impl<S: Sink> ModelWatcher<S> {
    pub fn new(sink: S) -> Self {
        Self { sink, seen: FxHashSet::default() }
    }

    fn look_at(&mut self, path: &Text) -> Result<(), SinkError> {
        if self.seen.contains(path) {
            return Ok(());
        }
        self.seen.insert(path.clone());
        let path = Path::new(&**path);
        // Reading a device or a file of the kernel's could block, or take data from someone.
        let is_plain = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        let is_model = is_plain && !path.starts_with("/sys") && ModelFormat::begins(path);
        let model = is_model.then(|| Model::read(path).ok()).flatten();
        let mut subgraphs = model.iter().flat_map(|model| &model.subgraphs);
        subgraphs.try_for_each(|subgraph| self.sink.accept(Batch::Tensors(&subgraph.tensors)))
    }
}

impl<S: Sink> Sink for ModelWatcher<S> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::Faults(rows) => {
                rows.iter().flat_map(|row| &row.path).try_for_each(|it| self.look_at(it))?
            }
            Batch::Io(rows) => {
                rows.iter().flat_map(|row| &row.path).try_for_each(|it| self.look_at(it))?
            }
            Batch::FileMappings(rows) => rows.iter().try_for_each(|row| self.look_at(&row.path))?,
            _ => {}
        }
        self.sink.accept(batch)
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        self.sink.analyze(input)
    }
}
