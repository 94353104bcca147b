//! The lines of a run that an editor lists first.

use memlens_rows::{FileId, Totals};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// How many lines of a run [`Catalog::top_lines`](crate::Catalog::top_lines) has for each ranking.
pub const TOP_LINES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopLine {
    pub file: FileId,
    pub line: u32,
    pub totals: Totals,
}

/// Picks the costliest lines, and then the busiest.
pub(super) fn top_lines(mut rest: Vec<TopLine>) -> Vec<TopLine> {
    let rankings: [fn(&TopLine) -> Reverse<u64>; 2] =
        [|top| Reverse(top.totals.waited_ns()), |top| Reverse(top.totals.accesses())];
    let mut top = Vec::new();
    for rank in rankings {
        if rest.len() > TOP_LINES {
            rest.select_nth_unstable_by_key(TOP_LINES, rank);
        }
        top.extend(rest.drain(..rest.len().min(TOP_LINES)));
    }
    top
}
