//! Stacks, merged into a tree.

use crate::text::printable;
use std::collections::BTreeMap;

/// Deeper frames are charged to their ancestor at this depth.
pub const MOST_DEPTH: usize = 256;
pub const ROOT: usize = 0;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Frame {
    pub name: String,
    /// Whether it only gathers others, as a module or a track does.
    pub is_group: bool,
    pub depth: usize,
    pub own: u64,
    /// With all the frames above it.
    pub total: u64,
    parent: usize,
    children: BTreeMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tree {
    /// A parent comes before its children.
    frames: Vec<Frame>,
    /// Whether any stack was deeper than [`MOST_DEPTH`].
    pub is_cut: bool,
}

impl Default for Tree {
    fn default() -> Self {
        let root = Frame { name: "all".into(), is_group: true, ..Frame::default() };
        Self { frames: vec![root], is_cut: false }
    }
}

impl Tree {
    pub fn child(&mut self, parent: usize, name: &str) -> usize {
        let (next, outer) = (self.frames.len(), &mut self.frames[parent]);
        if let Some(&known) = outer.children.get(name) {
            return known;
        }
        if outer.depth == MOST_DEPTH {
            self.is_cut = true;
            return parent;
        }
        outer.children.insert(name.into(), next);
        let frame = Frame { name: name.into(), depth: outer.depth + 1, parent, ..Frame::default() };
        self.frames.push(frame);
        next
    }

    pub fn group(&mut self, name: &str) -> usize {
        let group = self.child(ROOT, name);
        self.frames[group].is_group = true;
        group
    }

    pub fn add(&mut self, frame: usize, weight: u64) {
        self.frames[frame].own = self.frames[frame].own.saturating_add(weight);
    }

    /// Sets the totals.
    pub fn summed(mut self) -> Self {
        self.frames.iter_mut().for_each(|frame| frame.total = frame.own);
        for index in (1..self.frames.len()).rev() {
            let Frame { parent, total, .. } = self.frames[index];
            self.frames[parent].total = self.frames[parent].total.saturating_add(total);
        }
        self
    }

    /// The same stacks, each from its innermost frame outwards.
    pub fn inverted(&self) -> Self {
        let mut inverted = Self { is_cut: self.is_cut, ..Self::default() };
        for (index, frame) in self.frames.iter().enumerate().filter(|(_, frame)| frame.own > 0) {
            let (mut outer, mut place) = (index, ROOT);
            while outer != ROOT {
                let Frame { name, is_group, parent, .. } = &self.frames[outer];
                place = inverted.child(place, name);
                (inverted.frames[place].is_group, outer) = (*is_group, *parent);
            }
            inverted.add(place, frame.own);
        }
        inverted.summed()
    }

    pub fn total(&self) -> u64 {
        self.frames[ROOT].total
    }

    /// Folded stacks: `main;solve;probe 1200`, with the weight that the last frame has of its own.
    pub fn folded(&self) -> String {
        let (mut text, mut stack) = (String::new(), Vec::new());
        for (_, frame) in self.walk().skip(1) {
            stack.truncate(frame.depth - 1);
            // The format has no escapes, and Rust's array types have semicolons.
            stack.push(printable(&frame.name).replace(';', ","));
            if frame.own > 0 {
                text += &format!("{} {}\n", stack.join(";"), frame.own);
            }
        }
        text
    }

    /// The frames that weigh something, each with the weight to its left. A frame comes before its
    /// children, and those in order of name.
    pub fn walk(&self) -> impl Iterator<Item = (u64, &Frame)> {
        let mut pending = vec![(0u64, &self.frames[ROOT])];
        std::iter::from_fn(move || {
            let (left, frame) = pending.pop()?;
            let (first, mut next) = (pending.len(), left);
            for child in frame.children.values().map(|&child| &self.frames[child]) {
                pending.extend((child.total > 0).then_some((next, child)));
                next = next.saturating_add(child.total);
            }
            pending[first..].reverse();
            Some((left, frame))
        })
    }
}

/// Scales the values so that they sum to exactly `total`, unless all are 0.
pub fn apportion(values: &mut [u64], total: u64) {
    let sum = values.iter().fold(0u64, |sum, &value| sum.saturating_add(value)).max(1);
    let (mut seen, mut given) = (0u64, 0);
    for value in values {
        seen = seen.saturating_add(*value);
        let due = (u128::from(seen) * u128::from(total) / u128::from(sum)) as u64;
        (*value, given) = (due - given, due);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn equal_stacks_merge_and_stand_in_order_of_name() {
        let mut tree = Tree::default();
        for (stack, weight) in [("main z", 3), ("main a", 5), ("main", 1), ("main z", 4), ("x", 0)]
        {
            let frame = stack.split(' ').fold(ROOT, |parent, name| tree.child(parent, name));
            tree.add(frame, weight);
        }
        let tree = tree.summed();
        let frames: Vec<_> = tree.walk().map(|(left, it)| (&*it.name, left, it.total)).collect();
        assert_eq!(frames, [("all", 0, 13), ("main", 0, 13), ("a", 0, 5), ("z", 5, 7)]);
    }

    #[test]
    fn a_stack_that_is_too_deep_keeps_its_weight() {
        let mut tree = Tree::default();
        let frame = (0..1000).fold(ROOT, |parent, _| tree.child(parent, "again"));
        tree.add(frame, 9);
        let tree = tree.summed();
        assert_eq!((tree.total(), tree.walk().count(), tree.is_cut), (9, MOST_DEPTH + 1, true));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn apportioned_values_sum_to_the_total_and_keep_their_shares(
            before in prop::collection::vec(1..1u64 << 40, 1..50),
            total in 0..1u64 << 44,
        ) {
            let (mut after, sum) = (before.clone(), before.iter().sum::<u64>());
            apportion(&mut after, total);
            prop_assert_eq!(after.iter().sum::<u64>(), total);
            for (old, new) in before.into_iter().zip(after) {
                prop_assert!((new as f64 - old as f64 / sum as f64 * total as f64).abs() < 1.1);
            }
        }
    }
}
