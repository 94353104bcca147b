//! Rust's iterators: a second one over the same items can run ahead of the loop's own.

use super::effects::Effects;
use super::loop_kinds::Kind;
use super::syntax::{Syntax, bare, children, contains_any, field, names_in_pattern, operand};
use tree_sitter::Node;

/// A second iterator over these is slow, or takes the loop's items away.
const NO_SEQUENCES: [&str; 6] = ["Map", "Set", "List", "Receiver", "channel", "bounded"];

pub fn items<'t>(
    syntax: &Syntax<'t>,
    pattern: Node<'t>,
    iterator: Node<'t>,
    distance: u32,
) -> Option<Kind<'t>> {
    let end = children(bare(iterator)).last().and_then(|&end| syntax.literal(end));
    if bare(iterator).kind() == "range_expression"
        && end.is_some_and(|end| end <= 2 * u64::from(distance))
    {
        return None;
    }
    let mut indexes = Vec::new();
    let again = again(syntax, Some(pattern), iterator, &mut indexes)?;
    Some(Kind::Items { pattern, again, indexes })
}

/// Writes the second iterator, and notes which variables of the pattern merely count. What the
/// loop borrows mutably cannot be borrowed again, so a range of the same length stands in for it,
/// and its variables get the mark `&mut`.
fn again<'t>(
    syntax: &Syntax<'t>,
    pattern: Option<Node<'t>>,
    iterator: Node<'t>,
    indexes: &mut Vec<&'t str>,
) -> Option<String> {
    let node = bare(iterator);
    let is_pure = |part: Node<'t>| !Effects::of(syntax, part).is_impure;
    let names = || pattern.into_iter().flat_map(names_in_pattern).map(|name| syntax.text(name));
    let pair = pattern.filter(|it| it.kind() == "tuple_pattern").map(|tuple| {
        let is_part = |it: &Node| it.is_named() || it.kind() == "_";
        tuple.children(&mut tuple.walk()).filter(is_part).collect::<Vec<_>>()
    });
    let part = |at: usize| pair.as_ref().and_then(|pair| pair.get(at).copied());
    let is_sequence = |place: Node<'t>| {
        let written = syntax.rust_type(place).unwrap_or_default();
        is_pure(place) && !contains_any(written, &NO_SEQUENCES)
    };
    match node.kind() {
        "range_expression" if is_pure(node) => {
            indexes.extend(names());
            Some(format!("({})", syntax.text(node)))
        }
        "reference_expression" if !syntax.text(node).starts_with("&mut") => {
            let place = operand(node).filter(|&place| is_sequence(place))?;
            Some(if place.kind() == "unary_expression" {
                format!("({}).iter()", syntax.text(place))
            } else {
                format!("{}.iter()", syntax.text(place))
            })
        }
        "identifier" | "field_expression" => {
            let written = syntax.rust_type(node)?;
            let is_shared = written.starts_with('&') && !written.contains("mut ");
            (is_shared && is_sequence(node)).then(|| format!("{}.iter()", syntax.text(node)))
        }
        "call_expression" => {
            let call = syntax.call(node)?;
            let receiver = call.receiver?;
            let arguments = syntax.text(field(node, "arguments")?);
            let is_text = || {
                syntax.rust_type(receiver).is_some_and(|it| contains_any(it, &["str", "String"]))
            };
            match call.name {
                // A reader has `bytes` too.
                "bytes" if !is_text() => None,
                "iter" | "chunks" | "chunks_exact" | "windows" | "bytes" => {
                    (is_sequence(receiver) && is_pure(node)).then(|| syntax.text(node).into())
                }
                "iter_mut"
                    if is_pure(receiver) && pattern.is_some_and(|it| it.kind() == "identifier") =>
                {
                    indexes.extend(names().flat_map(|name| ["&mut", name]));
                    Some(format!("(0..{}.len())", syntax.text(receiver)))
                }
                "copied" | "cloned" | "rev" | "skip" | "take" | "step_by"
                    if call.arguments.iter().all(|&it| is_pure(it)) =>
                {
                    let inner = again(syntax, pattern, receiver, indexes)?;
                    Some(format!("{inner}.{}{arguments}", call.name))
                }
                "enumerate" => {
                    indexes.extend(part(0).map(|name| syntax.text(name)));
                    Some(again(syntax, part(1), receiver, indexes)? + ".enumerate()")
                }
                "zip" => {
                    let first = again(syntax, part(0), receiver, indexes)?;
                    let second = again(syntax, part(1), *call.arguments.first()?, indexes)?;
                    Some(format!("{first}.zip({second})"))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether the second iterator has only a stand-in for this variable.
pub fn is_stand_in(indexes: &[&str], name: &str) -> bool {
    indexes.windows(2).any(|pair| pair == ["&mut", name])
}
