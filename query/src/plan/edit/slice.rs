//! Finds the statements that compute an address, and shows that they may run for a later iteration.
//!
//! The copy may read memory, or divide, only where that later iteration is certain to do the same
//! with the same values. The prefetch itself may have any address.

use super::Refusal;
use super::access::{Access, is_load, parts};
use super::declarations::{names_in_declarator, names_in_pattern};
use super::effects::Effects;
use super::iterators::is_stand_in;
use super::loops::{Counted, Kind};
use super::path::{Step, declares, steps_before};
use super::syntax::{Syntax, bare, children, field, is_within, operand};
use std::collections::BTreeMap;
use tree_sitter::Node;

#[derive(Debug, Clone, Default)]
pub struct Slice<'t> {
    /// In the order in which they run. A statement is a declarator, a `let` or an assignment.
    pub steps: Vec<Step<'t>>,
    /// The variables that the copy has of its own.
    pub locals: Vec<&'t str>,
    /// The counters and items of the loop that it uses.
    pub inputs: Vec<&'t str>,
    pub loads: Vec<Node<'t>>,
    /// The address changes with the loop.
    pub moves: bool,
    /// It does so through loaded data or a hash.
    pub is_scattered: bool,
}

/// What becomes of a value.
#[derive(Debug, Clone, Copy, Default)]
struct Use {
    /// It decides a real load, so it must be what the later iteration will see.
    must_be_right: bool,
    is_in_address: bool,
    is_scrambled: bool,
}

struct Slicer<'a, 't> {
    syntax: &'a Syntax<'t>,
    counted: &'a Counted<'t>,
    may_repeat_work: bool,
    needed: BTreeMap<&'t str, (Use, Node<'t>)>,
    /// Something that was met so far, and so runs later, can fail.
    may_fail: bool,
    slice: Slice<'t>,
}

impl<'t> Slice<'t> {
    pub fn new(
        syntax: &Syntax<'t>,
        counted: &Counted<'t>,
        access: &Access<'t>,
        may_repeat_work: bool,
    ) -> Result<Self, Refusal> {
        let mut slicer = Slicer {
            syntax,
            counted,
            may_repeat_work,
            needed: BTreeMap::new(),
            may_fail: false,
            slice: Self::default(),
        };
        let usage = Use { is_in_address: true, ..Use::default() };
        if access.element != access.base
            || access.whole.parent().is_some_and(|it| is_load(syntax, it))
            || is_load(syntax, access.whole)
        {
            Access::check_type(syntax, access.base, access.index)?;
        }
        for part in [Some(access.base), access.index].into_iter().flatten() {
            slicer.expression(part, usage)?;
        }
        for step in steps_before(syntax, counted, access.element) {
            slicer.step(step)?;
        }
        slicer.finish()
    }
}

impl<'t> Slicer<'_, 't> {
    fn finish(mut self) -> Result<Slice<'t>, Refusal> {
        let (syntax, counted) = (self.syntax, self.counted);
        let items = counted.items(syntax);
        let indexes = match &counted.kind {
            Kind::Items { indexes, .. } => indexes.as_slice(),
            _ => &[],
        };
        for (&name, &(usage, at)) in &self.needed {
            let is_item = items.contains(&name);
            let is_input = is_item || counted.counter(name).is_some();
            let is_inner = syntax.local(at).is_some_and(|declared| counted.contains(declared));
            let is_shadowed = !syntax.is_rust() && self.slice.locals.contains(&name);
            let is_assigned = !is_input && counted.effects.assigns(name);
            if is_inner || is_shadowed || is_assigned || is_stand_in(indexes, name) {
                return Err(Refusal::Changes(name.into()));
            }
            if let (Kind::Range { sequence }, true) =
                (&counted.kind, is_item && usage.must_be_right)
            {
                self.check_unwritten(*sequence)?;
            }
            if is_input {
                self.slice.inputs.push(name);
                self.slice.moves |= usage.is_in_address;
                self.slice.is_scattered |= usage.is_in_address
                    && (usage.is_scrambled || (is_item && !indexes.contains(&name)));
            }
        }
        if self.may_fail && counted.has_exit && self.slice.moves {
            return Err(Refusal::EarlyExit);
        }
        self.slice.steps.reverse();
        Ok(self.slice)
    }

    fn step(&mut self, step: Step<'t>) -> Result<(), Refusal> {
        match step {
            Step::Unknown if self.may_fail => Err(Refusal::Conditional),
            Step::Unknown => Ok(()),
            Step::Guard(condition, _) if self.may_fail => {
                self.slice.steps.push(step);
                let usage = Use { must_be_right: true, ..Use::default() };
                self.expression(condition, usage).map_err(|_| Refusal::Conditional)
            }
            Step::Guard(condition, _) => self.pass_over(condition),
            Step::First(name, start) => match self.needed.remove(self.syntax.text(name)) {
                Some((usage, _)) => {
                    self.slice.steps.push(step);
                    self.expression(start, usage)
                }
                None => Ok(()),
            },
            Step::Statement(node) => self.statement(node),
        }
    }

    fn statement(&mut self, node: Node<'t>) -> Result<(), Refusal> {
        let syntax = self.syntax;
        match node.kind() {
            "expression_statement" | "comma_expression" => {
                children(node).into_iter().rev().try_for_each(|part| self.statement(part))
            }
            "declaration" if !syntax.text(node).starts_with("static") => {
                let declarators: Vec<_> =
                    node.children_by_field_name("declarator", &mut node.walk()).collect();
                declarators
                    .into_iter()
                    .rev()
                    .try_for_each(|it| self.define(it, names_in_declarator(it)))
            }
            "init_declarator" => self.define(node, names_in_declarator(node)),
            "let_declaration" if field(node, "alternative").is_none() => {
                self.define(node, field(node, "pattern").map(names_in_pattern).unwrap_or_default())
            }
            "assignment_expression" | "compound_assignment_expr" => {
                let left = field(node, "left").filter(|&left| left.kind() == "identifier");
                let left = left.filter(|&left| self.counted.counter(syntax.text(left)).is_none());
                let wanted =
                    left.and_then(|left| Some((left, self.needed.get(syntax.text(left))?.0)));
                let Some(((left, usage), right)) = wanted.zip(field(node, "right")) else {
                    return self.pass_over(node);
                };
                let name = syntax.text(left);
                let declared = syntax.local(left);
                if declared.is_some_and(|it| syntax.words_before(it).trim_end().ends_with('&')) {
                    return Err(Refusal::SideEffect(syntax.text(node).into()));
                }
                // A variable from outside the loop gets its copy where it is first assigned.
                if syntax.operator(node) == "="
                    && !syntax.is_rust()
                    && !declared.is_some_and(|it| self.counted.contains(it))
                {
                    self.needed.remove(name);
                    self.slice.locals.push(name);
                }
                self.slice.steps.push(Step::Statement(node));
                let usage = self.arithmetic(node, usage);
                self.expression(right, usage)
            }
            _ => self.pass_over(node),
        }
    }

    fn define(&mut self, node: Node<'t>, names: Vec<Node<'t>>) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let uses: Vec<_> =
            names.iter().filter_map(|&name| self.needed.remove(syntax.text(name))).collect();
        let Some(usage) = uses.into_iter().map(|(usage, _)| usage).reduce(Use::and) else {
            return self.pass_over(node);
        };
        for name in names.into_iter().map(|name| syntax.text(name)) {
            if !syntax.is_rust() && self.slice.locals.contains(&name) {
                return Err(Refusal::Changes(name.into()));
            }
            self.slice.locals.push(name);
        }
        // The constructor of a class may do anything, and copying a container is slow.
        let written = node.parent().and_then(|declaration| field(declaration, "type"));
        let is_copied = !syntax.text(node).starts_with(['&', '*']);
        if is_copied
            && written.is_some_and(|it| {
                syntax.text(it).contains('<') || syntax.text(it).ends_with("string")
            })
        {
            return Err(Refusal::Expensive(syntax.text(node).into()));
        }
        self.slice.steps.push(Step::Statement(node));
        match field(node, "value") {
            Some(value) if syntax.text(node).starts_with('&') && is_load(syntax, bare(value)) => {
                self.reference(bare(value), usage)
            }
            Some(value) => self.expression(value, usage),
            None => Ok(()),
        }
    }

    /// Code that is not copied must not touch what the copy needs.
    fn pass_over(&mut self, node: Node<'t>) -> Result<(), Refusal> {
        let effects = Effects::of(self.syntax, node);
        let is_touched = |(name, (_, at)): &(&&'t str, &(Use, Node<'t>))| {
            let is_own = self.syntax.local(*at).is_some_and(|it| {
                self.counted.contains(it) && !self.syntax.words_before(it).contains(['*', '&'])
            });
            effects.assigns(name)
                || (is_own && effects.stored.contains(*name) && !self.syntax.is_rust())
                || declares(self.syntax, node, name)
        };
        match self.needed.iter().find(is_touched) {
            Some((name, _)) => Err(Refusal::Changes((*name).into())),
            None => Ok(()),
        }
    }

    fn expression(&mut self, node: Node<'t>, usage: Use) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let effect = || Err(Refusal::SideEffect(syntax.text(node).into()));
        if is_load(syntax, node) {
            return self.load(node, usage);
        }
        match node.kind() {
            "identifier" => {
                let name = syntax.text(node);
                if syntax.is_volatile(node)
                    || !syntax.macro_bodies(name).iter().all(|body| {
                        syntax.is_plain_macro(body, 0)
                            && !body.contains('[')
                            && !body.contains("->")
                    })
                {
                    return effect();
                }
                let known = self.needed.get(name).map_or(usage, |known| known.0.and(usage));
                self.needed.insert(name, (known, node));
                Ok(())
            }
            "field_expression" => {
                self.check_field(node)?;
                operand(node).map_or(Ok(()), |inner| self.expression(inner, usage))
            }
            "pointer_expression" | "reference_expression" => match operand(node).map(bare) {
                Some(inner) if is_load(syntax, inner) => self.reference(inner, usage),
                inner => inner.map_or(Ok(()), |inner| self.expression(inner, usage)),
            },
            "call_expression" => self.call(node, usage),
            "update_expression" if syntax.text(node).ends_with(['+', '-']) => {
                let is_counter = operand(node)
                    .and_then(|it| self.counted.counter(syntax.text(it)))
                    .is_some_and(|it| it.update == node);
                match operand(node)
                    .filter(|&it| is_counter && !self.needed.contains_key(syntax.text(it)))
                {
                    Some(variable) => self.expression(variable, usage),
                    None => effect(),
                }
            }
            "cast_expression" | "type_cast_expression"
                if syntax.text(node).contains("volatile") =>
            {
                effect()
            }
            "cast_expression" | "type_cast_expression" => {
                field(node, "value").map_or(Ok(()), |it| self.expression(it, usage))
            }
            "binary_expression" => {
                let usage = self.arithmetic(node, usage);
                children(node).into_iter().rev().try_for_each(|part| self.expression(part, usage))
            }
            "conditional_expression" => {
                let usage = Use { must_be_right: true, ..usage };
                children(node).into_iter().try_for_each(|part| self.expression(part, usage))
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
            | "else_clause" => {
                children(node).into_iter().try_for_each(|part| self.expression(part, usage))
            }
            "sizeof_expression"
            | "scoped_identifier"
            | "qualified_identifier"
            | "self"
            | "this"
            | "true"
            | "false"
            | "null" => Ok(()),
            kind if kind.ends_with("_literal") => Ok(()),
            _ => effect(),
        }
    }

    /// Division traps in every language, and overflow does in a debug build of Rust.
    fn arithmetic(&mut self, node: Node<'t>, mut usage: Use) -> Use {
        let operator = self.syntax.operator(node).trim_end_matches('=');
        let overflows = self.syntax.is_rust() && ["+", "-", "*"].contains(&operator);
        self.may_fail |= overflows || self.syntax.may_divide_by_zero(node);
        let divisor = field(node, "right").filter(|_| self.syntax.may_divide_by_zero(node));
        let is_inner =
            |it| self.syntax.local(it).is_some_and(|name| is_within(name, self.counted.node));
        let varies =
            |it: Node<'t>| is_load(self.syntax, it) || (it.kind() == "identifier" && is_inner(it));
        usage.must_be_right |= divisor.is_some_and(|it| super::syntax::descendants(it).any(varies))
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
            return self.expression(base, usage);
        }
        if (usage.must_be_right || syntax.is_rust()) && node.kind() != "field_expression" {
            self.check_unwritten(base)?;
        }
        self.may_fail |= !index.is_some_and(|index| self.counted.bounds(syntax, base, index));
        self.slice.loads.push(node);
        let usage = Use { must_be_right: true, is_scrambled: true, ..usage };
        [index, Some(base)].into_iter().flatten().try_for_each(|part| self.expression(part, usage))
    }

    /// The address of an element. Rust checks its bounds, and so may a C++ container.
    fn reference(&mut self, node: Node<'t>, mut usage: Use) -> Result<(), Refusal> {
        let (base, index) = parts(self.syntax, node).ok_or(Refusal::Unparsed)?;
        Access::check_type(self.syntax, base, index)?;
        if self.syntax.is_rust() || node.kind() == "call_expression" {
            self.may_fail = true;
            usage.must_be_right = true;
        }
        [index, Some(base)].into_iter().flatten().try_for_each(|part| self.expression(part, usage))
    }

    fn call(&mut self, node: Node<'t>, mut usage: Use) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let effect = || Refusal::SideEffect(syntax.text(node).into());
        let call = syntax.call(node).ok_or_else(effect)?;
        // `(Index)(x)` is a cast, if `Index` is no variable.
        let is_cast = call.function.kind() == "parenthesized_expression" && !syntax.is_rust() && {
            let name = bare(call.function);
            name.kind() == "identifier"
                && (syntax.text(name).ends_with("_t")
                    || syntax
                        .declared(syntax.text(name))
                        .iter()
                        .any(|it| it.kind() == "type_identifier"))
        };
        let pure = syntax.pure(&call, 0).or(is_cast.then(Default::default)).ok_or_else(effect)?;
        if pure.has_loop && !self.may_repeat_work {
            return Err(Refusal::Expensive(syntax.text(node).into()));
        }
        let effects = &self.counted.effects;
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
        call.receiver
            .into_iter()
            .chain(call.arguments)
            .try_for_each(|part| self.expression(part, usage))
    }

    fn check_field(&self, node: Node<'t>) -> Result<(), Refusal> {
        let name = field(node, "field").ok_or(Refusal::Unparsed)?;
        if self.syntax.is_volatile(name) {
            return Err(Refusal::SideEffect(self.syntax.text(node).into()));
        }
        match self.counted.effects.assigns(self.syntax.text(name)) {
            true => Err(Refusal::Changes(self.syntax.text(node).into())),
            false => Ok(()),
        }
    }

    fn check_unwritten(&self, array: Node<'t>) -> Result<(), Refusal> {
        let name = self.syntax.last_name(array);
        match name.is_none_or(|name| self.counted.effects.stored.contains(name)) {
            true => Err(Refusal::Changes(self.syntax.text(array).into())),
            false => Ok(()),
        }
    }
}

impl Use {
    fn and(self, other: Self) -> Self {
        Self {
            must_be_right: self.must_be_right || other.must_be_right,
            is_in_address: self.is_in_address || other.is_in_address,
            is_scrambled: (self.is_scrambled && self.is_in_address)
                || (other.is_scrambled && other.is_in_address),
        }
    }
}
