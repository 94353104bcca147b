//! The queries over the public views that reports and exports make.

pub mod callgrind;
pub mod exports;
pub mod fleet;
pub mod model;
pub mod schema;
