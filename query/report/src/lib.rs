//! A stored run as tables, pictures and sentences.

pub mod diff;
pub mod line_links;
pub mod overlap;
pub mod pictures;
pub mod series;
pub mod slice;
pub mod stored;
pub mod wording;
