//! Plots, flame graphs and the figures of the HTML report.

mod address_map;
pub mod assembly;
mod canvas;
mod chart;
pub mod curves;
pub mod flame;
pub mod heat_map;
pub mod model;
pub mod plot;
mod selection;
pub mod sources;
mod spans;
mod ticks;
pub mod timeline;

pub use canvas::Inline;
pub use selection::Selection;
