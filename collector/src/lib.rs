//! Turns processes and files into normalized rows.

pub mod import;
mod record;
pub mod semantics;
pub mod symbols;

pub use record::*;
