//! Text as people really save it: lines, CSV and JSON, in bounded memory.

mod csv;
mod encoding;
mod json;
mod lines;
mod members;
mod number;
mod words;

pub use csv::{Column, Csv, Header, MAX_TITLE_LINES, Record, SUM_ROW, is_sum_name, split};
pub use encoding::decode;
pub use json::Json;
pub use lines::{Line, Lines, MAX_LINE_BYTES};
pub use members::members;
pub use number::{integer, integer_field, scaled, unformatted};
