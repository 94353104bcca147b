//! Writes prefetches into C, C++ and Rust source.
//!
//! `loops` recognizes a counted loop, `slice` finds the statements that compute a load's address
//! and proves that they can run early, and `write` copies them for a later iteration.

mod access;
mod declarations;
mod effects;
mod iterators;
mod layout;
mod loops;
mod path;
mod slice;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

use super::Prefetch;
use access::Access;
use loops::Counted;
use slice::Slice;
use std::ops::Range;
use std::path::Path;
use syntax::{Language, Syntax, ancestors, descendants};
use tree_sitter::Node;

const LARGEST_FILE: usize = 8 << 20;
/// Bounds the recursion and the work in one loop.
const LARGEST_LOOP: usize = 5000;
const DEEPEST_LOOP: usize = 200;
const MOST_PREFETCHES: usize = 4;

/// Replaces a range of bytes, which is often empty.
#[derive(Debug, Clone, PartialEq, Eq)]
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
}

/// A fix for each of `wanted`: a line of `text`, counted from 1, and the prefetch advised for it.
/// `path` gives the language, and the place of the headers that `text` includes in quotes.
pub fn fixes(path: &Path, text: &str, wanted: &[(u32, Prefetch)]) -> Vec<Result<Fix, Refusal>> {
    let refuse_all = |refusal: Refusal| vec![Err(refusal); wanted.len()];
    let Some(language) = Language::of(path, text) else { return refuse_all(Refusal::Language) };
    if language == Language::Rust && text.contains("forbid(unsafe_code") {
        return refuse_all(Refusal::UnsafeForbidden);
    }
    let whole = syntax::with_headers(path, text, language);
    let Some(tree) = language.parse(&whole).filter(|_| text.len() <= LARGEST_FILE) else {
        return refuse_all(Refusal::Unparsed);
    };
    let syntax = Syntax::new(&whole, tree.root_node(), language);
    let rows = text.lines().count() as u32;
    let mut found: Vec<_> = (wanted.iter())
        .map(|(line, advice)| match (1..=rows).contains(line) {
            true => find(&syntax, *line as usize - 1, advice),
            false => Err(Refusal::NoAccess),
        })
        .collect();

    // Lines that need the same load share one prefetch, at the larger of their distances.
    let mut all: Vec<Ahead> = found.iter().flatten().flat_map(|(_, all)| all.clone()).collect();
    all.sort_by_key(|ahead| std::cmp::Reverse(ahead.advice.distance));
    for ahead in found.iter_mut().flatten().flat_map(|(_, aheads)| aheads) {
        if let Some(first) = all.iter().find(|other| other.is_same(ahead)) {
            *ahead = first.clone();
        }
    }
    let write = |(counted, aheads): (Counted, Vec<Ahead>)| {
        let edits = aheads.iter().flat_map(|ahead| {
            let number = all.iter().position(|other| other.is_same(ahead)).unwrap_or(0);
            write::edits(&syntax, &counted, ahead, number)
        });
        Fix { edits: in_order(edits) }
    };
    found.into_iter().map(|found| found.map(write)).collect()
}

/// The edits of several fixes to one text, in order, with those that they share only once.
pub fn merge<'a>(fixes: impl IntoIterator<Item = &'a Fix>) -> Vec<Edit> {
    in_order(fixes.into_iter().flat_map(|fix| fix.edits.iter().cloned()))
}

fn in_order(edits: impl Iterator<Item = Edit>) -> Vec<Edit> {
    let mut unique: Vec<Edit> = Vec::new();
    for edit in edits {
        if !unique.contains(&edit) {
            unique.push(edit);
        }
    }
    unique.sort_by_key(|edit| (edit.range.start, edit.order));
    unique
}

/// `edits` are those of one fix, or come from [`merge`].
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for edit in edits {
        result += &text[done..edit.range.start.max(done)];
        result += &edit.text;
        done = done.max(edit.range.end);
    }
    result + &text[done..]
}

/// One prefetch to write.
#[derive(Clone)]
struct Ahead<'t> {
    in_loop: Node<'t>,
    access: Access<'t>,
    slice: Slice<'t>,
    advice: Prefetch,
    /// The same for all the fields of one element.
    element: &'t str,
}

impl Ahead<'_> {
    fn is_same(&self, other: &Self) -> bool {
        (self.in_loop, self.element) == (other.in_loop, other.element)
    }
}

/// Tries the loops round the line from the inside out. The first one's reason is the one to give.
fn find<'t>(
    syntax: &Syntax<'t>,
    row: usize,
    advice: &Prefetch,
) -> Result<(Counted<'t>, Vec<Ahead<'t>>), Refusal> {
    let on_line = syntax.nodes_on(row);
    let loops_round = |&node: &Node<'t>| {
        ancestors(node).filter(|&it| loops::is_loop(syntax, it)).collect::<Vec<_>>()
    };
    let around = on_line
        .iter()
        .take(DEEPEST_LOOP)
        .map(loops_round)
        .max_by_key(Vec::len)
        .ok_or(Refusal::NoAccess)?;
    let mut reason = None;
    for &node in &around[usize::from(advice.is_outer && around.len() > 1)..] {
        let is_too_deep = |inner| ancestors(inner).nth(DEEPEST_LOOP).is_some();
        if node.has_error()
            || node.descendant_count() > LARGEST_LOOP
            || descendants(node).filter(|inner| inner.child_count() == 0).any(is_too_deep)
        {
            return Err(reason.unwrap_or(Refusal::Unparsed));
        }
        let attempt = Counted::new(syntax, node, advice.distance)
            .and_then(|counted| Ok((in_loop(syntax, &counted, &on_line, advice)?, counted)));
        match attempt {
            Ok((aheads, counted)) => return Ok((counted, aheads)),
            // The loop that moves the address is found, and one further out would not help.
            Err(refusal) if !matches!(refusal, Refusal::NoAccess | Refusal::NotCounted) => {
                return Err(refusal);
            }
            Err(refusal) => reason = reason.or(Some(refusal)),
        }
    }
    Err(reason.unwrap_or(Refusal::NoLoop))
}

fn in_loop<'t>(
    syntax: &Syntax<'t>,
    counted: &Counted<'t>,
    on_line: &[Node<'t>],
    advice: &Prefetch,
) -> Result<Vec<Ahead<'t>>, Refusal> {
    let mut nodes: Vec<_> = on_line.iter().copied().filter(|&n| counted.contains(n)).collect();
    let (mut aheads, mut reason) = (Vec::new(), None);
    // Compilers fold a load into the line that uses it, so look back through the line's variables.
    for _ in 0..4 {
        for access in nodes.iter().filter_map(|&node| Access::at(syntax, node)) {
            if let Err(refusal) =
                add(syntax, counted, access, *advice, advice.distance, &mut aheads)
            {
                reason = reason.or(Some(refusal));
            }
        }
        if !aheads.is_empty() || reason.is_some() {
            break;
        }
        let variables = nodes.iter().filter(|&&node| syntax.is_variable(node));
        let values = variables.filter_map(|&node| path::last_value(syntax, counted, node));
        nodes = values.flat_map(descendants).take(LARGEST_LOOP).collect();
    }
    if aheads.is_empty() {
        return Err(reason.unwrap_or(Refusal::NoAccess));
    }
    let is_there = |ahead: &Ahead| {
        let name = syntax.last_name(ahead.access.base);
        let mut lines = syntax.text(counted.body).lines();
        let has = |line: &str, word| {
            line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|w| Some(w) == word)
        };
        lines.any(|line| line.contains("prefetch") && (has(line, name) || line.contains("ahead")))
    };
    if aheads.iter().any(is_there) {
        return Err(Refusal::AlreadyThere);
    }
    aheads.truncate(MOST_PREFETCHES);
    Ok(aheads)
}

/// Adds the prefetch of an access, and those of the scattered loads that its address needs. They
/// go further ahead, so that they have arrived when this one reads them.
fn add<'t>(
    syntax: &Syntax<'t>,
    counted: &Counted<'t>,
    access: Access<'t>,
    advice: Prefetch,
    step: u32,
    aheads: &mut Vec<Ahead<'t>>,
) -> Result<(), Refusal> {
    // Computing the address twice must not cost more than the miss.
    let may_repeat_work = advice.speedup >= 3.0;
    let slice = Slice::new(syntax, counted, &access, may_repeat_work)?;
    if !(slice.is_scattered || (slice.moves && advice.is_strided)) {
        return Ok(());
    }
    let loads = slice.loads.clone();
    let element = syntax.text(access.element);
    let ahead = Ahead { in_loop: counted.node, access, slice, advice, element };
    match aheads.iter_mut().find(|other| other.is_same(&ahead)) {
        Some(other) if other.advice.distance >= advice.distance => return Ok(()),
        Some(other) => other.advice.distance = advice.distance,
        None => aheads.push(ahead),
    }
    let distance = advice.distance + step;
    let further =
        Prefetch { distance, hint: super::Hint::Read, lines: 1, is_strided: false, ..advice };
    if distance <= step * MOST_PREFETCHES as u32 {
        for access in loads.into_iter().filter_map(|load| Access::at(syntax, load)) {
            // Without its own prefetch, the earlier load is only slower.
            let _ = add(syntax, counted, access, further, step, aheads);
        }
    }
    Ok(())
}
