//! Text as people really save it: lines, CSV and JSON, in bounded memory.

mod csv;
mod encoding;
mod json;
mod lines;
mod number;

pub use csv::{Column, Csv, Header, MAX_TITLE_LINES, Record, split};
pub use encoding::decode;
pub use json::Json;
pub use lines::{Line, Lines, MAX_LINE_BYTES};
pub use number::{integer, scaled};
