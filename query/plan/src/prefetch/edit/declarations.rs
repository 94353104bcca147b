//! Finds where a name is declared, and as much of its type as a prefetch needs.

use super::syntax::{
    Syntax, ancestors, bare, ends_word, field, is_block, is_function, is_within, names_declared_by,
    operand,
};
use itertools::Itertools;
use tree_sitter::Node;

const SEQUENCES: [&str; 5] = ["vector", "array", "span", "string", "string_view"];
const OWNERS: [&str; 2] = ["unique_ptr", "shared_ptr"];
const DEEPEST_TYPE: u32 = 12;

/// The statement, parameter or item that declares a name.
pub fn declaration_of(name: Node) -> Node {
    ancestors(name).find(|&node| names_declared_by(node).contains(&name)).unwrap_or(name)
}

/// What a variable is initialized with.
pub fn initializer(name: Node) -> Option<Node> {
    let declaration = declaration_of(name);
    let mut around = ancestors(name).take_while(|&node| node != declaration).chain([declaration]);
    around.find_map(|node| field(node, "value").or(field(node, "default_value")))
}

/// What `[]`, `*` and `->` mean on a C++ value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Pointer,
    /// It has `data()` and `size()`.
    Sequence,
    /// It has `get()`.
    Owner,
}

impl<'t> Syntax<'t> {
    /// The declaration of the variable that is visible at a use, if that lies in a function.
    pub fn local(&self, used: Node<'t>) -> Option<Node<'t>> {
        let is_visible = |name: &&Node<'t>| {
            let declaration = declaration_of(**name);
            let is_scope = |&node: &Node| match node.kind() {
                "if_expression" | "match_arm" => true,
                "function_declarator" => !ancestors(node).any(is_function),
                _ => is_block(node) || is_function(node) || field(node, "body").is_some(),
            };
            let is_later = declaration.kind() == "let_declaration" && is_within(used, declaration);
            name.start_byte() < used.start_byte()
                && !is_later
                && !is_function(declaration)
                && declaration.kind() != "field_declaration"
                && ancestors(**name).any(is_function)
                && ancestors(**name).find(is_scope).is_some_and(|scope| is_within(used, scope))
        };
        self.declared(self.text(used)).iter().rev().find(is_visible).copied()
    }

    /// The declarations that a variable or a field may have.
    pub fn candidates(&self, used: Node<'t>) -> Vec<Node<'t>> {
        if used.kind() == "identifier"
            && let Some(local) = self.local(used)
        {
            return vec![local];
        }
        let is_outside = |name: &Node| {
            let kind = declaration_of(*name).kind();
            kind == "field_declaration"
                || (used.kind() == "identifier"
                    && !kind.contains("parameter")
                    && !ancestors(*name).skip(1).any(is_block))
        };
        self.declared(self.text(used)).iter().copied().filter(is_outside).collect()
    }

    /// The words before a declared name, such as `const volatile int *`.
    pub fn words_before(&self, name: Node<'t>) -> &'t str {
        &self.source[declaration_of(name).start_byte()..name.start_byte()]
    }

    pub fn container(&self, expression: Node<'t>) -> Option<Container> {
        let written = self.type_of(expression, 0)?;
        let template = written.split('<').next()?.rsplit("::").next()?;
        if written.ends_with('*') {
            Some(Container::Pointer)
        } else if SEQUENCES.contains(&template) && !written.contains("vector<bool") {
            Some(Container::Sequence)
        } else {
            OWNERS.contains(&template).then_some(Container::Owner)
        }
    }

    /// A type without spaces, qualifiers or references. Arrays read as pointers, and an element
    /// of unknown type as `?`.
    pub fn type_of(&self, node: Node<'t>, depth: u32) -> Option<String> {
        let node = bare(node);
        let of = |inner: Option<Node<'t>>| self.type_of(inner?, depth + 1);
        match node.kind() {
            _ if depth > DEEPEST_TYPE => None,
            "identifier" | "field_identifier" => {
                let types =
                    self.candidates(node).into_iter().map(|it| self.declared_type(it, depth));
                types.dedup().exactly_one().ok()?
            }
            "this" | "new_expression" => Some("?*".into()),
            "field_expression" => of(field(node, "field")),
            "qualified_identifier" => of(field(node, "name")),
            "pointer_expression" if self.operator(node) == "&" => {
                Some(of(operand(node)).unwrap_or("?".into()) + "*")
            }
            "subscript_expression" | "pointer_expression" => {
                self.element(&of(operand(node))?, depth)
            }
            "binary_expression" => of(field(node, "left")),
            "update_expression" => of(operand(node)),
            "cast_expression" => Some(self.resolve(self.text(field(node, "type")?), depth)),
            "call_expression" => {
                let call = self.call(node)?;
                let written = self.text(call.function);
                let argument =
                    || written.split_once('<').and_then(|(_, rest)| rest.strip_suffix('>'));
                match call.name {
                    "size" | "length" => Some("size_t".into()),
                    "data" | "get" | "begin" | "cbegin" | "end" | "cend" => {
                        Some(self.element(&of(call.receiver)?, depth)? + "*")
                    }
                    "make_unique" | "make_shared" => {
                        Some(format!("unique_ptr<{}>", self.resolve(argument()?, depth)))
                    }
                    name if name.ends_with("_cast") => Some(self.resolve(argument()?, depth)),
                    name if SEQUENCES.contains(&name) => Some(self.resolve(written, depth)),
                    name => self.declared_type(*self.declared(name).first()?, depth),
                }
            }
            _ => None,
        }
    }

    fn declared_type(&self, name: Node<'t>, depth: u32) -> Option<String> {
        let declaration = declaration_of(name);
        let marks = ancestors(name).take_while(|&node| node != declaration);
        let stars = marks
            .filter(|node| matches!(node.kind(), "pointer_declarator" | "array_declarator"))
            .count();
        let written = self.text(field(declaration, "type")?);
        if written != "auto" {
            return Some(self.resolve(written, depth) + &"*".repeat(stars));
        }
        let deduced = match field(declaration, "right") {
            Some(range) => {
                self.type_of(range, depth + 1).and_then(|range| self.element(&range, depth))
            }
            None => initializer(name).and_then(|value| self.type_of(value, depth + 1)),
        };
        deduced.or((stars > 0).then(|| "?*".into()))
    }

    /// Follows `typedef` and `using`.
    fn resolve(&self, written: &str, depth: u32) -> String {
        let words = written.split_inclusive(ends_word);
        let plain: String = words
            .filter(|word| word.trim() != "const")
            .flat_map(|word| word.split([' ', '&', '\n', '\t']))
            .collect();
        let sequence =
            ["::iterator", "::const_iterator"].iter().find_map(|it| plain.strip_suffix(it));
        if let Some(sequence) = sequence.filter(|_| depth <= DEEPEST_TYPE)
            && let Some(element) = self.element(&self.resolve(sequence, depth + 1), depth)
        {
            return element + "*";
        }
        let is_alias = |name: &&Node| {
            matches!(declaration_of(**name).kind(), "type_definition" | "alias_declaration")
        };
        let alias = self.declared(&plain).iter().find(is_alias).filter(|_| depth <= DEEPEST_TYPE);
        alias.and_then(|&name| self.declared_type(name, depth + 1)).unwrap_or(plain)
    }

    fn element(&self, container: &str, depth: u32) -> Option<String> {
        if let Some(element) = container.strip_suffix('*') {
            return Some(self.resolve(element, depth + 1));
        }
        let (template, arguments) = container.split_once('<')?;
        let template = template.rsplit("::").next()?;
        let mut open = 0;
        let end = arguments.find(|c| {
            open += i32::from(c == '<') - i32::from(c == '>');
            open < 0 || (open == 0 && c == ',')
        })?;
        (SEQUENCES.contains(&template) || OWNERS.contains(&template))
            .then(|| self.resolve(arguments[..end].trim_end_matches("[]"), depth + 1))
    }

    /// What a Rust variable's declaration says of its type: the type, or else the initializer, with
    /// a function of this file replaced by what it returns.
    pub fn rust_type(&self, expression: Node<'t>) -> Option<&'t str> {
        let node = bare(expression);
        let used = if node.kind() == "field_expression" { field(node, "field")? } else { node };
        let name = *self.candidates(used).first()?;
        let declaration = declaration_of(name);
        let written = field(declaration, "type").or_else(|| {
            let value = initializer(name).filter(|_| declaration.kind() == "let_declaration")?;
            let callee =
                self.call(value).and_then(|call| self.declared(call.name).first().copied());
            Some(
                callee.and_then(|name| field(declaration_of(name), "return_type")).unwrap_or(value),
            )
        });
        Some(self.text(written?))
    }
}
