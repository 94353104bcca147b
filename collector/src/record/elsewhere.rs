//! What recording answers on a system that the tracer does not run on.

use super::{Check, Progress, RecordError, RecordOptions, Recording};
use memlens_rows::Sink;

const REMEDY: &str = "Record on x86-64 Linux, and read the store here.";

pub fn record(
    _: &RecordOptions,
    _: &mut dyn Sink,
    _: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    Err(RecordError::Trace(format!("the tracer does not run on this system. {REMEDY}")))
}

pub fn doctor() -> Vec<Check> {
    let detail = "the tracer does not run on this system".into();
    vec![Check { name: "tracer", available: false, detail, remedy: Some(REMEDY.into()) }]
}
