//! The text of an expression for a later iteration.

use super::super::access::{is_load, parts};
use super::super::declarations::Container;
use super::super::loop_kinds::Counter;
use super::super::syntax::{Language, ancestors, bare, contains_any, descendants, field, splice};
use super::Writer;
use std::ops::Range;
use tree_sitter::Node;

impl<'t> Writer<'_, 't> {
    /// The node's text for the later iteration. Rust's copy shadows the variables; C's renames them.
    pub(super) fn copy(&self, node: Node<'t>) -> String {
        let syntax = self.syntax;
        let items = self.counted.items(syntax);
        let mut changes = Vec::new();
        for inner in descendants(node) {
            let text = syntax.text(inner);
            if let Some(name) = self.helper_name(inner) {
                changes.push((inner.byte_range(), name));
            } else if syntax.is_rust() {
                let is_borrow =
                    |it: Node| matches!(it.kind(), "reference_expression" | "reference_type");
                if inner.kind() == "mutable_specifier" && inner.parent().is_some_and(is_borrow) {
                    let end = inner.next_sibling().map_or(inner.end_byte(), |it| it.start_byte());
                    changes.push((inner.start_byte()..end, String::new()));
                } else if ["get_unchecked_mut", "get_mut"].contains(&text) {
                    changes.push((inner.byte_range(), text.replace("_mut", "")));
                }
            } else if is_load(syntax, inner) && self.is_only_addressed(inner) {
                changes.extend(self.unchecked(inner));
            } else if !syntax.is_variable(inner) || self.is_in_helper(inner) {
            } else if self.ahead.slice.locals.contains(&text) || items.contains(&text) {
                changes.push((inner.byte_range(), self.fresh(&format!("{text}_ahead"))));
            } else if let Some(counter) = self.counted.counter(text) {
                let whole = inner.parent().filter(|&it| it == counter.update).unwrap_or(inner);
                changes.push((whole.byte_range(), self.later_in_place(counter, inner, whole)));
            }
        }
        self.spliced(node, changes)
    }

    /// What replaces `whole`, which is the counter's `variable` or its update.
    fn later_in_place(&self, counter: &Counter<'t>, variable: Node<'t>, whole: Node<'t>) -> String {
        let (syntax, mut later) = (self.syntax, self.later(counter));
        // A sum is wider than a small counter, and than any whose step is a variable.
        let written = syntax.type_of(variable, 0).unwrap_or_default();
        let is_small = contains_any(&written, &["char", "short", "8", "16"]);
        let has_variable_step = counter.step.is_some_and(|step| syntax.literal(step).is_none());
        if !written.ends_with('*') && (is_small || has_variable_step) {
            later = format!("(__typeof__({}))({later})", counter.name);
        }
        let groups = ["subscript_argument_list", "init_declarator", "parenthesized_expression"];
        let encloses = |it: Node| field(it, "index") == Some(whole) || groups.contains(&it.kind());
        if whole.parent().is_some_and(encloses) { later } else { format!("({later})") }
    }

    fn is_only_addressed(&self, load: Node<'t>) -> bool {
        let user = ancestors(load).find(|&it| bare(it) == it);
        load == self.ahead.access.element
            || user.is_some_and(|it| {
                matches!(it.kind(), "pointer_expression" | "init_declarator")
                    && self.syntax.text(it).starts_with('&')
            })
    }

    /// A container may check the index, which a prefetch must not.
    fn unchecked(&self, load: Node<'t>) -> Vec<(Range<usize>, String)> {
        let Some((base, Some(index))) =
            parts(self.syntax, load).filter(|_| self.syntax.language == Language::Cpp)
        else {
            return Vec::new();
        };
        let method = match self.syntax.container(base) {
            Some(Container::Sequence) => ".data()[",
            Some(Container::Owner) => ".get()[",
            _ => return Vec::new(),
        };
        vec![
            (base.end_byte()..index.start_byte(), method.into()),
            (index.end_byte()..load.end_byte(), "]".into()),
        ]
    }

    pub(super) fn spliced(&self, node: Node, mut changes: Vec<(Range<usize>, String)>) -> String {
        changes.sort_by_key(|change| change.0.start);
        splice(self.syntax.source, node.byte_range(), changes.into_iter())
    }
}
