//! The queries over the public views that reports and exports make.

pub mod fleet;
pub mod model;
