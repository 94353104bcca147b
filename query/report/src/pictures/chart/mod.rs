//! Bar charts, timelines and curves.

mod bars;
pub mod curve;
mod timeline;

pub use bars::BarColumn;
pub use timeline::{Band, Line, Panel, SpanLane, TimeChart};

pub const WIDTH: f64 = 1000.0;
const RULE: &str = "#8c959f";

/// They stand out from the pale gray, orange and green of the phases.
pub const COLOURS: [&str; 8] =
    ["#1f5fa8", "#c0392b", "#7b4ea3", "#0f8b8d", "#8c5a2b", "#d6569b", "#30363d", "#56a5dd"];
