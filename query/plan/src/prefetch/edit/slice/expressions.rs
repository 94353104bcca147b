//! Which expressions may be evaluated early, and what they need.

use super::super::Refusal;
use super::super::access::{Access, is_load, is_reference, parts};
use super::super::syntax::{bare, children, contains_any, descendants, field, is_within, operand};
use super::{Slicer, Use};
use tree_sitter::Node;

impl<'t> Slicer<'_, 't> {
    pub(super) fn expression(&mut self, node: Node<'t>, usage: Use) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let effect = || Err(Refusal::SideEffect(syntax.text(node).into()));
        if is_load(syntax, node) {
            return self.load(node, usage);
        }
        match node.kind() {
            "identifier" | "self" => {
                let name = syntax.text(node);
                let is_plain =
                    |body| syntax.is_plain_macro(body, 0) && !contains_any(body, &["[", "->"]);
                if syntax.is_volatile(node) || !syntax.macro_bodies(name).into_iter().all(is_plain)
                {
                    return effect();
                }
                self.only_addressed.take_if(|it| *it == name);
                let known = self.needed.get(name).map_or(usage, |known| known.0.and(usage));
                self.needed.insert(name, (known, node));
                Ok(())
            }
            "field_expression" => {
                self.check_field(node)?;
                operand(node).map_or(Ok(()), |inner| self.followed(inner, usage))
            }
            "pointer_expression" | "reference_expression" => match operand(node).map(bare) {
                Some(inner) if is_load(syntax, inner) => self.reference(inner, usage),
                inner => self.expressions(inner, usage),
            },
            "call_expression" => self.call(node, usage),
            "update_expression" if syntax.text(node).ends_with(['+', '-']) => {
                let is_counter =
                    |name| self.counted.counter(name).is_some_and(|it| it.update == node);
                match operand(node).map(|it| (it, syntax.text(it))) {
                    Some((variable, name))
                        if is_counter(name) && !self.needed.contains_key(name) =>
                    {
                        self.expression(variable, usage)
                    }
                    _ => effect(),
                }
            }
            "cast_expression" | "type_cast_expression"
                if syntax.text(node).contains("volatile") =>
            {
                effect()
            }
            "cast_expression" | "type_cast_expression" => {
                self.expressions(field(node, "value"), usage)
            }
            "binary_expression" => {
                let usage = self.arithmetic(node, usage);
                self.expressions(children(node).into_iter().rev(), usage)
            }
            "conditional_expression" => {
                self.expressions(children(node), Use { must_be_right: true, ..usage })
            }
            "block" | "unsafe_block" if children(node).len() > 1 => effect(),
            "parenthesized_expression"
            | "unary_expression"
            | "range_expression"
            | "tuple_expression"
            | "initializer_list"
            | "argument_list"
            | "block"
            | "unsafe_block"
            | "if_expression"
            | "else_clause" => self.expressions(children(node), usage),
            "sizeof_expression"
            | "scoped_identifier"
            | "qualified_identifier"
            | "this"
            | "true"
            | "false"
            | "null" => Ok(()),
            kind if kind.ends_with("_literal") => Ok(()),
            _ => effect(),
        }
    }

    pub(super) fn expressions(
        &mut self,
        nodes: impl IntoIterator<Item = Node<'t>>,
        usage: Use,
    ) -> Result<(), Refusal> {
        nodes.into_iter().try_for_each(|node| self.expression(node, usage))
    }

    /// What is read through a reference to an element is loaded data.
    fn followed(&mut self, holder: Node<'t>, mut usage: Use) -> Result<(), Refusal> {
        usage.is_scrambled |= is_reference(self.syntax, holder);
        self.expression(holder, usage)
    }

    /// Division traps in every language, and overflow does in a debug build of Rust.
    pub(super) fn arithmetic(&mut self, node: Node<'t>, mut usage: Use) -> Use {
        let operator = self.syntax.operator(node).trim_end_matches('=');
        let overflows = self.syntax.is_rust() && ["+", "-", "*"].contains(&operator);
        self.may_fail |= overflows || self.syntax.may_divide_by_zero(node);
        let divisor = field(node, "right").filter(|_| self.syntax.may_divide_by_zero(node));
        let is_inner = |it| {
            self.syntax.local(it).is_some_and(|name| {
                is_within(name, self.counted.node) || is_within(name, self.scope)
            })
        };
        let varies =
            |it: Node<'t>| is_load(self.syntax, it) || (it.kind() == "identifier" && is_inner(it));
        usage.must_be_right |= divisor.is_some_and(|it| descendants(it).any(varies))
            || ["&&", "||"].contains(&operator);
        usage.is_scrambled |= ["%", "^", "&", ">>", "|"].contains(&operator);
        usage
    }

    fn load(&mut self, node: Node<'t>, usage: Use) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let (base, index) = parts(syntax, node).ok_or(Refusal::Unparsed)?;
        Access::check_type(syntax, base, index)?;
        if node.kind() == "field_expression" {
            self.check_field(node)?;
        }
        // Following a Rust reference cannot fail. A raw pointer needs a call to move, which is refused.
        if syntax.is_rust() && index.is_none() {
            return self.followed(base, usage);
        }
        if (usage.must_be_right || syntax.is_rust()) && node.kind() != "field_expression" {
            self.check_unwritten(base)?;
        }
        self.may_fail |= !index.is_some_and(|index| self.counted.bounds(syntax, base, index));
        self.slice.loads.push(node);
        let usage = Use { must_be_right: true, is_scrambled: true, ..usage };
        self.expressions(index.into_iter().chain([base]), usage)
    }

    /// The address of an element. Rust checks its bounds, and so may a C++ container.
    pub(super) fn reference(&mut self, node: Node<'t>, mut usage: Use) -> Result<(), Refusal> {
        let (base, index) = parts(self.syntax, node).ok_or(Refusal::Unparsed)?;
        Access::check_type(self.syntax, base, index)?;
        if self.syntax.is_rust() || node.kind() == "call_expression" {
            self.may_fail = true;
            usage.must_be_right = true;
        }
        self.expressions(index.into_iter().chain([base]), usage)
    }

    fn call(&mut self, node: Node<'t>, mut usage: Use) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let effect = || Refusal::SideEffect(syntax.text(node).into());
        let call = syntax.call(node).ok_or_else(effect)?;
        // `(Index)(x)` is a cast, if `Index` is no variable.
        let (name, is_type) = (bare(call.function), |it: &Node| it.kind() == "type_identifier");
        let is_cast = call.function.kind() == "parenthesized_expression"
            && !syntax.is_rust()
            && name.kind() == "identifier"
            && (syntax.text(name).ends_with("_t")
                || syntax.declared(syntax.text(name)).iter().any(is_type));
        let pure = syntax.pure(&call, 0).or(is_cast.then(Default::default)).ok_or_else(effect)?;
        if pure.has_loop && !self.may_repeat_work {
            return Err(Refusal::Expensive(syntax.text(node).into()));
        }
        let effects = &self.effects;
        let passed = call
            .arguments
            .iter()
            .filter(|&&it| !is_load(syntax, it) && it.kind() != "call_expression");
        let mut followed =
            passed.filter_map(|&it| syntax.last_name(it)).chain(pure.reads.iter().copied());
        let stale = followed.find(|name| {
            pure.reads_memory && effects.stored.contains(name) && !["self", "this"].contains(name)
        });
        if let Some(name) = pure.reads.iter().copied().find(|name| effects.assigns(name)).or(stale)
        {
            return Err(Refusal::Changes(name.into()));
        }
        self.may_fail |= pure.may_fail || syntax.operator(call.function) == "->";
        usage.must_be_right |= pure.may_fail;
        usage.is_scrambled |=
            !syntax.functions(&call).is_empty() || !syntax.macro_bodies(call.name).is_empty();
        self.expressions(call.receiver.into_iter().chain(call.arguments), usage)
    }

    fn check_field(&self, node: Node<'t>) -> Result<(), Refusal> {
        let name = field(node, "field").ok_or(Refusal::Unparsed)?;
        if self.syntax.is_volatile(name) {
            return Err(Refusal::SideEffect(self.syntax.text(node).into()));
        }
        if self.effects.assigns(self.syntax.text(name)) {
            Err(Refusal::Changes(self.syntax.text(node).into()))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_unwritten(&mut self, array: Node<'t>) -> Result<(), Refusal> {
        let name = self.syntax.last_name(array);
        self.trusted.extend(name);
        if name.is_none_or(|name| self.effects.stored.contains(name)) {
            Err(Refusal::Changes(self.syntax.text(array).into()))
        } else {
            Ok(())
        }
    }
}
