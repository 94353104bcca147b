//! Software prefetch: a verdict on each costly load, and the edit that adds the prefetch.
//!
//! While a run is analysed, the model notes how each costly load's loop runs. [`advise`] turns a
//! line's measures into a verdict, and [`fixes`] writes the edits into a file's present text.

mod edit;
mod patch;
mod verdict;

pub use edit::{Edit, Fix, Refusal, apply, fixes, merge};
pub use patch::{line_now, unified_diff};
pub use verdict::{Hint, Prefetch, Verdict, advise, is_worth_a_verdict};
