//! Plans for streaming a model's weights from storage, in Flash-SLiM's formats.
//!
//! The runtime reads one group of adjacent chunks while it computes with the group before. Both
//! share one buffer. Prefill runs once, and decode then runs round and round.

mod check;
mod grouping;
mod planner;
mod profile;
mod residency;
mod score;
mod setting;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use check::{Checked, check};
pub use planner::{Strategy, plan};
pub use profile::add_profile;
pub(crate) use residency::spread;
pub use score::{Score, lower_bound, score, without_plan};
pub use setting::{Plan, Setting};
pub use table::{Chunk, ChunkTable, Mode};
pub use write::{plan_json, table_json};

/// Names the chunk or the place, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub String);

/// The text of a file as editors and shells save it: UTF-8, or UTF-16 after a byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
