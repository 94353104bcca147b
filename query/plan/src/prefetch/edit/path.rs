//! What runs in an iteration before a given expression does.

use super::declarations::{declaration_of, initializer};
use super::effects::Effects;
use super::loop_kinds::{caller, is_loop};
use super::loops::target_of;
use super::syntax::{
    Syntax, ancestors, bare, children, descendants, field, is_block, is_function, is_within,
    names_declared_by, operand,
};
use tree_sitter::Node;

#[derive(Debug, Clone, Copy)]
pub enum Step<'t> {
    Statement(Node<'t>),
    /// The expression is reached only if the condition has this value.
    Guard(Node<'t>, bool),
    /// The first iteration of an inner Rust loop over a range: its variable, and the range's start.
    First(Node<'t>, Node<'t>),
    /// A parameter of the function that holds the expression, and its argument.
    Argument(Node<'t>, Node<'t>),
    /// It is reached only sometimes, in a way that cannot be copied.
    Unknown,
}

impl<'t> Step<'t> {
    pub fn node(&self) -> Option<Node<'t>> {
        match *self {
            Self::Statement(node)
            | Self::Guard(node, _)
            | Self::First(_, node)
            | Self::Argument(_, node) => Some(node),
            Self::Unknown => None,
        }
    }
}

/// Latest first. Inside an inner loop, these are the steps of that loop's first iteration.
pub fn steps_before<'t>(syntax: &Syntax<'t>, top: Node<'t>, target: Node<'t>) -> Vec<Step<'t>> {
    let mut steps = Vec::new();
    let mut child = target;
    for parent in ancestors(target).take_while(|&node| node != top) {
        let is = |name: &str| field(parent, name) == Some(child);
        let guard =
            |name: &str, holds: bool| field(parent, name).map(|it| Step::Guard(bare(it), holds));
        let earlier =
            || children(parent).into_iter().rev().filter(|it| it.end_byte() <= child.start_byte());
        match parent.kind() {
            _ if is_block(parent) => {
                for before in earlier() {
                    steps.push(statement(syntax, before));
                    if matches!(steps.last(), Some(Step::Unknown)) {
                        steps.push(Step::Statement(before));
                    }
                }
            }
            "if_statement" | "if_expression" | "conditional_expression" if !is("condition") => {
                steps.extend(guard("condition", is("consequence")));
            }
            "binary_expression"
                if is("right") && ["&&", "||"].contains(&syntax.operator(parent)) =>
            {
                steps.extend(guard("left", syntax.operator(parent) == "&&"));
            }
            "comma_expression" if is("right") => {
                steps.extend(field(parent, "left").map(Step::Statement))
            }
            "declaration" => {
                steps.extend(
                    earlier().filter(|it| it.kind() == "init_declarator").map(Step::Statement),
                );
            }
            "for_statement" | "while_statement" | "while_expression" if !is("initializer") => {
                if is("update") {
                    steps.push(Step::Unknown);
                    steps.extend(field(parent, "body").map(Step::Statement));
                }
                steps.extend(guard("condition", true).filter(|_| !is("condition")));
                steps.extend(field(parent, "initializer").map(Step::Statement));
            }
            "do_statement" if is("condition") => {
                steps.extend(field(parent, "body").map(Step::Statement))
            }
            "for_expression" if is("body") => {
                steps.push(Step::Unknown);
                let range =
                    field(parent, "value").map(bare).filter(|it| it.kind() == "range_expression");
                let variable = field(parent, "pattern").filter(|it| it.kind() == "identifier");
                let start = range.and_then(operand);
                steps.extend(variable.zip(start).map(|(name, start)| Step::First(name, start)));
            }
            "case_statement" => {
                steps.push(Step::Unknown);
                steps.extend(earlier().map(Step::Statement));
            }
            "for_range_loop" if is("body") => steps.push(Step::Unknown),
            kind if is_function(parent)
                || kind.starts_with("preproc")
                || ["match_arm", "let_chain", "try_statement"].contains(&kind) =>
            {
                steps.push(Step::Unknown);
            }
            _ => {}
        }
        child = parent;
    }
    steps
}

/// A statement that may skip what follows is a guard, if it is just `if (condition) continue;`.
fn statement<'t>(syntax: &Syntax<'t>, node: Node<'t>) -> Step<'t> {
    let skips = |jump: Node<'t>| {
        let is_local = jump.kind().starts_with("continue_") || jump.kind().starts_with("break_");
        let leaves = ["return_", "goto_", "throw_", "try_expression"]
            .iter()
            .any(|kind| jump.kind().starts_with(kind));
        leaves
            || (is_local && target_of(syntax, jump).is_none_or(|target| !is_within(target, node)))
    };
    if !descendants(node).any(skips) {
        return Step::Statement(node);
    }
    let only = |mut node: Node<'t>| {
        while (is_block(node) || node.kind() == "expression_statement")
            && let [inner] = children(node)[..]
        {
            node = inner;
        }
        node
    };
    let test = only(node);
    match (field(test, "condition"), field(test, "consequence"), field(test, "alternative")) {
        (Some(condition), Some(then), None) if skips(only(then)) => {
            Step::Guard(bare(condition), false)
        }
        _ => Step::Unknown,
    }
}

/// The expression from which a variable of the loop last got its value.
pub fn last_value<'t>(
    syntax: &Syntax<'t>,
    effects: &Effects<'t>,
    scope: Node<'t>,
    used: Node<'t>,
) -> Option<Node<'t>> {
    let name = syntax.text(used);
    let assignments = effects.assigned.iter().filter(|(assigned, at)| {
        *assigned == name
            && is_within(*at, scope)
            && at.end_byte() <= used.start_byte()
            && syntax.operator(*at) == "="
    });
    let assigned = assignments.filter_map(|(_, at)| field(*at, "right")).next_back();
    assigned.or_else(|| {
        let declared = syntax.local(used).filter(|&name| is_within(name, scope))?;
        let declaration = declaration_of(declared);
        // The variable of an inner loop comes from what that loop goes through.
        let closure = declaration
            .parent()
            .filter(|&it| it.kind() == "closure_expression" && is_loop(syntax, it));
        let iterator = closure.and_then(|it| caller(syntax, it)).map(|(_, iterator, _)| iterator);
        iterator.or(initializer(declared)).or(field(declaration, "right"))
    })
}

/// Whether a statement declares the name for the statements after it.
pub fn declares<'t>(syntax: &Syntax<'t>, statement: Node<'t>, name: &str) -> bool {
    names_declared_by(statement).iter().any(|&declared| syntax.text(declared) == name)
}
