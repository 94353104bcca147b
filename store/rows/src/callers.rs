//! The callers and callees that a line's hover lists.

use super::{DataUser, Finding, Pattern};
use serde::{Deserialize, Serialize};

/// What a line of a helper does for one line that calls it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    pub user: DataUser,
    pub pattern: Option<Pattern>,
    pub stride: Option<i64>,
    pub finding: Option<Finding>,
}

/// A function that a line calls, inlined or not, with all that it calls in turn.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Callee {
    /// `None` for the line's own instructions.
    pub function: Option<String>,
    /// With the memory time that is not cache misses.
    pub cost_ns: u64,
}
