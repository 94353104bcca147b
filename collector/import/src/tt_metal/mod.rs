//! tt-metal's profiler: device logs, its report, and the operators in its Tracy captures.

pub mod device_log;
mod executions;
mod operators;
pub mod report;

pub use operators::Operators;
