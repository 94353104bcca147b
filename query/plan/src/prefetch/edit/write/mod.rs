//! Writes a slice out for a later iteration, and puts it at the top of the loop's body.

mod copy;
mod prefetch;

use super::Edit;
use super::declarations::declaration_of;
use super::loop_kinds::{Counter, Kind, Limit};
use super::loops::Counted;
use super::path::Step;
use super::search::Ahead;
use super::syntax::{
    Syntax, children, descendants, field, is_within, names_in_declarator, names_in_pattern,
};
use tree_sitter::Node;

const ONLY_X86: &str = "#[cfg(target_arch = \"x86_64\")]";

struct Writer<'a, 't> {
    syntax: &'a Syntax<'t>,
    counted: &'a Counted<'t>,
    ahead: &'a Ahead<'t>,
    /// Each with its depth.
    lines: Vec<(usize, String)>,
    depth: usize,
    /// The lines go into a Rust `unsafe` block.
    is_unsafe: bool,
}

/// `number` tells apart the prefetches of a file.
pub fn edits<'t>(syntax: &Syntax<'t>, ahead: &Ahead<'t>, number: usize) -> Vec<Edit> {
    let counted = &*ahead.counted;
    let mut writer =
        Writer { syntax, counted, ahead, lines: Vec::new(), depth: 0, is_unsafe: false };
    let cursor =
        writer.fresh(&if number == 0 { "ahead".into() } else { format!("ahead{}", number + 1) });
    let before = writer.head(&cursor);
    writer.enter_unsafe();
    let mut declared = counted.items(syntax);
    for &step in &ahead.slice.steps {
        writer.step(step, &mut declared);
    }
    if syntax.is_rust() {
        writer.rust_prefetch()
    } else {
        writer.c_prefetch()
    }
    while writer.depth > 0 {
        writer.depth -= 1;
        writer.line("}".into());
    }
    super::layout::place(syntax, counted, &before, &writer.lines)
}

impl<'t> Writer<'_, 't> {
    fn line(&mut self, text: String) {
        self.lines.push((self.depth, text));
    }

    fn open(&mut self, text: String) {
        self.line(text + " {");
        self.depth += 1;
    }

    fn open_if(&mut self, condition: String) {
        self.open(if self.syntax.is_rust() {
            format!("if {condition}")
        } else {
            format!("if ({condition})")
        });
    }

    /// A name that the loop does not use, and that hides nothing.
    fn fresh(&self, wanted: &str) -> String {
        let is_free = |name: &String| {
            self.syntax.declared(name).is_empty()
                && !descendants(self.counted.node).any(|it| self.syntax.text(it) == name)
        };
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
    }

    /// Opens the block that runs if the later iteration exists. Returns the lines before the loop.
    fn head(&mut self, cursor: &str) -> Vec<String> {
        let (syntax, distance) = (self.syntax, self.ahead.advice.distance);
        if syntax.is_rust() {
            self.line(ONLY_X86.into());
        }
        match &self.counted.kind {
            Kind::Counters { counters, limit } => {
                self.open_if(self.room(limit));
                for counter in counters
                    .iter()
                    .filter(|it| syntax.is_rust() && self.ahead.slice.inputs.contains(&it.name))
                {
                    self.line(format!("let {} = {};", counter.name, self.later(counter)));
                }
                Vec::new()
            }
            Kind::Range { sequence } => {
                let sequence = self.grouped(*sequence);
                self.open_if(format!("{cursor} < {sequence}.size()"));
                let declarator =
                    field(self.counted.node, "declarator").map(|it| self.declarator(it));
                self.line(format!("{} = {sequence}[{cursor}++];", declarator.unwrap_or_default()));
                vec![format!("std::size_t {cursor} = {distance};")]
            }
            Kind::Items { pattern, again, .. } => {
                // A range of bare numbers takes its type from the loop's use of them.
                let range = again.split(')').next().unwrap_or_default();
                let is_untyped = pattern.kind() == "identifier"
                    && range.starts_with('(')
                    && !again.contains("zip")
                    && !again.contains("enumerate")
                    && !range.contains(char::is_alphabetic);
                let (later, own) = (self.fresh("later"), syntax.text(*pattern));
                let filter = format!(".filter(|&{later}| {later} != {own})");
                let typed = if is_untyped { &filter } else { "" };
                let pattern = self.pattern(*pattern, &self.ahead.slice.inputs);
                self.open(format!("if let Some({pattern}) = {cursor}.next(){typed}"));
                vec![ONLY_X86.into(), format!("let mut {cursor} = {again}.skip({distance});")]
            }
        }
    }

    /// With `_` for each name that is not used.
    fn pattern(&self, pattern: Node<'t>, used: &[&str]) -> String {
        let change = |name: Node<'t>| match self.syntax.text(name) {
            text if used.contains(&text) => Some((name.byte_range(), self.helper_name(name)?)),
            text if name.kind() != "identifier" => Some((name.byte_range(), format!("{text}: _"))),
            _ => {
                let whole = name.parent().filter(|it| it.kind() == "mut_pattern").unwrap_or(name);
                Some((whole.byte_range(), "_".into()))
            }
        };
        self.spliced(pattern, names_in_pattern(pattern).into_iter().filter_map(change).collect())
    }

    /// A difference cannot overflow where `i + 16` could.
    fn room(&self, limit: &Limit<'t>) -> String {
        let comparison = if limit.may_equal { ">=" } else { ">" };
        let (high, offset) = (self.grouped(limit.high), self.offset(&limit.counter));
        match limit.low.filter(|&low| self.syntax.text(low) != "0") {
            Some(low) => format!("{high} - {} {comparison} {offset}", self.grouped(low)),
            None => format!("{high} {comparison} {offset}"),
        }
    }

    fn offset(&self, counter: &Counter<'t>) -> String {
        let distance = u64::from(self.ahead.advice.distance);
        match counter.step.map(|step| self.syntax.literal(step).ok_or(step)) {
            None => distance.to_string(),
            Some(Ok(step)) => distance.saturating_mul(step).to_string(),
            Some(Err(step)) if self.syntax.is_rust() => {
                format!("{distance} * {}", self.grouped(step))
            }
            Some(Err(step)) => format!("{distance}L * {}", self.grouped(step)),
        }
    }

    fn later(&self, counter: &Counter<'t>) -> String {
        let sign = if counter.rises { '+' } else { '-' };
        format!("{} {sign} {}", counter.name, self.offset(counter))
    }

    /// In parentheses unless it is certain to bind tightly. A macro may be any expression.
    fn grouped(&self, node: Node<'t>) -> String {
        let text = self.syntax.text(node);
        let is_tight = match node.kind() {
            "identifier" => {
                let is_atom = |body: &&str| body.trim().chars().all(char::is_alphanumeric);
                let is_known =
                    !self.syntax.declared(text).is_empty() || text.contains(char::is_lowercase);
                self.syntax.is_rust()
                    || (is_known && self.syntax.macro_bodies(text).iter().all(is_atom))
            }
            "call_expression" => self
                .syntax
                .call(node)
                .is_some_and(|call| self.syntax.macro_bodies(call.name).is_empty()),
            kind => ["field_", "subscript_", "index_", "parenthesized_", "number_", "integer_"]
                .iter()
                .any(|it| kind.starts_with(it)),
        };
        if is_tight { text.into() } else { format!("({text})") }
    }

    fn step(&mut self, step: Step<'t>, declared: &mut Vec<&'t str>) {
        let syntax = self.syntax;
        match step {
            Step::Guard(condition, true) => self.open_if(self.copy(condition)),
            Step::Guard(condition, false) => self.open_if(format!("!({})", self.copy(condition))),
            Step::First(name, start) => {
                self.line(format!("let {} = {};", self.copy(name), self.copy(start)))
            }
            Step::Statement(node) if node.kind() == "let_declaration" => {
                self.line(self.binding(node))
            }
            Step::Statement(node) => {
                match field(node, "left").map(|left| (left, syntax.text(left))) {
                    Some((left, name)) => {
                        let is_first = !syntax.is_rust()
                            && !declared.contains(&name)
                            && !self.is_in_helper(left)
                            && !syntax.local(left).is_some_and(|it| self.counted.contains(it));
                        declared.push(name);
                        let start =
                            if is_first { format!("__typeof__({name}) ") } else { String::new() };
                        self.line(format!("{start}{};", self.copy(node)));
                    }
                    None => self.line(self.declarator(node) + ";"),
                }
            }
            Step::Argument(name, argument) => self.line(self.parameter(name, argument)),
            Step::Unknown => {}
        }
    }

    /// Declares the copy of a called function's parameter.
    fn parameter(&self, name: Node<'t>, argument: Node<'t>) -> String {
        let (syntax, parameter) = (self.syntax, declaration_of(name));
        let (new, value) = (self.copy(name), self.copy(argument));
        match field(parameter, "type").map(|it| syntax.text(it)) {
            None if argument.kind() == "self" => format!("let {new} = &*self;"),
            None => format!("let {new} = &{value};"),
            Some(written) if syntax.is_rust() => {
                let mut assigned =
                    self.ahead.slice.steps.iter().filter_map(|it| field(it.node()?, "left"));
                let is_assigned = assigned.any(|it| syntax.text(it) == syntax.text(name));
                let is_mutable = is_assigned && syntax.text(parameter).starts_with("mut ");
                let binding = if is_mutable { "mut " } else { "" };
                format!("let {binding}{new}: {} = {value};", written.replace("&mut ", "&"))
            }
            // An array parameter is a pointer.
            Some(_) => {
                let declarator =
                    match syntax.source[name.end_byte()..parameter.end_byte()].split_once(']') {
                        Some((_, "")) => format!("*{new}"),
                        Some((_, rows)) => format!("(*{new}){rows}"),
                        None => new,
                    };
                format!("{}{declarator} = {value};", syntax.words_before(name))
            }
        }
    }

    /// A `let`, without the names and the `mut` that the copy has no use for.
    fn binding(&self, node: Node<'t>) -> String {
        let (syntax, steps) = (self.syntax, self.ahead.slice.steps.iter().filter_map(Step::node));
        let later: Vec<_> =
            steps.skip_while(|&it| it != node).skip(1).chain([self.ahead.access.whole]).collect();
        let used: Vec<_> =
            later.iter().copied().flat_map(descendants).map(|it| syntax.text(it)).collect();
        let pattern = field(node, "pattern").unwrap_or(node);
        let is_assigned = |it: &Node<'t>| {
            it.kind().contains("assignment")
                && field(*it, "left").is_some_and(|left| syntax.text(left) == syntax.text(pattern))
        };
        let mutable = if later.iter().any(is_assigned) { "mut " } else { "" };
        let written =
            field(node, "type").map(|it| format!(": {}", self.copy(it))).unwrap_or_default();
        let value =
            field(node, "value").map(|it| format!(" = {}", self.copy(it))).unwrap_or_default();
        format!("let {mutable}{}{written}{value};", self.pattern(pattern, &used))
    }

    fn is_in_helper(&self, node: Node<'t>) -> bool {
        self.ahead.helper.as_ref().is_some_and(|helper| is_within(node, helper.function))
    }

    /// The name of the copy of a called function's variable, which must not hide the caller's.
    fn helper_name(&self, node: Node<'t>) -> Option<String> {
        let text = self.syntax.text(node);
        let is_variable = self.syntax.is_variable(node) || node.kind() == "self";
        (is_variable && self.is_in_helper(node) && self.ahead.slice.helper_locals.contains(&text))
            .then(|| self.fresh(&format!("ahead_{text}")))
    }

    /// One declarator, with the type of its declaration.
    fn declarator(&self, node: Node<'t>) -> String {
        let declaration =
            names_in_declarator(node).first().map_or(node, |&name| declaration_of(name));
        let first = field(declaration, "declarator").unwrap_or(node);
        let start = children(declaration).first().map_or(first.start_byte(), Node::start_byte);
        self.syntax.source[start..first.start_byte()].to_owned() + &self.copy(node)
    }
}
