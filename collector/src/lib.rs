//! Turns processes into normalized rows.

mod record;
pub mod symbols;
pub mod semantics;

pub use record::*;
