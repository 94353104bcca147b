//! What flame graphs and the HTML report draw, as figures. The drawing is the caller's.

pub mod address_map;
pub mod assembly;
pub mod flame;
mod selection;
mod spans;
pub mod timeline;

pub use selection::Selection;
