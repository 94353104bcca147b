//! Finds where a file's functions are defined. A run has only the lines that access memory or call.

use crate::text::Text;
use memlens_rows::Totals;
use memlens_rows::names::short_name;
use memlens_store::IndexedLine;
use std::collections::BTreeMap;

/// How far a function's name may be above its first access.
const MAX_LINES_ABOVE: usize = 200;

#[derive(Debug)]
pub struct Definition {
    pub function: String,
    /// The function's name as its definition spells it. Without one, as for a closure, `line` is
    /// that of the first access.
    pub identifier: Option<String>,
    /// In the recorded text, as are `lines`.
    pub line: usize,
    pub lines: Vec<usize>,
    pub totals: Totals,
    /// With all that it calls, if any of its lines has a total.
    pub total_cost_ns: Option<u64>,
}

pub fn find(rows: &BTreeMap<usize, IndexedLine>, text: &Text) -> Vec<Definition> {
    let mut functions = BTreeMap::<&str, Vec<usize>>::new();
    for (&line, row) in rows {
        if let Some(function) = &row.function {
            functions.entry(function).or_default().push(line);
        }
    }
    let define = |(function, lines): (&str, Vec<usize>)| {
        let mut above =
            text.lines().get(..=lines[0])?.iter().enumerate().rev().take(MAX_LINES_ABOVE);
        let heading = identifier(function).and_then(|identifier| {
            Some((above.find(|(_, line)| defines(line, &identifier))?.0, identifier))
        });
        let (line, identifier) = heading.unzip();
        let line = line.unwrap_or(lines[0]);
        let totals = lines.iter().map(|line| rows[line].totals).sum();
        let calling =
            lines.iter().map(|line| &rows[line]).filter(|row| row.total_cost_ns.is_some());
        let costliest = calling.max_by_key(|row| row.total_cost_ns);
        let total_cost_ns = costliest.and_then(|row| row.measures_once().detail.function_total_ns);
        Some(Definition {
            function: short_name(function),
            identifier,
            line,
            lines,
            totals,
            total_cost_ns,
        })
    };
    functions.into_iter().filter_map(define).collect()
}

/// The offsets at which `identifier` stands as a whole word before a parameter list.
pub fn mentions<'a>(line: &'a str, identifier: &'a str) -> impl Iterator<Item = usize> + 'a {
    line.match_indices(identifier).map(|(at, _)| at).filter(|&at| {
        !line[..at].ends_with(is_word)
            && line[at + identifier.len()..].trim_start().starts_with(['(', '<', '['])
    })
}

/// The last word outside brackets: `sum` in `space::Grid<long>::sum(int) const`.
fn identifier(function: &str) -> Option<String> {
    if let Some((_, rest)) = function.rsplit_once("::operator") {
        let symbols = rest.strip_prefix("()").map_or(rest.split('(').next()?, |_| "()");
        if !symbols.contains(is_word) {
            return Some(format!("operator{symbols}"));
        }
    }
    let mut depth = 0usize;
    let is_outside = |character: &char| {
        let was_outside = depth == 0;
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    };
    let outside: String = function.chars().filter(is_outside).collect();
    let last = outside.rsplit([':', '.']).find(|part| !part.is_empty())?.split(' ').next()?;
    (!last.is_empty() && last.chars().all(is_word)).then(|| last.to_owned())
}

/// Tells a definition from a call, a declaration or a comment.
fn defines(line: &str, identifier: &str) -> bool {
    let code = line.split("//").next().unwrap_or(line).trim();
    let is_statement = ["if", "else", "for", "while", "match", "return", "switch"]
        .contains(&code.split(|character| !is_word(character)).next().unwrap_or_default());
    !is_statement
        && !code.ends_with(';')
        && !code.starts_with(['*', '/', '#'])
        && mentions(code, identifier).any(|at| {
            let before = &code[..at];
            !before.contains(['=', '.', '{', '"'])
                && before.matches('(').count() == before.matches(')').count()
                // A bare name starts a definition only in the first column, under its type.
                && (at > 0 || line.starts_with(identifier) || code.ends_with('{'))
        })
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_its_definition_found() {
        for (function, line) in [
            ("walk", "__attribute__((noinline)) static long walk(struct node *at) {"),
            ("walk", "walk (struct node *at)"),
            ("space::Grid<long>::sum(int) const", "    T Grid<T>::sum(int column) const {"),
            ("<app::Table as core::ops::Drop>::drop", "    fn drop(&mut self) {"),
            ("app::total::<u64>", "pub(crate) fn total<T>("),
            ("Grid::operator[](int) const", "    long operator[](int row) const {"),
            ("Hash::operator()(Key const&)", "size_t Hash::operator()(const Key &key) {"),
            ("main.(*Table).Find", "func (table *Table) Find(key int) int {"),
        ] {
            assert!(defines(line, &identifier(function).unwrap()), "{line}");
        }
    }

    #[test]
    fn calls_and_comments_are_no_definitions() {
        for line in [
            "long walk(struct node *at);",
            "if (walk(at)) {",
            "    return walk(at)",
            "    walk(at)",
            "let sum = walk(at)",
            "// walk(at) is slow",
            "long sidewalk(void) {",
        ] {
            assert!(!defines(line, "walk"), "{line}");
        }
        assert_eq!(identifier("app::main::{{closure}}"), None);
    }
}
