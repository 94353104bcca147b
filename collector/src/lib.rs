//! Turns processes into normalized rows.

mod record;
pub mod semantics;
pub mod symbols;

pub use record::*;
