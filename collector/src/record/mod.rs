//! Records a process with the tracer, and turns what it saw into rows.

mod options;

pub use options::*;

use memlens_store::Sink;

pub fn record(
    _options: &RecordOptions,
    _sink: &mut dyn Sink,
    _progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    Err(RecordError::Trace("recording needs x86-64 Linux".into()))
}

pub fn doctor() -> Vec<Check> {
    Vec::new()
}
