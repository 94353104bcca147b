//! The reports. Each is a function that returns a [`Sheet`](crate::sheet::Sheet).

pub mod annotate;
pub mod code;
mod contexts;
pub mod costliest;
pub mod diff;
pub mod fleet;
pub mod footprint;
pub mod loads;
pub mod machine;
pub mod model;
pub mod objects;
mod of_run;
pub mod overview;
pub mod phases;
mod request;
pub mod runs;
pub mod scores;
pub mod summary;
pub mod tasks;
pub mod zones;

pub use of_run::{of_run, on_machine};
pub use request::{By, Request};
