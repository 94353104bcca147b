//! `.hpcstruct`: HPCToolkit's XML tree of files, procedures, loops, inlined code and statements.

use crate::text::{decode_all, hex};
use crate::{Head, Input, Result};
use memlens_symbols::RawFrame;
use roxmltree::{Document, Node, ParsingOptions};

const MAX_BYTES: u64 = 128 << 20;
/// The parser recurses.
const MAX_DEPTH: usize = 400;

pub fn detect(head: &Head<'_>) -> bool {
    head.text.trim_start().starts_with('<') && head.text.contains("HPCToolkitStructure")
}

/// An upper bound, which counts what only looks like a tag too.
fn depth(text: &str) -> usize {
    let step = |(depth, deepest): (usize, usize), tag: &str| {
        let end = || Some(tag.rsplit('"').next()?.split_once('>')?.0);
        let depth = match tag.bytes().next() {
            Some(b'/') => depth.saturating_sub(1),
            Some(b'!' | b'?') | None => depth,
            _ => depth + usize::from(!end().is_some_and(|end| end.ends_with('/'))),
        };
        (depth, deepest.max(depth))
    };
    text.split('<').skip(1).fold((0, 0), step).1
}

pub struct Structure<'a>(pub Document<'a>);

impl<'a> Structure<'a> {
    /// The tree borrows `text`, which the file is read into.
    pub fn read(input: &mut Input, text: &'a mut String) -> Result<Self> {
        *text = decode_all(&input.read_all(MAX_BYTES)?);
        if depth(text) > MAX_DEPTH {
            return Err(input.error(format!("its elements nest more than {MAX_DEPTH} deep")));
        }
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text.trim_ascii_start(), options);
        document.map(Self).map_err(|cause| input.error(cause))
    }

    /// The path of the binary.
    pub fn module(&self) -> Option<&str> {
        self.0.descendants().find(|node| node.has_tag_name("LM"))?.attribute("n")
    }

    /// For each of the sorted `ips`, the statement or call with the narrowest range that holds it.
    /// A procedure's own range is only its first byte.
    pub fn statements(&self, ips: &[u64]) -> Vec<Option<Node<'_, 'a>>> {
        let mut found = vec![(u64::MAX, None); ips.len()];
        for node in self.0.descendants().filter(|node| matches!(node.tag_name().name(), "S" | "C"))
        {
            for (start, end) in ranges(node.attribute("v").unwrap_or_default()) {
                let [first, after] =
                    [start, end].map(|bound| ips.partition_point(|&ip| ip < bound));
                for best in found[first..after].iter_mut().filter(|best| end - start < best.0) {
                    *best = (end - start, Some(node));
                }
            }
        }
        found.into_iter().map(|(_, node)| node).collect()
    }
}

/// Of `{[0x10-0x18) [0x20-0x21)}`.
fn ranges(list: &str) -> impl Iterator<Item = (u64, u64)> {
    list.split('[').filter_map(|range| {
        let (start, end) = range.split_once(')')?.0.split_once('-')?;
        Some((hex(start)?, hex(end)?)).filter(|(start, end)| start < end)
    })
}

/// A statement's procedure, and its inline chain from the innermost frame out.
pub fn place<'a>(statement: Node<'a, '_>) -> (Option<&'a str>, Vec<RawFrame<'a>>) {
    let line_of = |node: Node<'_, '_>| node.attribute("l")?.parse().ok().filter(|&line| line > 0);
    let file_of = |node: Node<'a, '_>| {
        let file =
            |node: Node<'a, '_>| node.attribute(if node.has_tag_name("F") { "n" } else { "f" });
        node.ancestors().find_map(file).filter(|file| !file.is_empty() && !file.starts_with('<'))
    };
    let frame = |function, at: Option<Node<'a, '_>>| {
        let (file, line) = at.and_then(|at| file_of(at).zip(line_of(at))).unzip();
        RawFrame { function, file, line, column: None }
    };
    let (mut frames, mut at) = (Vec::new(), Some(statement));
    for node in statement.ancestors() {
        match (node.tag_name().name(), node.attribute("n").unwrap_or_default()) {
            // A nameless `A` round an inlined function is the place of its call.
            ("A", "") => at = at.or(Some(node)),
            ("A", name) if !name.starts_with('<') => frames.push(frame(Some(name), at.take())),
            ("P", name) => {
                let function = Some(without_module(name, node)).filter(|name| !name.is_empty());
                frames.push(frame(function, at));
                if frames.iter().all(|frame| frame.line.is_none()) {
                    frames.clear();
                }
                return (function, frames);
            }
            _ => {}
        }
    }
    (None, Vec::new())
}

/// `main` of `main [app]`. Other brackets, as in `f [clone .isra.0]`, belong to the name.
fn without_module<'a>(name: &'a str, procedure: Node<'_, '_>) -> &'a str {
    let module = procedure.ancestors().find(|node| node.has_tag_name("LM"));
    let module = module.and_then(|node| node.attribute("n")?.rsplit('/').next());
    let bare = || name.strip_suffix(']')?.strip_suffix(module?)?.strip_suffix(" [");
    bare().unwrap_or(name)
}
