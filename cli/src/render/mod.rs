//! Where results go, and in which format.

mod data;
mod destination;
mod draft;
mod output;
pub mod picture;
mod sheet;
mod table;

pub use destination::{Destination, OutputArgs, is_same_file, save};
pub use draft::{Draft, write_file};
pub use output::{Format, FormatOr, Output, tell};
pub use table::write_markdown;
