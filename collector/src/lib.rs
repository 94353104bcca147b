//! Turns processes into normalized rows.

mod record;

pub use record::*;
