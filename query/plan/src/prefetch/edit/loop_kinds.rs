//! The kinds of loop, and which nodes are loops.

use super::syntax::{Syntax, children, field};
use tree_sitter::Node;

pub enum Kind<'t> {
    /// `for (...; i < n; i++, p += 2)`, or a `while` loop that does the same.
    Counters { counters: Vec<Counter<'t>>, limit: Limit<'t> },
    /// C++'s `for (auto item : sequence)`.
    Range { sequence: Node<'t> },
    /// Rust's `for pattern in iterator`, or a closure that an iterator calls. `again` is an
    /// expression for a second iterator over the same items.
    Items { pattern: Node<'t>, again: String, indexes: Vec<&'t str> },
}

#[derive(Clone, Copy)]
pub struct Counter<'t> {
    pub name: &'t str,
    pub update: Node<'t>,
    pub rises: bool,
    /// `None` for 1.
    pub step: Option<Node<'t>>,
}

/// In the body, `low < high`, or `low <= high`. One of them holds the counter.
pub struct Limit<'t> {
    pub counter: Counter<'t>,
    /// `None` for 0.
    pub low: Option<Node<'t>>,
    pub high: Node<'t>,
    pub may_equal: bool,
}

pub fn is_loop<'t>(syntax: &Syntax<'t>, node: Node<'t>) -> bool {
    match node.kind() {
        "for_statement" | "while_statement" | "do_statement" | "for_range_loop"
        | "for_expression" | "while_expression" | "loop_expression" => true,
        "closure_expression" => caller(syntax, node).is_some(),
        _ => false,
    }
}

/// For a closure that is called with each item: the item's pattern, the iterator, and whether it
/// is certain to run to its end.
pub fn caller<'t>(syntax: &Syntax<'t>, closure: Node<'t>) -> Option<(Node<'t>, Node<'t>, bool)> {
    let node = closure.parent()?.parent()?;
    let call = syntax.call(node).filter(|call| ["map", "for_each", "fold"].contains(&call.name))?;
    let parameter = *children(field(closure, "parameters")?).last()?;
    let next = node.parent().and_then(|method| {
        let call = method.parent()?;
        syntax.call(call).or_else(|| syntax.call(call.parent()?))
    });
    let drains = ["sum", "product", "count", "max", "min", "fold", "for_each"];
    let is_drained =
        call.name != "map" || next.as_ref().is_some_and(|next| drains.contains(&next.name));
    // An iterator that is returned, or run backwards, cannot share a local one.
    let is_used_here = is_drained || next.is_some_and(|next| next.name == "collect");
    is_used_here.then_some((
        field(parameter, "pattern").unwrap_or(parameter),
        call.receiver?,
        is_drained,
    ))
}
