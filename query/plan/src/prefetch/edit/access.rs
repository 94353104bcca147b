//! The expressions that read memory.

use super::Refusal;
use super::declarations::{Container, declaration_of, initializer};
use super::syntax::{
    Language, Syntax, ancestors, bare, children, contains_any, descendants, field, operand,
};
use tree_sitter::Node;

/// `a[i].x`, `p->x`, `*p`, or `r.x` where `r` is a reference.
#[derive(Debug, Clone, Copy)]
pub struct Access<'t> {
    /// With the fields whose address can be taken.
    pub whole: Node<'t>,
    /// Without fields: `a[i]`, `p`, `*p` or `r`.
    pub element: Node<'t>,
    /// `a`, `p` or `r`.
    pub base: Node<'t>,
    pub index: Option<Node<'t>>,
}

pub fn is_load<'t>(syntax: &Syntax<'t>, node: Node<'t>) -> bool {
    match node.kind() {
        "subscript_expression" | "index_expression" => true,
        "pointer_expression" | "unary_expression" => syntax.operator(node) == "*",
        "field_expression" => {
            syntax.operator(node) == "->" && operand(node).is_some_and(|it| it.kind() != "this")
        }
        "call_expression" => syntax.call(node).is_some_and(|call| {
            let is_element = ["at", "get_unchecked", "get_unchecked_mut"].contains(&call.name);
            is_element && call.receiver.is_some() && call.arguments.len() == 1
        }),
        _ => false,
    }
}

/// The array or pointer of a load, and its index.
pub fn parts<'t>(syntax: &Syntax<'t>, load: Node<'t>) -> Option<(Node<'t>, Option<Node<'t>>)> {
    if let Some(call) = syntax.call(load) {
        return Some((call.receiver?, call.arguments.first().copied()));
    }
    let index = match load.kind() {
        "index_expression" => children(load).get(1).copied(),
        _ => field(load, "index").or_else(|| children(field(load, "indices")?).first().copied()),
    };
    Some((operand(load)?, index))
}

impl<'t> Access<'t> {
    pub fn at(syntax: &Syntax<'t>, node: Node<'t>) -> Option<Self> {
        let is_get = syntax.is_rust()
            && syntax.call(node).is_some_and(|call| {
                ["get", "get_mut"].contains(&call.name) && call.arguments.len() == 1
            });
        let (base, index) = if is_load(syntax, node) || is_get {
            parts(syntax, node)?
        } else if node.kind() == "field_expression" {
            (operand(node).filter(|&base| is_reference(syntax, base))?, None)
        } else {
            return None;
        };
        // In Rust, `*` on anything but a reference to an element says nothing about where that is.
        if syntax.is_rust() && node.kind() == "unary_expression" && !is_reference(syntax, base) {
            return None;
        }
        if ancestors(node).any(|around| around.kind() == "sizeof_expression") {
            return None;
        }
        let element = if node.kind() == "field_expression" { base } else { node };
        let mut whole = element;
        while let Some(outer) = whole.parent().filter(|&outer| {
            outer.kind() == "field_expression"
                && (outer == node || syntax.operator(outer) == ".")
                && has_address(syntax, outer)
        }) {
            whole = outer;
        }
        Some(Self { whole, element, base, index })
    }

    /// In C++ and Rust, `[]` may be any function. A map's inserts.
    pub fn check_type(
        syntax: &Syntax<'t>,
        base: Node<'t>,
        index: Option<Node<'t>>,
    ) -> Result<(), Refusal> {
        let is_known = match syntax.language {
            Language::C => true,
            Language::Cpp => match syntax.container(base) {
                Some(Container::Sequence) => index.is_some(),
                Some(_) => true,
                None => false,
            },
            Language::Rust => {
                let written = syntax.rust_type(base).unwrap_or_default();
                let is_slice = contains_any(written, &["[", "Vec<", "Vec::", "to_vec"]);
                let is_map = contains_any(written, &["Map<", "Map::", "Set<", "Set::"]);
                let keys = [
                    "reference_expression",
                    "tuple_expression",
                    "array_expression",
                    "string_literal",
                ];
                let is_key = |index: Node| keys.contains(&index.kind());
                let has_own_index =
                    syntax.source.contains(" Index<") || syntax.source.contains("::Index<");
                index.is_none_or(|index| !is_key(index) && !is_map && (is_slice || !has_own_index))
            }
        };
        is_known.then_some(()).ok_or_else(|| Refusal::UnknownType(syntax.text(base).into()))
    }
}

/// Whether a local variable stands for memory elsewhere.
pub fn is_reference<'t>(syntax: &Syntax<'t>, variable: Node<'t>) -> bool {
    let used = Some(bare(variable)).filter(|node| node.kind() == "identifier");
    let Some(name) = used.and_then(|node| syntax.local(node)) else { return false };
    match declaration_of(name).kind() {
        "declaration" => syntax.words_before(name).trim_end().ends_with('&'),
        "let_declaration" => {
            initializer(name).is_some_and(|it| it.kind() == "reference_expression")
        }
        // The items of a Rust loop are scattered if they are boxes or references.
        "for_expression" | "closure_parameters" => {
            let source =
                ancestors(name).find_map(|it| field(it, "value").or(field(it, "function")));
            let mut types =
                source.into_iter().flat_map(descendants).filter_map(|it| syntax.rust_type(it));
            variable.parent().is_some_and(|it| it.kind() == "field_expression")
                && types.any(|it| contains_any(it, &["Box<", "Box::", "Rc<", "Arc<", "[&", "<&"]))
        }
        _ => false,
    }
}

/// Methods and bit-fields have no address, and a field of an unknown struct may be either.
fn has_address<'t>(syntax: &Syntax<'t>, member: Node<'t>) -> bool {
    let is_called = member.parent().is_some_and(|parent| field(parent, "function") == Some(member));
    let declared = field(member, "field").map(|name| syntax.candidates(name)).unwrap_or_default();
    let is_bit_field = |&name: &Node| {
        children(declaration_of(name)).iter().any(|part| part.kind() == "bitfield_clause")
    };
    !is_called && (syntax.is_rust() || (!declared.is_empty() && !declared.iter().any(is_bit_field)))
}
