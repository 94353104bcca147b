//! The same cache as [`Cache`](super::cache::Cache), arranged for the level at which nearly all
//! accesses hit: a hit takes one look-up and one branch, whichever way it is in.

use super::cache::geometry;

const HINTS: usize = 4096;
/// Any byte pair is a slot, so that a hit needs no bounds check. Unused slots are never touched.
const SLOTS: usize = 1 << 16;

pub struct FirstLevel {
    /// By slot: its line, and when that was last used.
    lines: Box<[u64; SLOTS]>,
    used: Box<[u64; SLOTS]>,
    /// By the low bits of a line: the slot in which such a line was last found.
    hints: Box<[u16; HINTS]>,
    ways: usize,
    set_mask: u64,
}

/// The tables as plain references, which stay in registers throughout a loop.
pub struct Open<'a> {
    lines: &'a mut [u64; SLOTS],
    used: &'a mut [u64; SLOTS],
    hints: &'a mut [u16; HINTS],
}

impl FirstLevel {
    /// At most 4 MiB of it are simulated.
    pub fn new(entries: u64, ways: u32) -> Self {
        let (sets, ways) = geometry(entries.min(SLOTS as u64), ways);
        let table = || vec![0; SLOTS].try_into().expect("it has that length");
        let (mut lines, used): (Box<[u64; SLOTS]>, _) = (table(), table());
        lines[..sets as usize * ways].fill(u64::MAX);
        Self { lines, used, hints: Box::new([0; HINTS]), ways, set_mask: sets - 1 }
    }

    pub fn open(&mut self) -> Open<'_> {
        Open { lines: &mut self.lines, used: &mut self.used, hints: &mut self.hints }
    }

    /// `now` is above zero, and rises from call to call.
    pub fn hits(&mut self, line: u64, now: u64) -> bool {
        let first = (line & self.set_mask) as usize * self.ways;
        let set = first..first + self.ways;
        let (lines, used) = (&mut self.lines[set.clone()], &mut self.used[set]);
        // The line itself if it is there, and else the oldest.
        let age = |at: usize| (if lines[at] == line { 0 } else { used[at] + 1 }) << 8 | at as u64;
        let best = (0..lines.len()).map(age).min().unwrap_or(0);
        let at = (best & 0xff) as usize;
        (lines[at], used[at]) = (line, now);
        self.hints[line as usize % HINTS] = (first + at) as u16;
        best >> 8 == 0
    }
}

impl Open<'_> {
    /// A quick [`FirstLevel::hits`], which finds nearly all hits and else changes nothing.
    #[inline]
    pub fn surely_hits(&mut self, line: u64, now: u64) -> bool {
        let slot = usize::from(self.hints[line as usize % HINTS]);
        let hits = self.lines[slot] == line;
        if hits {
            self.used[slot] = now;
        }
        hits
    }
}

#[cfg(test)]
mod tests {
    use super::super::cache::Cache;
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn behaves_as_the_plain_cache(lines in prop::collection::vec((0..12u64, 0..4u64), 0..400), ways in 1..6u32) {
            let entries = 4 * u64::from(ways);
            let (mut fast, mut plain) = (FirstLevel::new(entries, ways), Cache::new(entries, ways));
            for (now, (low, high)) in (1..).zip(lines) {
                let line = low + high * HINTS as u64;
                let hits = fast.open().surely_hits(line, now) || fast.hits(line, now);
                prop_assert_eq!(hits, plain.access(line).is_ok());
            }
        }
    }
}
