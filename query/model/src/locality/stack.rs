//! Reuse distances within one sample, in time that grows as n log n.

use rustc_hash::FxHashMap;

/// How an access relates to the last one to its block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reused {
    /// The distinct other blocks in between.
    pub distance: u32,
    /// The difference of their places in the sample.
    pub interval: u32,
}

#[derive(Default)]
pub struct Stack {
    /// By block: the place of its last access, from one.
    last: FxHashMap<u64, u32>,
    /// A Fenwick tree that counts the places which are still their block's last.
    marks: Vec<u32>,
    now: u32,
}

impl Stack {
    /// Forgets all, and makes room for so many accesses.
    pub fn begin(&mut self, accesses: usize) {
        self.last.clear();
        self.last.shrink_to(2 * accesses);
        self.marks.clear();
        self.marks.resize(accesses + 1, 0);
        self.now = 0;
    }

    /// The distinct blocks so far.
    pub fn depth(&self) -> u32 {
        self.last.len() as u32
    }

    /// `None` for a first touch.
    pub fn touch(&mut self, block: u64) -> Option<Reused> {
        self.now += 1;
        let reused = self.last.insert(block, self.now).map(|before| {
            let distance = self.depth() - self.marks_up_to(before);
            self.mark(before, -1);
            Reused { distance, interval: self.now - before }
        });
        self.mark(self.now, 1);
        reused
    }

    fn mark(&mut self, place: u32, change: i32) {
        let mut at = place as usize;
        while let Some(count) = self.marks.get_mut(at) {
            *count = count.wrapping_add_signed(change);
            at += 1 << at.trailing_zeros();
        }
    }

    fn marks_up_to(&self, place: u32) -> u32 {
        let places =
            std::iter::successors(Some(place), |at| Some(at & (at - 1)).filter(|&at| at > 0));
        places.map(|at| self.marks[at as usize]).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::HashSet;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn agrees_with_the_definition(samples in prop::collection::vec(prop::collection::vec(0..20u64, 0..80), 1..3)) {
            let mut stack = Stack::default();
            for blocks in samples {
                stack.begin(blocks.len());
                for (at, block) in blocks.iter().enumerate() {
                    let expected = blocks[..at].iter().rposition(|other| other == block).map(|last| Reused {
                        distance: blocks[last + 1..at].iter().collect::<HashSet<_>>().len() as u32,
                        interval: (at - last) as u32,
                    });
                    prop_assert_eq!(stack.touch(*block), expected);
                }
            }
        }
    }
}
