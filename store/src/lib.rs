//! Row types, run files and the catalog. This crate does not know where rows come from or what
//! they mean.

pub mod rows;
mod sink;

pub use sink::{Batch, Sink, SinkError};
