//! What a piece of code may change, by the names of variables and fields.

use super::declarations::initializer;
use super::syntax::{Language, Syntax, bare, descendants, ends_word, field, is_within, operand};
use rustc_hash::FxHashSet;
use tree_sitter::Node;

pub const DEEPEST_CALL: u32 = 4;

/// They have effects, but none on their arguments.
const OBSERVERS: &str =
    "printf fprintf puts putchar assert __builtin_prefetch _mm_prefetch black_box";
const GROWERS: &str = "push push_back emplace_back";
const ENDERS: &str = "exit _exit _Exit abort quick_exit longjmp siglongjmp pthread_exit";
const PLAIN_MACROS: &str = "print println eprint eprintln format vec assert assert_eq assert_ne \
    debug_assert debug_assert_eq debug_assert_ne matches";

pub fn is_among(name: &str, list: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

#[derive(Debug, Default, Clone)]
pub struct Effects<'t> {
    /// The variables and fields that may get another value, each with the place.
    pub assigned: Vec<(&'t str, Node<'t>)>,
    /// Those whose elements, or what they point at, may be written.
    pub stored: FxHashSet<&'t str>,
    /// Whether anything but the code's own variables may change.
    pub is_impure: bool,
    /// Whether a call or a macro may leave the loop.
    pub may_leave: bool,
}

impl<'t> Effects<'t> {
    pub fn of(syntax: &Syntax<'t>, code: Node<'t>) -> Self {
        Self::at_depth(syntax, code, 0)
    }

    pub fn assigns(&self, name: &str) -> bool {
        self.assigned.iter().any(|(assigned, _)| *assigned == name)
    }

    pub fn at_depth(syntax: &Syntax<'t>, code: Node<'t>, depth: u32) -> Self {
        let mut effects = Self::default();
        for node in descendants(code) {
            match node.kind() {
                "assignment_expression" | "compound_assignment_expr" | "update_expression" => {
                    effects.write(syntax, field(node, "left").or(operand(node)), node, code);
                }
                "reference_expression" if syntax.text(node).starts_with("&mut") => {
                    effects.write(syntax, operand(node), node, code);
                }
                "pointer_expression" if syntax.operator(node) == "&" => {
                    let variable = operand(node).filter(|&it| bare(it).kind() == "identifier");
                    effects.write(syntax, variable, node, code);
                }
                "call_expression" => effects.call(syntax, node, code, depth),
                "macro_invocation" => {
                    let name = field(node, "macro").map_or("", |name| syntax.text(name));
                    effects.is_impure |= !name.contains("assert");
                    effects.may_leave |= !is_among(name, PLAIN_MACROS);
                }
                "identifier" if !syntax.is_rust() => effects.expand(syntax, node),
                "gnu_asm_expression" | "new_expression" | "delete_expression"
                | "throw_statement" => {
                    effects.is_impure = true;
                    effects.may_leave |= node.kind() == "throw_statement";
                }
                "storage_class_specifier" => effects.is_impure |= node.parent() != Some(code),
                "binary_expression" if syntax.language == Language::Cpp => {
                    let stream = field(node, "left").and_then(|left| syntax.type_of(left, 0));
                    let text = syntax.text(node).trim_start_matches("std::");
                    if stream.is_some_and(|name| name.contains("stream"))
                        || ["cout", "cerr", "cin"].iter().any(|name| text.starts_with(name))
                    {
                        effects.is_impure = true;
                        let read = field(node, "right").filter(|_| syntax.operator(node) == ">>");
                        effects.write(syntax, read, node, code);
                    }
                }
                _ => {}
            }
        }
        effects
    }

    fn write(
        &mut self,
        syntax: &Syntax<'t>,
        place: Option<Node<'t>>,
        at: Node<'t>,
        code: Node<'t>,
    ) {
        let Some(place) = place.map(bare) else { return };
        if place.kind() == "tuple_expression" {
            for part in super::syntax::children(place) {
                self.write(syntax, Some(part), at, code);
            }
            return;
        }
        let is_own =
            |name: Node<'t>| is_within(name, code) && !syntax.words_before(name).contains('&');
        self.is_impure |= place.kind() != "identifier" || !syntax.local(place).is_some_and(is_own);
        if matches!(place.kind(), "identifier" | "field_expression" | "qualified_identifier") {
            self.assigned.extend(syntax.last_name(place).map(|name| (name, at)));
        }
        let holder = match place.kind() {
            "identifier" => syntax
                .local(place)
                .filter(|&name| syntax.words_before(name).contains('&'))
                .and_then(initializer),
            _ => operand(place),
        };
        self.store(syntax, holder);
    }

    /// A store through a local pointer is also one to what the pointer was made from.
    fn store(&mut self, syntax: &Syntax<'t>, mut holder: Option<Node<'t>>) {
        while let Some(node) = holder.map(bare) {
            self.stored.extend(syntax.last_name(node));
            holder = match node.kind() {
                "identifier" => syntax
                    .local(node)
                    .and_then(initializer)
                    .filter(|value| value.end_byte() <= node.start_byte()),
                "field_expression" => None,
                "call_expression" => syntax.call(node).and_then(|call| call.receiver),
                _ => operand(node),
            };
        }
    }

    /// A macro may do whatever its text says, to any name in that text.
    fn expand(&mut self, syntax: &Syntax<'t>, used: Node<'t>) {
        for body in syntax.macro_bodies(syntax.text(used)) {
            let mut words = body.split(ends_word);
            self.may_leave |= words.clone().any(|word| {
                is_among(word, "break continue return goto throw") || is_among(word, ENDERS)
            });
            if !syntax.is_plain_macro(body, 0) {
                self.is_impure = true;
                self.assigned.extend(words.by_ref().map(|word| (word, used)));
            }
        }
    }

    fn call(&mut self, syntax: &Syntax<'t>, node: Node<'t>, code: Node<'t>, depth: u32) {
        let Some(call) = syntax.call(node) else { return };
        if syntax.pure(&call, depth).is_some() {
            return;
        }
        self.is_impure = true;
        self.may_leave |= is_among(call.name, ENDERS);
        if is_among(call.name, OBSERVERS) || is_among(call.name, GROWERS) {
            return;
        }
        let callees = syntax.functions(&call);
        for &callee in callees.iter().filter(|_| depth < DEEPEST_CALL) {
            let inner = Self::at_depth(syntax, callee, depth + 1);
            let is_own = |name: &str| syntax.declared(name).iter().any(|&it| is_within(it, callee));
            self.assigned.extend(inner.assigned.iter().filter(|(name, _)| !is_own(name)));
            self.stored.extend(inner.stored.iter().filter(|name| !is_own(name)));
            self.may_leave |= inner.may_leave;
        }
        if let Some(receiver) = call.receiver.filter(|_| callees.is_empty()) {
            self.write(syntax, Some(receiver), node, code);
            self.store(syntax, Some(receiver));
        }
        let takes_reference = |callee: &Node<'t>| {
            let head = syntax.text(*callee).split('{').next().unwrap_or_default();
            head.split(',').any(|parameter| parameter.contains('&') && !parameter.contains("const"))
        };
        let may_assign = !syntax.macro_bodies(call.name).is_empty()
            || (syntax.language == Language::Cpp
                && (callees.is_empty() || callees.iter().any(takes_reference)));
        for argument in call.arguments {
            let places = ["identifier", "field_expression", "subscript_expression"];
            if may_assign && places.contains(&argument.kind()) {
                self.write(syntax, Some(argument), node, code);
            }
            // An element that is passed by value cannot be changed.
            if !matches!(argument.kind(), "subscript_expression" | "index_expression") {
                self.store(syntax, Some(argument));
            }
        }
    }
}
