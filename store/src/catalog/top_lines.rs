//! The lines of a run that an editor lists first.

use crate::index::Index;
use memlens_rows::{FileId, Totals};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::HashSet;

/// How many lines of a run [`Catalog::top_lines`](crate::Catalog::top_lines) has for each ranking.
pub const TOP_LINES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopLine {
    pub file: FileId,
    pub line: u32,
    pub totals: Totals,
}

/// Picks the project's costliest lines, and then its busiest.
pub(super) struct TopLines {
    project: HashSet<FileId>,
    lines: Vec<TopLine>,
}

impl TopLines {
    pub fn new(index: &Index) -> Self {
        let project = index.files.iter().filter(|file| file.is_project).map(|file| file.id);
        Self { project: project.collect(), lines: Vec::new() }
    }

    pub fn consider(&mut self, file: Option<FileId>, line: Option<u32>, totals: Totals) {
        let place = file.filter(|file| self.project.contains(file)).zip(line);
        self.lines.extend(place.map(|(file, line)| TopLine { file, line, totals }));
    }

    pub fn finish(self) -> Vec<TopLine> {
        let rankings: [fn(&TopLine) -> Reverse<u64>; 2] =
            [|top| Reverse(top.totals.cost_ns.unwrap_or(0)), |top| Reverse(top.totals.accesses())];
        let (mut rest, mut top) = (self.lines, Vec::new());
        for rank in rankings {
            if rest.len() > TOP_LINES {
                rest.select_nth_unstable_by_key(TOP_LINES, rank);
            }
            top.extend(rest.drain(..rest.len().min(TOP_LINES)));
        }
        top
    }
}
