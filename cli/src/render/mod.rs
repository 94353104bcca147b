//! Where results go, and in which format.

mod data;
mod destination;
mod draft;
mod output;
pub mod picture;
mod sheet;
mod table;

pub use destination::{Destination, OutputArgs, save};
pub use draft::{Draft, write_file};
pub use output::{Format, Output, tell};
pub use table::write_markdown;
