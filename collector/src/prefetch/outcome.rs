//! What comes of carrying out a plan.

use memlens_rows::ReadPlan;
use std::io;

#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    pub requested_bytes: u64,
    pub dropped_bytes: u64,
    /// The kernel would not let the program's mapped pages be dropped.
    pub was_refused: bool,
}

/// Names the file and the cause.
#[derive(Debug, thiserror::Error)]
pub enum PrefetchError {
    #[error("prefetching needs Linux")]
    NeedsLinux,
    #[error("it has version {0}, and this memlens reads version {own}", own = ReadPlan::VERSION)]
    Version(u32),
    #[error("it repeats from step {from}, but has {steps} steps")]
    Repeat { from: usize, steps: usize },
    #[error("step {number}, at offset {offset}, is empty or lies outside its file")]
    Step { number: usize, offset: u64 },
    #[error(
        "{path} has changed since the plan was made: {change}. Record the program and plan again"
    )]
    Changed { path: String, change: String },
    #[error("{0}: {1}")]
    Open(String, io::Error),
    #[error("cannot run {0}: {1}")]
    Run(String, io::Error),
}
