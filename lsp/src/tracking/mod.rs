//! Which recorded line each line of a document is, however it has been edited since.
//!
//! Lines that the editor left alone stay linked, and [`memlens_report::line_links`] finds the others.

#[cfg(test)]
mod tests;

use crate::text::{Splice, Text};
use memlens_report::line_links::{Links, edited, identical};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// In the recorded text, from 0.
    pub line: usize,
    /// The line has been edited, so its figures describe other code.
    pub is_stale: bool,
}

#[derive(Debug)]
pub struct Tracker {
    recorded: Text,
    /// The lines that no edit has touched since they were linked. Only these outlast an edit, so
    /// that a guess about half-typed text cannot stick.
    untouched: Links,
    origins: Vec<Option<Origin>>,
    /// The inverse of `origins`.
    positions: Vec<Option<usize>>,
}

impl Tracker {
    pub fn new(recorded: Text, current: &Text) -> Self {
        let mut tracker =
            Self { recorded, untouched: Vec::new(), origins: Vec::new(), positions: Vec::new() };
        tracker.restart(current);
        tracker
    }

    /// Forgets the edits, for a text that was replaced as a whole.
    pub fn restart(&mut self, current: &Text) {
        self.untouched = vec![None; current.keys().len()];
        if self.recorded.keys() != current.keys() {
            identical::link(self.recorded.keys(), current.keys(), &mut self.untouched);
        }
        self.settle(current);
    }

    /// Notes an edit. [`Self::settle`] must follow before the next look-up.
    pub fn splice(&mut self, splice: Splice) {
        self.untouched.splice(splice.removed, std::iter::repeat_n(None, splice.inserted));
    }

    pub fn settle(&mut self, current: &Text) {
        let (old, new) = (self.recorded.keys(), current.keys());
        if old == new {
            self.untouched = (0..new.len()).map(Some).collect();
        }
        let mut links = self.untouched.clone();
        identical::link(old, new, &mut links);
        edited::link(self.recorded.lines(), current.lines(), &mut links);
        let origin = |(link, key): (&Option<usize>, &u64)| {
            link.map(|line| Origin { line, is_stale: old[line] != *key })
        };
        self.origins = links.iter().zip(new).map(origin).collect();
        self.positions = vec![None; old.len()];
        for (position, link) in links.into_iter().enumerate() {
            if let Some(line) = link {
                self.positions[line] = Some(position);
            }
        }
    }

    pub fn recorded(&self) -> &Text {
        &self.recorded
    }

    pub fn origin(&self, line: usize) -> Option<Origin> {
        *self.origins.get(line)?
    }

    /// Where a recorded line is now, and whether it is stale.
    pub fn position(&self, recorded_line: usize) -> Option<(usize, bool)> {
        let line = (*self.positions.get(recorded_line)?)?;
        Some((line, self.origin(line)?.is_stale))
    }

    /// The share of the lines that are unchanged, not counting those of mere punctuation.
    pub fn similarity(&self, current: &Text) -> f64 {
        let has_words = |line: &&String| line.contains(char::is_alphanumeric);
        let is_kept = |origin: &Option<Origin>| origin.is_some_and(|origin| !origin.is_stale);
        let lines = current.lines().iter().zip(&self.origins);
        let kept = lines.filter(|(line, origin)| has_words(line) && is_kept(origin)).count();
        let [old, new] =
            [&self.recorded, current].map(|text| text.lines().iter().filter(has_words).count());
        kept as f64 / old.max(new).max(1) as f64
    }
}
