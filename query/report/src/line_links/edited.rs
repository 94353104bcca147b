//! Links edited lines to what they were, so that they can be marked stale.

use super::{Links, taken};
use itertools::Itertools;

/// A stretch with more pairs of lines than this was rewritten rather than edited.
const MAX_PAIRS: usize = 600;
/// Lines are alike if they share half of their words.
const MIN_LIKENESS: f64 = 0.5;
/// Where no line came or went, staying in place adds just enough likeness to break a tie.
const IN_PLACE: f64 = 0.001;

/// Looks only within stretches that lie between the same two linked lines in both texts.
pub fn link(old: &[String], new: &[String], links: &mut Links) {
    let taken = taken(links, old.len());
    let (mut old_start, mut new_start) = (0, 0);
    for new_end in 0..=links.len() {
        let Some(old_end) = links.get(new_end).copied().unwrap_or(Some(taken.len())) else {
            continue;
        };
        let (before, after) = (old_start..old_end, new_start..new_end);
        if (1..=MAX_PAIRS).contains(&(before.len() * after.len()))
            && !taken[before.clone()].contains(&true)
        {
            let [old, new] = [&old[before.clone()], &new[after.clone()]]
                .map(|lines| Vec::from_iter(lines.iter().map(|line| words_of(line))));
            for (from, to) in pairs(&old, &new) {
                links[after.start + to] = Some(before.start + from);
            }
        }
        (old_start, new_start) = (old_end + 1, new_end + 1);
    }
}

/// Pairs lines that are each other's one best match. A line that was replaced in place counts as
/// edited whatever it has become, unless that is nothing.
fn pairs(old: &[Vec<&str>], new: &[Vec<&str>]) -> Vec<(usize, usize)> {
    if let ([_], [replacement]) = (old, new) {
        return Vec::from_iter((!replacement.is_empty()).then_some((0, 0)));
    }
    let in_place = |from, to| if old.len() == new.len() && from == to { IN_PLACE } else { 0.0 };
    let row = |from: usize| {
        (0..new.len()).map(|to| likeness(&old[from], &new[to]) + in_place(from, to)).collect()
    };
    let scores: Vec<Vec<f64>> = (0..old.len()).map(row).collect();
    let is_best = |&(from, to): &(usize, usize)| {
        let score = scores[from][to];
        score >= MIN_LIKENESS
            && (0..new.len()).all(|other| other == to || scores[from][other] < score)
            && (0..old.len()).all(|other| other == from || scores[other][to] < score)
    };
    let all = (0..old.len()).cartesian_product(0..new.len());
    let mut best: Vec<_> = all.filter(is_best).collect();
    // Lines that changed places are left out, as they are when their text is unchanged.
    best.dedup_by(|next, kept| next.1 < kept.1);
    best
}

/// The sorted identifiers and numbers of a line.
fn words_of(line: &str) -> Vec<&str> {
    let words = line.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).sorted_unstable().dedup().collect()
}

/// The Dice coefficient.
fn likeness(old: &[&str], new: &[&str]) -> f64 {
    let shared = old.iter().filter(|word| new.binary_search(word).is_ok()).count();
    2.0 * shared as f64 / (old.len() + new.len()).max(1) as f64
}
