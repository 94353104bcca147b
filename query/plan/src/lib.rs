//! What to change: prefetches in source text, and plans for streaming weights and reading files.

pub mod prefetch;
pub mod read_plan;
pub mod streaming;
