//! Turns the files of other tools into rows.
//!
//! [`plan`] detects each file's format and groups the files into [`Job`]s, one for each run.
//! A format is a module with a [`Format`], and a line in [`FORMATS`]. Its importer reads an
//! [`Input`] and gives what it finds to [`Rows`].

mod chrome;
mod error;
mod flash_slim;
mod format;
mod input;
mod llm_rs2;
mod memgaze;
pub mod model;
pub mod perf;
mod plan;
pub mod profile;
mod rewinding;
mod rows;
mod text;
mod timeline;
pub mod tracy;
mod tt_metal;
mod valgrind;

use error::{BadRow, RowError};
pub use error::{ImportError, Place, Result};
pub use format::{Family, Format, Head, Reader};
pub use input::Input;
use input::ReadSeek;
pub use plan::{Job, Plan, plan};
use rows::BATCH_ROWS;
pub use rows::{Imported, Options, Rows};

use memlens_rows::{Batch, Sink, SinkError};

/// The first that recognizes a file gets it.
#[rustfmt::skip]
pub static FORMATS: &[&Format] = &[
    &perf::file::FORMAT,
    &perf::ibs_csv::FORMAT,
    &perf::mem_dump::FORMAT,
    &valgrind::callgrind::CALLGRIND,
    &valgrind::callgrind::CACHEGRIND,
    &valgrind::dhat::FORMAT,
    &tracy::CAPTURE,
    &model::format::FORMAT,
    &chrome::FORMAT,
    &flash_slim::LITERT,
    &flash_slim::OPERATORS,
    &flash_slim::PHASES,
    &flash_slim::POWER,
    &flash_slim::GENERATION,
    &llm_rs2::FORMAT,
    &tracy::ZONES,
    &tracy::TOTALS,
    &tracy::GPU_ZONES,
    &tracy::MESSAGES,
    &tracy::TT_DEVICE_LOG,
    &tracy::TT_REPORT,
    &tracy::TT_DEVICE_REPORT,
    &memgaze::TRACE,
    &memgaze::CALL_PATHS,
    &memgaze::CLASSES,
    &memgaze::STRUCTURE,
    &perf::script::FORMAT,
];

/// Imports one file from memory, for tests and fuzzers. Without a format, it is detected.
pub fn import_bytes(
    bytes: &[u8],
    format: Option<&'static Format>,
    sink: &mut dyn Sink,
) -> Result<Imported> {
    let job = Job { inputs: vec![Input::from_bytes("input", bytes, format)?] };
    job.run(&Options::default(), sink, &mut Discard)
}

/// A sink that keeps nothing.
pub struct Discard;

impl Sink for Discard {
    fn accept(&mut self, _: Batch<'_>) -> Result<(), SinkError> {
        Ok(())
    }
}
