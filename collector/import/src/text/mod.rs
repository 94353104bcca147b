//! Text as people really save it: lines, CSV and JSON, in bounded memory.

mod csv;
mod encoding;
mod json;
mod lines;
mod members;
mod number;

pub use csv::{Column, Csv, Header, MAX_TITLE_LINES, Record, is_sum_name, split};
pub use encoding::decode_all;
pub use json::Json;
pub use lines::{Line, Lines, MAX_LINE_BYTES};
pub use members::members;
pub use number::{hex, integer, integer_field, json_number, scaled};
