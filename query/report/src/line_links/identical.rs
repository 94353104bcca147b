//! Links lines whose text is unchanged, after Heckel: unique lines first, then their neighbours.

use super::{Links, taken, unique};
use std::ops::Range;

/// Code that moved as a block keeps its figures. A line that moved alone, perhaps out of its
/// loop, does not.
const MIN_MOVED_LINES: usize = 3;

/// Adds to `links`, and keeps those that it has.
pub fn link(old: &[u64], new: &[u64], links: &mut Links) {
    let given = links.clone();
    let mut taken = taken(links, old.len());
    link_unique(old, new, links, &mut taken);
    let mut extend = |links: &mut Links, line: usize, candidate: Option<usize>| {
        if let Some(candidate) = candidate
            && links[line].is_none()
            && old.get(candidate) == Some(&new[line])
            && !taken[candidate]
        {
            (links[line], taken[candidate]) = (Some(candidate), true);
        }
    };
    // Forwards first, because a body belongs to the heading above it.
    for line in 0..new.len() {
        let next = if line == 0 { Some(0) } else { links[line - 1].map(|above| above + 1) };
        extend(links, line, next);
    }
    for line in (0..new.len()).rev() {
        let below = links.get(line + 1).copied().unwrap_or(Some(old.len()));
        extend(links, line, below.and_then(|below| below.checked_sub(1)));
    }
    unlink_strays(links, &given);
}

/// Links the lines that occur once among the unlinked lines of each text.
fn link_unique(old: &[u64], new: &[u64], links: &mut Links, taken: &mut [bool]) {
    let old = (0..old.len()).filter(|&line| !taken[line]).map(|line| (old[line], 0, line));
    let new = (0..new.len()).filter(|&line| links[line].is_none()).map(|line| (new[line], 1, line));
    for [old, new] in unique(old.chain(new)) {
        (links[new], taken[old]) = (Some(old), true);
    }
}

/// Drops short blocks that are out of order with the blocks around them.
fn unlink_strays(links: &mut Links, given: &Links) {
    let mut blocks: Vec<(Range<usize>, usize)> = Vec::new();
    for (line, old) in links.iter().enumerate().filter_map(|(line, link)| Some((line, (*link)?))) {
        match blocks.last_mut() {
            Some((lines, first)) if lines.end == line && *first + lines.len() == old => {
                lines.end += 1
            }
            _ => blocks.push((line..line + 1, old)),
        }
    }
    let is_firm = |lines: &Range<usize>| {
        lines.len() >= MIN_MOVED_LINES || given[lines.clone()].iter().any(Option::is_some)
    };
    let mut floor = 0;
    for group in blocks.split_inclusive(|(lines, _)| is_firm(lines)) {
        let ceiling =
            group.last().filter(|(lines, _)| is_firm(lines)).map_or(usize::MAX, |last| last.1);
        for (lines, first) in group {
            if is_firm(lines) || (floor..ceiling).contains(first) {
                floor = first + lines.len();
            } else {
                links[lines.clone()].fill(None);
            }
        }
    }
}
