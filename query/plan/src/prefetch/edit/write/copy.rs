//! The text of an expression for a later iteration.

use super::super::access::{is_load, parts};
use super::super::declarations::Container;
use super::super::syntax::{Language, ancestors, bare, descendants, field};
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
                if inner.kind() == "mutable_specifier"
                    && inner.parent().is_some_and(|it| {
                        ["reference_expression", "reference_type"].contains(&it.kind())
                    })
                {
                    changes.push((
                        inner.start_byte()
                            ..inner.next_sibling().map_or(inner.end_byte(), |it| it.start_byte()),
                        String::new(),
                    ));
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
                let is_alone = whole.parent().is_some_and(|it| {
                    field(it, "index") == Some(whole)
                        || [
                            "subscript_argument_list",
                            "init_declarator",
                            "parenthesized_expression",
                        ]
                        .contains(&it.kind())
                });
                // A sum is wider than a small counter, and than any whose step is a variable.
                let written = syntax.type_of(inner, 0).unwrap_or_default();
                let is_widened = !written.ends_with('*')
                    && (["char", "short", "8", "16"].iter().any(|mark| written.contains(mark))
                        || counter.step.is_some_and(|step| syntax.literal(step).is_none()));
                let later = if is_widened {
                    format!("(__typeof__({text}))({})", self.later(counter))
                } else {
                    self.later(counter)
                };
                changes.push((
                    whole.byte_range(),
                    if is_alone { later } else { format!("({later})") },
                ));
            }
        }
        self.spliced(node.byte_range(), changes)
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

    pub(super) fn spliced(
        &self,
        range: Range<usize>,
        mut changes: Vec<(Range<usize>, String)>,
    ) -> String {
        changes.sort_by_key(|change| change.0.start);
        let (mut text, mut done) = (String::new(), range.start);
        for (at, new) in changes {
            text += &self.syntax.source[done..at.start.max(done)];
            text += &new;
            done = done.max(at.end);
        }
        text + &self.syntax.source[done..range.end.max(done)]
    }
}
