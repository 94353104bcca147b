//! Finds the statements that compute an address, and shows that they may run for a later iteration.
//!
//! The copy may read memory, or divide, only where that later iteration is certain to do the same
//! with the same values. The prefetch itself may have any address.

mod expressions;
mod names;

use super::Refusal;
use super::access::{Access, is_load};
use super::declarations::Container;
use super::effects::Effects;
use super::helpers::Helper;
use super::iterators::is_stand_in;
use super::loop_kinds::Kind;
use super::loops::Counted;
use super::path::{Step, declares, steps_before};
use super::syntax::{
    Syntax, ancestors, bare, children, field, is_function, is_within, names_in_declarator,
    names_in_pattern,
};
use std::collections::BTreeMap;
use tree_sitter::Node;

#[derive(Debug, Clone, Default)]
pub struct Slice<'t> {
    /// In the order in which they run. A statement is a declarator, a `let` or an assignment.
    pub steps: Vec<Step<'t>>,
    /// The variables that the copy has of its own.
    pub locals: Vec<&'t str>,
    /// The same for the function that the loop calls.
    pub helper_locals: Vec<&'t str>,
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
    /// The loop's body, or the function that it calls while the slice is there.
    scope: Node<'t>,
    /// What the loop and that function may change.
    effects: Effects<'t>,
    /// The arrays whose elements must be right.
    trusted: Vec<&'t str>,
    may_repeat_work: bool,
    needed: BTreeMap<&'t str, (Use, Node<'t>)>,
    /// Something that was met so far, and so runs later, can fail.
    may_fail: bool,
    /// The C++ reference that the access goes through, unless the copy also reads through it.
    only_addressed: Option<&'t str>,
    slice: Slice<'t>,
}

impl<'t> Slice<'t> {
    pub fn new(
        syntax: &Syntax<'t>,
        counted: &Counted<'t>,
        access: &Access<'t>,
        helper: Option<&Helper<'t>>,
        may_repeat_work: bool,
    ) -> Result<Self, Refusal> {
        let mut effects = counted.effects.clone();
        if let Some(inner) = helper.map(|helper| Effects::of(syntax, helper.function)) {
            effects.stored.extend(inner.stored);
        }
        let mut slicer = Slicer {
            scope: helper.map_or(counted.body, |helper| helper.function),
            effects,
            trusted: Vec::new(),
            syntax,
            counted,
            may_repeat_work,
            needed: BTreeMap::new(),
            may_fail: false,
            only_addressed: None,
            slice: Self::default(),
        };
        let usage = Use { is_in_address: true, ..Use::default() };
        if access.element != access.base
            || access.whole.parent().is_some_and(|it| is_load(syntax, it))
            || is_load(syntax, access.whole)
        {
            Access::check_type(syntax, access.base, access.index)?;
        }
        slicer.expressions([access.base].into_iter().chain(access.index), usage)?;
        if access.element == access.base
            && access.base.parent().is_some_and(|it| !is_load(syntax, it))
        {
            slicer.only_addressed = Some(syntax.text(bare(access.base)));
        }
        if let Some(helper) = helper {
            slicer.leave(helper, access.element)?;
        }
        for step in steps_before(syntax, counted.node, helper.map_or(access.element, |it| it.call))
        {
            slicer.step(step)?;
        }
        let slice = slicer.finish()?;
        slice.check_names(syntax, counted, access, helper)?;
        Ok(slice)
    }
}

impl<'t> Slicer<'_, 't> {
    /// Goes back from the access to the start of its function, and out through the arguments.
    fn leave(&mut self, helper: &Helper<'t>, from: Node<'t>) -> Result<(), Refusal> {
        let syntax = self.syntax;
        steps_before(syntax, helper.function, from)
            .into_iter()
            .try_for_each(|step| self.step(step))?;
        let wanted = |&(name, argument): &(Node<'t>, Node<'t>)| {
            Some((name, argument, self.needed.remove(syntax.text(name))?.0))
        };
        let arguments: Vec<_> = helper.arguments.iter().filter_map(wanted).collect();
        // What is left is global, and no variable of the caller may hide it.
        let caller =
            ancestors(helper.call).filter(|&it| is_function(it)).last().unwrap_or(helper.call);
        let is_local = |it: &Node| is_within(*it, helper.function) || is_within(*it, caller);
        if let Some(name) =
            self.needed.keys().find(|name| syntax.declared(name).iter().any(is_local))
        {
            return Err(Refusal::Changes((*name).into()));
        }
        (self.scope, self.slice.helper_locals) =
            (self.counted.body, std::mem::take(&mut self.slice.locals));
        for (name, argument, usage) in arguments.into_iter().rev() {
            if self.trusted.contains(&syntax.text(name)) {
                self.check_unwritten(argument)?;
            }
            if syntax.container(name) == Some(Container::Sequence)
                && !syntax.words_before(name).contains('&')
            {
                return Err(Refusal::Expensive(syntax.text(argument).into()));
            }
            self.slice.helper_locals.push(syntax.text(name));
            self.slice.steps.push(Step::Argument(name, argument));
            self.expression(argument, usage)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Slice<'t>, Refusal> {
        let (syntax, counted) = (self.syntax, self.counted);
        let items = counted.items(syntax);
        let indexes = match &counted.kind {
            Kind::Items { indexes, .. } => indexes.as_slice(),
            _ => &[],
        };
        for (name, (usage, at)) in std::mem::take(&mut self.needed) {
            let is_item = items.contains(&name);
            let is_input = is_item || counted.counter(name).is_some();
            // The other parameter of a closure is the sum so far.
            let scope = match counted.node.kind() {
                "closure_expression" if !is_item => counted.node,
                _ => counted.body,
            };
            let is_inner = syntax.local(at).is_some_and(|declared| is_within(declared, scope));
            let is_shadowed = !syntax.is_rust() && self.slice.locals.contains(&name);
            let is_assigned = !is_input && counted.effects.assigns(name);
            if is_inner || is_shadowed || is_assigned || is_stand_in(indexes, name) {
                return Err(Refusal::Changes(name.into()));
            }
            if let Kind::Range { sequence } = &counted.kind
                && is_item
                && usage.must_be_right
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
            Step::Unknown | Step::Argument(..) => Ok(()),
            Step::Guard(condition, _) if self.may_fail => {
                self.slice.steps.push(step);
                let usage = Use { must_be_right: true, ..Use::default() };
                self.expression(condition, usage).map_err(|_| Refusal::Conditional)
            }
            Step::Guard(condition, _) => self.pass_over(condition),
            Step::First(name, start) => match self.needed.remove(self.syntax.text(name)) {
                Some((usage, _)) => {
                    self.slice.steps.push(step);
                    self.slice.locals.push(self.syntax.text(name));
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
                let is_outer = !declared.is_some_and(|it| is_within(it, self.scope));
                if is_outer && self.scope != self.counted.body {
                    return Err(Refusal::SideEffect(syntax.text(node).into()));
                }
                // A variable from outside the loop gets its copy where it is first assigned.
                if syntax.operator(node) == "="
                    && !syntax.is_rust()
                    && is_outer
                    && !self.counted.items(syntax).contains(&name)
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
        let is_read = names.iter().any(|&name| Some(syntax.text(name)) != self.only_addressed);
        for name in names.into_iter().map(|name| syntax.text(name)) {
            if !syntax.is_rust() && self.slice.locals.contains(&name) {
                return Err(Refusal::Changes(name.into()));
            }
            self.slice.locals.push(name);
        }
        // The constructor of a class may do anything, and copying a container is slow.
        let written = node.parent().and_then(|declaration| field(declaration, "type"));
        let is_copied = !syntax.text(node).starts_with(['&', '*']);
        let written = written.map_or("", |it| syntax.text(it));
        if is_copied && (written.contains('<') || written.ends_with("string")) {
            return Err(Refusal::Expensive(syntax.text(node).into()));
        }
        self.slice.steps.push(Step::Statement(node));
        match field(node, "value") {
            Some(value)
                if !is_read
                    && syntax.text(node).starts_with('&')
                    && is_load(syntax, bare(value)) =>
            {
                self.reference(bare(value), usage)
            }
            value => self.expressions(value, usage),
        }
    }

    /// Code that is not copied must not touch what the copy needs.
    fn pass_over(&mut self, node: Node<'t>) -> Result<(), Refusal> {
        let effects = Effects::of(self.syntax, node);
        let is_touched = |(name, (_, at)): &(&&'t str, &(Use, Node<'t>))| {
            let is_own = self.syntax.local(*at).is_some_and(|it| {
                is_within(it, self.scope) && !self.syntax.words_before(it).contains(['*', '&'])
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
