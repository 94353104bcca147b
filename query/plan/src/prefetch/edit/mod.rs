//! Writes prefetches into C, C++ and Rust source.
//!
//! `search` looks for a line's loads, `loops` recognizes a counted loop, `slice` finds the
//! statements that compute an address and shows that they can run early, and
//! `write` copies them for a later iteration.

mod access;
mod declarations;
mod effects;
mod helpers;
mod iterators;
mod layout;
mod loop_kinds;
mod loops;
mod path;
mod purity;
mod search;
mod setting;
mod slice;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

use super::Prefetch;
use itertools::Itertools;
use search::{Ahead, find};
use setting::Crate;
use std::ops::Range;
use std::path::Path;
use syntax::{Language, Syntax, splice};

const LARGEST_FILE: usize = 8 << 20;

/// Replaces a range of bytes, which is often empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
    /// Orders the edits that begin at the same byte.
    order: u8,
}

/// The edits that prefetch for one line, in order. They do not overlap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fix {
    pub edits: Vec<Edit>,
}

/// Why no safe edit was found. The texts are names or expressions from the source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    Language,
    Unparsed,
    NoLoop,
    NotCounted,
    NoAccess,
    EarlyExit,
    Conditional,
    Changes(String),
    SideEffect(String),
    UnknownType(String),
    Expensive(String),
    AlreadyThere,
    UnsafeForbidden,
    OutOfScope(String),
    CompileTime,
}

/// A fix for each of `wanted`: a line of `text`, counted from 1, and the prefetch advised for it.
/// `path` gives the language, and the place of the headers that `text` includes in quotes.
pub fn fixes(path: &Path, text: &str, wanted: &[(u32, Prefetch)]) -> Vec<Result<Fix, Refusal>> {
    let refuse_all = |refusal: Refusal| vec![Err(refusal); wanted.len()];
    let Some(language) = Language::of(path, text) else { return refuse_all(Refusal::Language) };
    let its_crate =
        if language == Language::Rust { Crate::of(path, text) } else { Crate::default() };
    if its_crate.forbids_unsafe {
        return refuse_all(Refusal::UnsafeForbidden);
    }
    let whole = syntax::with_headers(path, text, language);
    let Some(tree) = language.parse(&whole).filter(|_| text.len() <= LARGEST_FILE) else {
        return refuse_all(Refusal::Unparsed);
    };
    let mut syntax = Syntax::new(&whole, tree.root_node(), language);
    syntax.has_no_std = its_crate.has_no_std;
    let rows = text.lines().count() as u32;
    let for_line = |(line, advice): &(u32, Prefetch)| {
        if (1..=rows).contains(line) {
            find(&syntax, *line as usize - 1, advice, text.len())
        } else {
            Err(Refusal::NoAccess)
        }
    };
    let found: Vec<_> = wanted.iter().map(for_line).collect();

    // Lines that need the same load share one prefetch, at the larger of their distances.
    let mut all: Vec<&Ahead> = found.iter().flatten().flatten().collect();
    all.sort_by_key(|ahead| std::cmp::Reverse(ahead.advice.distance));
    let write = |ahead: &Ahead| {
        let neighbours = all.iter().filter(|other| other.function() == ahead.function());
        let shared = neighbours.enumerate().find(|(_, other)| other.is_same(ahead));
        shared.map(|(number, shared)| write::edits(&syntax, shared, number)).unwrap_or_default()
    };
    let fix = |aheads: &Vec<Ahead>| Fix { edits: in_order(aheads.iter().flat_map(write)) };
    found.iter().map(|found| found.as_ref().map(fix).map_err(Refusal::clone)).collect()
}

/// The edits of several fixes to one text, in order, with those that they share only once.
pub fn merge<'a>(fixes: impl IntoIterator<Item = &'a Fix>) -> Vec<Edit> {
    in_order(fixes.into_iter().flat_map(|fix| fix.edits.iter().cloned()))
}

fn in_order(edits: impl Iterator<Item = Edit>) -> Vec<Edit> {
    edits.unique().sorted_by_key(|edit| (edit.range.start, edit.order)).collect()
}

/// `edits` are those of one fix, or come from [`merge`].
pub fn apply(text: &str, edits: &[Edit]) -> String {
    splice(text, 0..text.len(), edits.iter().map(|edit| (edit.range.clone(), &edit.text)))
}
