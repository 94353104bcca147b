//! Recognizes the loops whose later iterations are known in advance.

use super::Refusal;
use super::declarations::{Container, declaration_of};
use super::effects::Effects;
use super::iterators;
use super::loop_kinds::{Counter, Kind, Limit, caller, is_loop};
use super::purity::is_steady;
use super::syntax::{
    Language, Syntax, ancestors, bare, children, contains_any, descendants, field, is_block,
    is_function, is_within, names_in_declarator, names_in_pattern, operand,
};
use tree_sitter::Node;

pub struct Counted<'t> {
    pub node: Node<'t>,
    pub body: Node<'t>,
    pub effects: Effects<'t>,
    pub has_exit: bool,
    pub kind: Kind<'t>,
}

impl<'t> Counted<'t> {
    pub fn new(syntax: &Syntax<'t>, node: Node<'t>, distance: u32) -> Result<Self, Refusal> {
        let body = field(node, "body").ok_or(Refusal::NotCounted)?;
        super::setting::check_loop(syntax, node)?;
        let mut effects = Effects::of(syntax, body);
        for part in ["condition", "update"].into_iter().filter_map(|name| field(node, name)) {
            effects.assigned.extend(Effects::of(syntax, part).assigned);
        }
        let mut has_exit =
            effects.may_leave || descendants(body).any(|inner| leaves(syntax, inner, node));
        // A failed check of bounds may be how the loop is meant to end.
        has_exit |= syntax.text(body).contains(".at(")
            && ancestors(node).any(|it| it.kind() == "try_statement");
        let kind = match node.kind() {
            "for_statement" | "while_statement" | "while_expression" => {
                counters(syntax, node, body, &effects, distance)
            }
            "for_range_loop" => range(syntax, node, &effects),
            "for_expression" => field(node, "pattern")
                .zip(field(node, "value"))
                .and_then(|(pattern, value)| iterators::items(syntax, pattern, value, distance)),
            "closure_expression" => {
                caller(syntax, node).and_then(|(pattern, value, is_drained)| {
                    has_exit |= !is_drained;
                    iterators::items(syntax, pattern, value, distance)
                })
            }
            _ => None,
        };
        Ok(Self { node, body, effects, has_exit, kind: kind.ok_or(Refusal::NotCounted)? })
    }

    pub fn contains(&self, node: Node) -> bool {
        is_within(node, self.body)
    }

    pub fn counter(&self, name: &str) -> Option<&Counter<'t>> {
        let Kind::Counters { counters, .. } = &self.kind else { return None };
        counters.iter().find(|counter| counter.name == name)
    }

    /// The variables that hold the loop's item.
    pub fn items(&self, syntax: &Syntax<'t>) -> Vec<&'t str> {
        let names = match &self.kind {
            Kind::Counters { .. } => Vec::new(),
            Kind::Range { .. } => {
                field(self.node, "declarator").map(names_in_declarator).unwrap_or_default()
            }
            Kind::Items { pattern, .. } => names_in_pattern(*pattern),
        };
        names.into_iter().map(|name| syntax.text(name)).collect()
    }

    /// Whether the loop's own test shows that `base[index]` exists, as with `i < base.size()`.
    pub fn bounds(&self, syntax: &Syntax<'t>, base: Node<'t>, index: Node<'t>) -> bool {
        let (base, index) = (syntax.text(base), syntax.text(index));
        let is_length = |text: &str| {
            [".size()", ".len()"].iter().any(|end| text.strip_suffix(end) == Some(base))
        };
        match &self.kind {
            Kind::Counters { limit, .. } => {
                limit.low.is_some_and(|low| syntax.text(low) == index)
                    && limit.counter.name == index
                    && !limit.may_equal
                    && is_length(syntax.text(limit.high))
            }
            Kind::Items { pattern, again, .. } => {
                let end = again.strip_prefix("(0..").and_then(|rest| rest.strip_suffix(')'));
                syntax.text(*pattern) == index && end.is_some_and(is_length)
            }
            Kind::Range { .. } => false,
        }
    }
}

/// The loop or `switch` that a `break` or `continue` without a label belongs to.
pub fn target_of<'t>(syntax: &Syntax<'t>, jump: Node<'t>) -> Option<Node<'t>> {
    let is_break = jump.kind() == "break_statement";
    ancestors(jump)
        .find(|&node| is_loop(syntax, node) || (is_break && node.kind() == "switch_statement"))
}

fn leaves<'t>(syntax: &Syntax<'t>, jump: Node<'t>, its_loop: Node<'t>) -> bool {
    match jump.kind() {
        "return_statement" | "return_expression" | "try_expression" | "co_return_statement" => {
            ancestors(jump)
                .find(|&node| is_function(node))
                .is_none_or(|function| is_within(its_loop, function))
        }
        "goto_statement" | "labeled_statement" => true,
        "break_expression" | "continue_expression" if syntax.text(jump).contains('\'') => true,
        "break_statement" | "break_expression" => target_of(syntax, jump) == Some(its_loop),
        _ => false,
    }
}

fn range<'t>(syntax: &Syntax<'t>, node: Node<'t>, effects: &Effects<'t>) -> Option<Kind<'t>> {
    let sequence = field(node, "right")?;
    // Threads that share the loop would share the second index.
    let is_directed =
        node.prev_named_sibling().is_some_and(|before| before.kind() == "preproc_call");
    let is_plain = descendants(sequence)
        .all(|part| !matches!(part.kind(), "call_expression" | "update_expression"));
    let is_kept = !descendants(sequence)
        .any(|part| part.child_count() == 0 && effects.assigns(syntax.text(part)));
    (syntax.container(sequence) == Some(Container::Sequence)
        && is_plain
        && is_kept
        && !is_directed
        && field(node, "initializer").is_none())
    .then_some(Kind::Range { sequence })
}

fn counter<'t>(syntax: &Syntax<'t>, update: Node<'t>) -> Option<Counter<'t>> {
    let variable =
        field(update, "left").or(operand(update)).filter(|it| it.kind() == "identifier")?;
    let (name, right) = (syntax.text(variable), field(update, "right").map(bare));
    let (operator, step) = match syntax.operator(update) {
        operator @ ("++" | "--" | "+=" | "-=") => (operator, right),
        "=" => {
            let sum = right
                .filter(|&sum| field(sum, "left").is_some_and(|it| syntax.text(it) == name))?;
            (Some(syntax.operator(sum)).filter(|it| ["+", "-"].contains(it))?, field(sum, "right"))
        }
        _ => return None,
    };
    let step = step.filter(|&step| syntax.literal(step) != Some(1));
    Some(Counter { name, update, rises: operator.starts_with('+'), step })
}

fn counters<'t>(
    syntax: &Syntax<'t>,
    node: Node<'t>,
    body: Node<'t>,
    effects: &Effects<'t>,
    distance: u32,
) -> Option<Kind<'t>> {
    let condition = bare(field(node, "condition")?);
    let function = ancestors(node).filter(|&it| is_function(it)).last()?;
    let continues = descendants(body)
        .any(|it| it.kind().starts_with("continue") && target_of(syntax, it) == Some(node));
    let is_steady = |part: Node<'t>| is_steady(syntax, part, body, effects);
    let is_counter = |counter: &Counter<'t>| {
        let mut around = ancestors(counter.update).take_while(|&it| it != body && it != node);
        let runs_once = around.all(|it| {
            let choices = ["if", "conditional", "switch", "match"];
            let is_choice = choices.iter().any(|kind| it.kind().starts_with(kind))
                || ["&&", "||"].contains(&syntax.operator(it));
            !(is_block(it) || is_loop(syntax, it) || is_choice)
        }) && (is_block(body)
            || body.kind() == "expression_statement"
            || !is_within(counter.update, body));
        let variable = field(counter.update, "left").or(operand(counter.update));
        let declared = variable.and_then(|it| syntax.local(it));
        let is_aliased = descendants(function).any(|it| {
            it.kind() == "identifier"
                && syntax.text(it) == counter.name
                && syntax.local(it) == declared
                && it.parent().is_some_and(|parent| {
                    (parent.kind() == "pointer_expression" && syntax.operator(parent) == "&")
                        || field(parent, "declarator")
                            .is_some_and(|name| name.kind() == "reference_declarator")
                })
        });
        is_within(counter.update, node)
            && runs_once
            && !is_aliased
            && !(continues && is_within(counter.update, body))
            && effects.assigned.iter().filter(|(name, _)| *name == counter.name).count() == 1
            && counter.step.is_none_or(is_steady)
    };
    let updates = effects.assigned.iter().filter_map(|&(_, at)| counter(syntax, at));
    let counters: Vec<_> = updates.filter(is_counter).collect();
    let limit = counters.iter().find_map(|&counter| limit(syntax, condition, counter))?;
    // Any other update in the test comes before the body, and the slice assumes that none does.
    if counters.iter().any(|it| it.name != limit.counter.name && is_within(it.update, condition)) {
        return None;
    }

    let bound = if limit.counter.rises { Some(limit.high) } else { limit.low };
    // A queue that only grows has all the elements that its present end promises.
    let only_grows = |bound: Node<'t>| {
        let mut updates = effects.assigned.iter().filter(|(name, _)| *name == syntax.text(bound));
        limit.counter.rises
            && bound.kind() == "identifier"
            && updates
                .all(|&(_, at)| counter(syntax, at).is_some_and(|it| it.rises && it.step.is_none()))
    };
    let is_short = limit.counter.rises
        && syntax.literal(limit.high).is_some_and(|end| end <= 2 * u64::from(distance));
    let is_fixed = bound.is_none_or(|bound| is_steady(bound) || only_grows(bound));
    (is_fixed && !is_short).then_some(Kind::Counters { counters, limit })
}

fn limit<'t>(syntax: &Syntax<'t>, condition: Node<'t>, counter: Counter<'t>) -> Option<Limit<'t>> {
    let is_counter = |node: Node| syntax.text(node) == counter.name;
    let is_countdown = |node: Node| node == counter.update && syntax.text(node).ends_with("--");
    if is_countdown(condition)
        || (is_counter(condition) && !counter.rises && counter.step.is_none())
    {
        let high = if is_counter(condition) { condition } else { operand(condition)? };
        return Some(Limit { counter, low: None, high, may_equal: high != condition });
    }
    let (left, right) = (field(condition, "left")?, field(condition, "right")?);
    let operator =
        Some(syntax.operator(condition)).filter(|_| condition.kind() == "binary_expression")?;
    let (low, high) = match operator {
        "<" | "<=" => (left, right),
        ">" | ">=" => (right, left),
        "!=" if counter.step.is_none() && is_counter(left) == counter.rises => (left, right),
        "!=" if counter.step.is_none() => (right, left),
        _ => return None,
    };
    let moving = if counter.rises { low } else { high };
    if is_countdown(moving) && operator == ">" {
        return Some(Limit { counter, low: Some(low), high: operand(moving)?, may_equal: true });
    }
    let is_offset = syntax.operator(moving) == "+"
        && matches!(children(moving)[..], [it, by] if is_counter(it) && syntax.literal(by).is_some());
    let variable = if is_offset { field(moving, "left")? } else { moving };
    // A list's iterators have `!=` but no `-`, and fractions do not add up exactly.
    let written = syntax.type_of(variable, 0).unwrap_or_default();
    let is_number =
        contains_any(&written, &["int", "size_t", "long", "unsigned", "short", "diff_t"])
            && !written.contains('<');
    let is_measurable =
        syntax.language != Language::Cpp || operator != "!=" || is_number || written.ends_with('*');
    let is_fraction = syntax.local(variable).is_some_and(|name| {
        let declaration = syntax.text(declaration_of(name));
        !written.ends_with('*')
            && ["float", "double"].iter().any(|word| declaration.starts_with(word))
    });
    let may_equal = matches!(operator, "<=" | ">=");
    (is_counter(variable) && is_measurable && !is_fraction && !is_within(counter.update, condition))
        .then_some(Limit { counter, low: Some(low), high, may_equal })
}
