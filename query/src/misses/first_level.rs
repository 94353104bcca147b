//! The same cache as [`Cache`](super::cache::Cache), arranged for the level at which nearly all
//! accesses hit: a hit takes one look-up and one branch, whichever way it is in.

use super::cache::geometry;

const HINTS: usize = 4096;

#[derive(Clone, Copy)]
struct Way {
    line: u64,
    used: u64,
}

pub struct FirstLevel {
    slots: Vec<Way>,
    /// By the low bits of a line: the slot in which such a line was last found.
    hints: Box<[u32; HINTS]>,
    ways: usize,
    set_mask: u64,
}

impl FirstLevel {
    pub fn new(entries: u64, ways: u32) -> Self {
        let (sets, ways) = geometry(entries, ways);
        let slots = vec![Way { line: u64::MAX, used: 0 }; sets as usize * ways];
        Self { slots, hints: Box::new([0; HINTS]), ways, set_mask: sets - 1 }
    }

    /// `now` is above zero, and rises from call to call.
    #[inline]
    pub fn hits(&mut self, line: u64, now: u64) -> bool {
        match self.slots.get_mut(self.hints[line as usize % HINTS] as usize) {
            Some(way) if way.line == line => {
                way.used = now;
                true
            }
            _ => self.search(line, now),
        }
    }

    #[inline(never)]
    fn search(&mut self, line: u64, now: u64) -> bool {
        let first = (line & self.set_mask) as usize * self.ways;
        let set = &mut self.slots[first..first + self.ways];
        // The line itself if it is there, and else the oldest.
        let age = |(at, way): (usize, &Way)| {
            (if way.line == line { 0 } else { way.used + 1 }) << 8 | at as u64
        };
        let best = set.iter().enumerate().map(age).min().unwrap_or(0);
        let at = (best & 0xff) as usize;
        set[at] = Way { line, used: now };
        self.hints[line as usize % HINTS] = (first + at) as u32;
        best >> 8 == 0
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
                prop_assert_eq!(fast.hits(line, now), plain.access(line).is_ok());
            }
        }
    }
}
