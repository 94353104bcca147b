//! A load in a small function is prefetched from the loops that call the function.

use super::declarations::declaration_of;
use super::syntax::{
    Syntax, ancestors, children, contains_any, descendants, field, is_function, names_declared_by,
};
use tree_sitter::Node;

const MOST_CALLS: usize = 8;

/// One call of the function that holds the load.
#[derive(Debug, Clone)]
pub struct Helper<'t> {
    pub function: Node<'t>,
    pub call: Node<'t>,
    /// Each parameter's name, and the argument for it. Rust's `self` is among them.
    pub arguments: Vec<(Node<'t>, Node<'t>)>,
}

/// The calls of the function round `inner`, if its statements can be copied to them.
pub fn calls<'t>(syntax: &Syntax<'t>, inner: Node<'t>) -> Vec<Helper<'t>> {
    let Some(function) = ancestors(inner).find(|&node| is_function(node)) else {
        return Vec::new();
    };
    let Some(name) = names_declared_by(function).first().map(|&name| syntax.text(name)) else {
        return Vec::new();
    };
    let definitions = syntax.declared(name).iter().filter(|&&it| is_function(declaration_of(it)));
    let head = field(function, "body")
        .map_or("", |body| &syntax.source[function.start_byte()..body.start_byte()]);
    // The names of its types must mean the same in the caller.
    let is_generic = |node: Node| {
        node.kind() == "template_declaration" || field(node, "type_parameters").is_some()
    };
    if definitions.count() != 1
        || function.has_error()
        || is_generic(function)
        || ancestors(function).any(is_generic)
        || contains_any(head, &["virtual", "impl ", "auto"])
        || syntax.text(function).contains("Self")
    {
        return Vec::new();
    }
    let list = descendants(function).find_map(|node| field(node, "parameters"));
    let parameters = list.map(children).unwrap_or_default();
    let helper = |node: Node<'t>| {
        let call = syntax.call(node).filter(|call| call.name == name)?;
        // Another object's members may be private.
        let receiver = call.receiver.filter(|it| it.kind() != "this");
        if (receiver.is_some() && !syntax.is_rust()) || scope(node) != scope(function) {
            return None;
        }
        let arguments: Vec<_> = receiver.into_iter().chain(call.arguments).collect();
        let name_of = |parameter: &Node<'t>| match parameter.kind() {
            "self_parameter" => children(*parameter).last().copied(),
            _ if field(*parameter, "pattern").is_some_and(|it| it.kind() != "identifier") => None,
            _ => names_declared_by(*parameter).first().copied(),
        };
        let names = parameters.iter().map(name_of).collect::<Option<Vec<_>>>()?;
        (names.len() == arguments.len()).then(|| Helper {
            function,
            call: node,
            arguments: names.into_iter().zip(arguments).collect(),
        })
    };
    descendants(syntax.root).filter_map(helper).take(MOST_CALLS).collect()
}

fn scope(node: Node) -> Option<Node> {
    ancestors(node).find(|it| matches!(it.kind(), "mod_item" | "namespace_definition"))
}
