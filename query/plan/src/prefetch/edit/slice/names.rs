//! Every name in the copy must mean at the top of the loop's body what it meant in its own place.
//! The slice follows the values; this finds the names in macros, types and `sizeof`.

use super::super::Refusal;
use super::super::access::Access;
use super::super::helpers::Helper;
use super::super::loops::Counted;
use super::super::path::Step;
use super::super::syntax::{Syntax, ancestors, descendants, field, is_within};
use super::Slice;
use tree_sitter::Node;

impl<'t> Slice<'t> {
    pub(super) fn check_names(
        &self,
        syntax: &Syntax<'t>,
        counted: &Counted<'t>,
        access: &Access<'t>,
        helper: Option<&Helper<'t>>,
    ) -> Result<(), Refusal> {
        let in_helper = |node: Node| helper.is_some_and(|it| is_within(node, it.function));
        let is_inner = |used: Node<'t>| {
            syntax.local(used).is_some_and(|name| counted.contains(name) || in_helper(name))
        };
        let is_hidden_in_macro = |used: Node<'t>| {
            syntax.words_of_macro(syntax.text(used)).into_iter().any(|word| {
                let is_local = |&it: &Node| is_within(it, counted.node) || in_helper(it);
                counted.effects.assigns(word) || syntax.declared(word).iter().any(is_local)
            })
        };
        // C and C++ know a name only below its declaration, except within a class.
        let is_ordered = !syntax.is_rust()
            && !ancestors(counted.node).any(|it| it.kind() == "field_declaration_list");
        let is_declared_later = |used: Node<'t>| {
            let between = counted.node.end_byte()..helper.map_or(0, |it| it.function.start_byte());
            let first = syntax.declared(syntax.text(used)).first();
            is_ordered
                && syntax.local(used).is_none()
                && first.is_some_and(|it| between.contains(&it.start_byte()))
        };
        let has_copy = |used: Node<'t>| {
            let copied = if in_helper(used) { &self.helper_locals } else { &self.locals };
            copied.contains(&syntax.text(used))
        };

        let values = self.steps.iter().filter_map(Step::node).chain([access.whole]);
        // A declarator's type is written out as it stands.
        let types = values.clone().filter_map(|it| field(it.parent()?, "type"));
        let is_variable = |it: Node| it.kind() != "field_identifier";
        let lacks_copy = |it: Node<'t>| is_variable(it) && is_inner(it) && !has_copy(it);
        let names = |code| descendants(code).filter(|it| it.kind().ends_with("identifier"));
        let is_lost = |it: Node<'t>| is_hidden_in_macro(it) || is_declared_later(it);
        let in_values = values.flat_map(names).filter(|&it| lacks_copy(it) || is_lost(it));
        let in_types = types.flat_map(names).filter(|&it| is_inner(it) || is_lost(it));
        match in_values.chain(in_types).next() {
            Some(name) => Err(Refusal::OutOfScope(syntax.text(name).into())),
            None => Ok(()),
        }
    }
}
