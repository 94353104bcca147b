//! A stored run as sheets, pictures and sentences.

pub mod diff;
mod error;
pub mod exports;
pub mod figures;
pub mod line_links;
pub mod measures;
pub mod overlap;
pub mod pictures;
pub mod ranking;
pub mod reports;
mod series;
pub mod sheet;
pub mod slice;
mod stored;
pub mod subset;
pub mod text;
pub mod wording;

pub use error::{Error, Result};
