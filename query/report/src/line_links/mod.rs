//! Which line of an older text each line of a newer one is, for editors and for `diff`.
//!
//! A shortest diff is the wrong tool: when two functions with similar bodies change places, it
//! keeps the bodies and swaps the names. Here a line is linked only on evidence: its text is unique,
//! or it follows on from a line that is linked.

pub mod edited;
pub mod identical;

use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// For each line of the newer text, its line in the older. No older line appears twice.
pub type Links = Vec<Option<usize>>;

/// Equal for lines that differ only in spacing.
pub fn key(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    line.split_whitespace().for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

/// Which of `count` older lines are linked.
pub(crate) fn taken(links: &Links, count: usize) -> Vec<bool> {
    let mut taken = vec![false; count];
    links.iter().flatten().for_each(|&line| taken[line] = true);
    taken
}

/// Of items with a key, a side and a position: the positions for each key that has one on each side.
pub(crate) fn unique<K: Hash + Eq>(
    items: impl Iterator<Item = (K, usize, usize)>,
) -> Vec<[usize; 2]> {
    let mut seen: FxHashMap<K, ([u32; 2], [usize; 2])> = FxHashMap::default();
    for (key, side, at) in items {
        let (counts, positions) = seen.entry(key).or_default();
        (counts[side], positions[side]) = (counts[side] + 1, at);
    }
    seen.into_values().filter(|it| it.0 == [1, 1]).map(|it| it.1).collect()
}
