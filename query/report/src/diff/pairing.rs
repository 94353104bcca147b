//! Which line or function of the earlier run each one of the later run is.

use super::profile::{Entry, Profile, Source};
use crate::line_links::{self, Links, key, unique};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::hash::Hash;

/// A file under another name is the same file if this share of its distinctive lines is.
const LEAST_SHARED: f64 = 0.5;
/// Folders further up than this do not tell files apart.
const DEEPEST_SUFFIX: usize = 12;

/// Links, step by step, what is left on both sides.
struct Matcher {
    links: Links,
    taken: Vec<bool>,
}

impl Matcher {
    fn new(old: usize, new: usize) -> Self {
        Self { links: vec![None; new], taken: vec![false; old] }
    }

    /// Links the items whose key occurs once on each side. Side 0 is the earlier one.
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(usize, usize) -> Option<K>) {
        let old = (0..self.taken.len()).filter(|&at| !self.taken[at]).map(|at| (0, at));
        let new = (0..self.links.len()).filter(|&at| self.links[at].is_none()).map(|at| (1, at));
        for [old, new] in
            unique(old.chain(new).filter_map(|(side, at)| Some((key(side, at)?, side, at))))
        {
            self.link(old, new);
        }
    }

    fn link(&mut self, old: usize, new: usize) {
        if !self.taken[old] && self.links[new].is_none() {
            (self.links[new], self.taken[old]) = (Some(old), true);
        }
    }
}

/// The last so many parts of a path.
fn suffix(path: &str, parts: usize) -> &str {
    path.rmatch_indices(['/', '\\']).nth(parts - 1).map_or(path, |(at, _)| &path[at + 1..])
}

/// By path, then by the longest end of it, as after a move of the checkout, then by text.
fn files(sides: [&[Source]; 2]) -> Links {
    let mut matcher = Matcher::new(sides[0].len(), sides[1].len());
    matcher.by(|side, at| Some(&sides[side][at].path));
    for parts in (1..=DEEPEST_SUFFIX).rev() {
        matcher.by(|side, at| Some(suffix(&sides[side][at].path, parts)));
    }
    let mut distinctive = Vec::new();
    let mut sizes = sides.map(|sources| vec![0; sources.len()]);
    for (side, sources) in sides.into_iter().enumerate() {
        let is_left =
            |at: usize| if side == 0 { !matcher.taken[at] } else { matcher.links[at].is_none() };
        for (at, source) in sources.iter().enumerate().filter(|it| is_left(it.0)) {
            let worded = source.lines.iter().filter(|line| line.contains(char::is_alphanumeric));
            let keys = FxHashSet::from_iter(worded.map(|line| key(line)));
            sizes[side][at] = keys.len();
            distinctive.extend(keys.into_iter().map(|key| (key, side, at)));
        }
    }
    let shared = unique(distinctive.into_iter()).into_iter().counts();
    for (count, [old, new]) in shared.into_iter().map(|(pair, count)| (count, pair)).sorted().rev()
    {
        if count as f64 >= LEAST_SHARED * sizes[0][old].min(sizes[1][new]) as f64 {
            matcher.link(old, new);
        }
    }
    matcher.links
}

/// `None` if a text is missing, so that lines can only be taken to have stayed where they were.
fn moves(old: &Source, new: &Source) -> Option<Links> {
    (!old.lines.is_empty() && !new.lines.is_empty() && old.lines != new.lines).then(|| {
        let keys = [old, new].map(|it| it.lines.iter().map(|line| key(line)).collect::<Vec<_>>());
        let mut links = vec![None; new.lines.len()];
        line_links::identical::link(&keys[0], &keys[1], &mut links);
        line_links::edited::link(&old.lines, &new.lines, &mut links);
        links
    })
}

pub fn lines(profiles: [&Profile; 2]) -> Links {
    let [old, new] = profiles;
    let files = files([&old.sources, &new.sources]);
    let linked = files.iter().zip(&new.sources);
    let moves: Vec<_> =
        linked.map(|(file, source)| moves(&old.sources[(*file)?], source)).collect();
    let earlier_place = |(source, line): (usize, u32)| match &moves[source] {
        Some(links) => {
            Some((files[source]?, (*links.get((line as usize).checked_sub(1)?)?)? as u32 + 1))
        }
        None => Some((files[source]?, line)),
    };
    let entry = |side: usize, at: usize| &profiles[side].lines[at];
    let mut matcher = Matcher::new(old.lines.len(), new.lines.len());
    matcher.by(|side, at| {
        entry(side, at).place.and_then(|it| if side == 0 { Some(it) } else { earlier_place(it) })
    });
    // Lines that changed places within a function, as swapped loops do, or went with it to another file.
    matcher.by(|side, at| {
        let entry = entry(side, at);
        Some((stem(entry.function.as_ref()?), key(profiles[side].text(entry)?)))
    });
    by_function(&mut matcher, [&old.lines, &new.lines]);
    matcher.links
}

pub fn functions([old, new]: [&Profile; 2]) -> Links {
    let mut matcher = Matcher::new(old.functions.len(), new.functions.len());
    by_function(&mut matcher, [&old.functions, &new.functions]);
    matcher.links
}

/// For entries without a line. The last step allows for a program that was built under another name.
fn by_function(matcher: &mut Matcher, sides: [&[Entry]; 2]) {
    let entry = |side: usize, at: usize| Some(&sides[side][at]).filter(|it| it.place.is_none());
    matcher.by(|side, at| entry(side, at).and_then(|it| Some((&it.function, it.file.as_ref()?))));
    matcher.by(|side, at| {
        entry(side, at).and_then(|it| Some((&it.function, suffix(it.file.as_ref()?, 1))))
    });
    matcher.by(|side, at| entry(side, at).map(|it| (&it.function, &it.module)));
    matcher.by(|side, at| entry(side, at).map(|it| (&it.function, suffix(&it.module, 1))));
    matcher.by(|side, at| entry(side, at).map(|it| &it.function));
    matcher.by(|side, at| entry(side, at)?.function.as_deref().map(stem));
}

/// A function's name without what compilers add to its copies.
fn stem(name: &str) -> &str {
    const ADDITIONS: [&str; 7] =
        [" [clone ", ".constprop.", ".isra.", ".part.", ".llvm.", ".lto_priv.", " (.llvm."];
    &name[..ADDITIONS.iter().filter_map(|it| name.find(it)).min().unwrap_or(name.len())]
}
