//! Fits new lines into a loop, in the file's own indentation and line ends.

use super::Edit;
use super::loops::Counted;
use super::syntax::{Syntax, children, is_block, statement_of};
use tree_sitter::Node;

/// Edits at one byte: what opens a block, its new lines, then what closes or continues it.
const OPEN: u8 = 0;
const LINES: u8 = 1;
const REST: u8 = 2;

/// `before` goes above the loop, and `lines`, each with its depth, at the top of its body.
pub fn place(
    syntax: &Syntax,
    counted: &Counted,
    before: &[String],
    lines: &[(usize, String)],
) -> Vec<Edit> {
    let (source, body) = (syntax.source, counted.body);
    let first_line = source[body.start_byte()..].split('\n').next().unwrap_or_default();
    let newline = if first_line.ends_with('\r') { "\r\n" } else { "\n" };
    let outer = indentation(source, counted.node.start_byte());
    let first = if is_block(body) { children(body).first().copied().unwrap_or(body) } else { body };
    let usual = if outer.contains('\t') { "\t" } else { "    " };
    let unit = indentation(source, first.start_byte())
        .strip_prefix(outer)
        .filter(|it| !it.is_empty())
        .unwrap_or(usual);
    let insert = |at: usize, text: String, order: u8| Edit { range: at..at, text, order };
    let mut edits = Vec::new();

    let opening = if is_block(body) { body.start_byte() + 1 } else { end_of_header(body) };
    let start = end_of_line(source, opening);
    if !is_block(body) {
        edits.push(insert(opening, " {".into(), OPEN));
        let end = end_of_line(source, body.end_byte());
        edits.push(insert(end, format!("{newline}{outer}}}"), OPEN));
    }
    let indented = |(depth, line): &(usize, String)| {
        format!("{newline}{outer}{}{line}", unit.repeat(depth + 1))
    };
    edits.push(insert(start, lines.iter().map(indented).collect(), LINES));
    if !source[start..].starts_with(['\r', '\n']) {
        let spaces = source[start..].len() - source[start..].trim_start_matches([' ', '\t']).len();
        edits.push(Edit {
            range: start..start + spaces,
            text: format!("{newline}{outer}{unit}"),
            order: REST,
        });
    }

    if !before.is_empty() {
        let statement = statement_of(counted.node);
        let (at, margin) = (statement.start_byte(), indentation(source, statement.start_byte()));
        // A `goto` may not pass a declaration.
        let is_jumped =
            |block: Node| children(block).iter().any(|it| it.kind() == "labeled_statement");
        if statement.parent().is_none_or(|parent| !is_block(parent) || is_jumped(parent)) {
            edits.push(insert(at, "{ ".into(), OPEN));
            edits.push(insert(end_of_line(source, statement.end_byte()), " }".into(), REST));
        }
        let text = before.iter().map(|line| format!("{line}{newline}{margin}")).collect();
        edits.push(insert(at, text, LINES));
    }
    edits
}

fn end_of_header(body: Node) -> usize {
    let mut before = std::iter::successors(body.prev_sibling(), Node::prev_sibling);
    before.find(|it| !it.is_extra()).map_or(body.start_byte(), |it| it.end_byte())
}

fn indentation(source: &str, at: usize) -> &str {
    let line = &source[source[..at].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The end of the line, if only a comment lies between; else `at` itself.
fn end_of_line(source: &str, at: usize) -> usize {
    let rest = source[at..].split(['\r', '\n']).next().unwrap_or_default();
    let text = rest.trim();
    let is_comment = text.starts_with("//")
        || (text.starts_with("/*") && text.find("*/") == Some(text.len() - 2));
    if text.is_empty() || is_comment { at + rest.len() } else { at }
}
