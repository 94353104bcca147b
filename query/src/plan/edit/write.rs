//! Writes a slice out for a later iteration, and puts it at the top of the loop's body.

use super::access::{is_load, parts};
use super::declarations::{Container, declaration_of, names_in_declarator, names_in_pattern};
use super::loops::{Counted, Counter, Kind, Limit};
use super::path::Step;
use super::syntax::{Language, Syntax, ancestors, bare, children, descendants, field, operand};
use super::{Ahead, Edit};
use crate::machine::LINE_BYTES;
use crate::plan::Hint;
use std::ops::Range;
use tree_sitter::Node;

const ONLY_X86: &str = "#[cfg(target_arch = \"x86_64\")]";

struct Writer<'a, 't> {
    syntax: &'a Syntax<'t>,
    counted: &'a Counted<'t>,
    ahead: &'a Ahead<'t>,
    /// Each with its depth.
    lines: Vec<(usize, String)>,
    depth: usize,
}

/// `number` tells apart the prefetches of a file.
pub fn edits<'t>(
    syntax: &Syntax<'t>,
    counted: &Counted<'t>,
    ahead: &Ahead<'t>,
    number: usize,
) -> Vec<Edit> {
    let mut writer = Writer { syntax, counted, ahead, lines: Vec::new(), depth: 0 };
    let cursor =
        writer.fresh(&if number == 0 { "ahead".into() } else { format!("ahead{}", number + 1) });
    let before = writer.head(&cursor);
    let mut declared = Vec::new();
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
                let pattern = self.pattern(*pattern, &self.ahead.slice.inputs);
                self.open(format!("if let Some({pattern}) = {cursor}.next()"));
                vec![ONLY_X86.into(), format!("let mut {cursor} = {again}.skip({distance});")]
            }
        }
    }

    /// With `_` for each name that is not used.
    fn pattern(&self, pattern: Node<'t>, used: &[&str]) -> String {
        let unused = names_in_pattern(pattern)
            .into_iter()
            .filter(|&it| !used.contains(&self.syntax.text(it)));
        let blank = |name: Node| match name.kind() {
            "identifier" => (
                name.parent().filter(|it| it.kind() == "mut_pattern").unwrap_or(name).byte_range(),
                "_".to_owned(),
            ),
            _ => (name.byte_range(), format!("{}: _", self.syntax.text(name))),
        };
        self.spliced(pattern.byte_range(), unused.map(blank).collect())
    }

    /// A difference cannot overflow where `i + 16` could.
    fn room(&self, limit: &Limit<'t>) -> String {
        let comparison = if limit.may_equal { ">=" } else { ">" };
        let high = self.grouped(limit.high);
        match limit.low.filter(|&low| self.syntax.text(low) != "0") {
            Some(low) => format!(
                "{high} - {} {comparison} {}",
                self.grouped(low),
                self.offset(&limit.counter)
            ),
            None => format!("{high} {comparison} {}", self.offset(&limit.counter)),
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
        format!(
            "{} {} {}",
            counter.name,
            if counter.rises { '+' } else { '-' },
            self.offset(counter)
        )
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
                self.line(format!("let {} = {};", syntax.text(name), self.copy(start)))
            }
            Step::Statement(node) if node.kind() == "let_declaration" => {
                let name = field(node, "pattern").map(|it| syntax.text(it));
                let is_assigned = |step: &Step<'t>| matches!(step, Step::Statement(it) if field(*it, "left").map(|it| syntax.text(it)) == name);
                let later = self
                    .ahead
                    .slice
                    .steps
                    .iter()
                    .flat_map(Step::node)
                    .chain([self.ahead.access.whole]);
                let used: Vec<_> = later
                    .filter(|it| it.start_byte() >= node.end_byte())
                    .flat_map(descendants)
                    .map(|it| syntax.text(it))
                    .collect();
                let value = field(node, "pattern").map_or(node.start_byte(), |it| it.end_byte());
                let pattern =
                    field(node, "pattern").map(|it| self.pattern(it, &used)).unwrap_or_default();
                let rest = self.copy(node).split_off(value - node.start_byte());
                let text = format!(
                    "let {}{pattern}{rest}",
                    if syntax.text(node).starts_with("let mut ") { "mut " } else { "" }
                );
                self.line(if self.ahead.slice.steps.iter().any(is_assigned) {
                    text
                } else {
                    text.replacen("let mut ", "let ", 1)
                });
            }
            Step::Statement(node) => {
                match field(node, "left").map(|left| (left, syntax.text(left))) {
                    Some((left, name)) => {
                        let is_first = !syntax.is_rust()
                            && !declared.contains(&name)
                            && !syntax.local(left).is_some_and(|it| self.counted.contains(it));
                        declared.push(name);
                        let start =
                            if is_first { format!("__typeof__({name}) ") } else { String::new() };
                        self.line(format!("{start}{};", self.copy(node)));
                    }
                    None => self.line(self.declarator(node) + ";"),
                }
            }
            Step::Unknown => {}
        }
    }

    /// One declarator, with the type of its declaration.
    fn declarator(&self, node: Node<'t>) -> String {
        let declaration =
            names_in_declarator(node).first().map_or(node, |&name| declaration_of(name));
        let first = field(declaration, "declarator").unwrap_or(node);
        let start = children(declaration).first().map_or(first.start_byte(), Node::start_byte);
        self.syntax.source[start..first.start_byte()].to_owned() + &self.copy(node)
    }

    /// The node's text for the later iteration. Rust's copy shadows the variables; C's renames them.
    fn copy(&self, node: Node<'t>) -> String {
        let syntax = self.syntax;
        let items = self.counted.items(syntax);
        let mut changes = Vec::new();
        for inner in descendants(node) {
            let text = syntax.text(inner);
            if syntax.is_rust() {
                if inner.kind() == "mutable_specifier"
                    && inner.parent().is_some_and(|it| {
                        ["reference_expression", "reference_type"].contains(&it.kind())
                    })
                {
                    changes.push((
                        inner.start_byte()
                            ..inner.next_sibling().map_or(inner.end_byte(), |it| it.start_byte()),
                        String::new(),
                    ));
                } else if text == "get_unchecked_mut" {
                    changes.push((inner.byte_range(), "get_unchecked".into()));
                }
            } else if is_load(syntax, inner) && self.is_only_addressed(inner) {
                changes.extend(self.unchecked(inner));
            } else if !syntax.is_variable(inner) {
            } else if self.ahead.slice.locals.contains(&text) || items.contains(&text) {
                changes.push((inner.byte_range(), self.fresh(&format!("{text}_ahead"))));
            } else if let Some(counter) = self.counted.counter(text) {
                let whole = inner.parent().filter(|&it| it == counter.update).unwrap_or(inner);
                let is_alone = whole.parent().is_some_and(|it| {
                    field(it, "index") == Some(whole)
                        || [
                            "subscript_argument_list",
                            "init_declarator",
                            "parenthesized_expression",
                        ]
                        .contains(&it.kind())
                });
                let later = self.later(counter);
                changes.push((
                    whole.byte_range(),
                    if is_alone { later } else { format!("({later})") },
                ));
            }
        }
        self.spliced(node.byte_range(), changes)
    }

    fn is_only_addressed(&self, load: Node<'t>) -> bool {
        let user = ancestors(load).find(|&it| bare(it) == it);
        load == self.ahead.access.element
            || user.is_some_and(|it| {
                matches!(it.kind(), "pointer_expression" | "init_declarator")
                    && self.syntax.text(it).starts_with('&')
            })
    }

    /// A container may check the index, which a prefetch must not.
    fn unchecked(&self, load: Node<'t>) -> Vec<(Range<usize>, String)> {
        let Some((base, Some(index))) =
            parts(self.syntax, load).filter(|_| self.syntax.language == Language::Cpp)
        else {
            return Vec::new();
        };
        let method = match self.syntax.container(base) {
            Some(Container::Sequence) => ".data()[",
            Some(Container::Owner) => ".get()[",
            _ => return Vec::new(),
        };
        vec![
            (base.end_byte()..index.start_byte(), method.into()),
            (index.end_byte()..load.end_byte(), "]".into()),
        ]
    }

    fn spliced(&self, range: Range<usize>, mut changes: Vec<(Range<usize>, String)>) -> String {
        changes.sort_by_key(|change| change.0.start);
        let (mut text, mut done) = (String::new(), range.start);
        for (at, new) in changes {
            text += &self.syntax.source[done..at.start.max(done)];
            text += &new;
            done = done.max(at.end);
        }
        text + &self.syntax.source[done..range.end.max(done)]
    }

    fn c_prefetch(&mut self) {
        let (syntax, access, advice) = (self.syntax, self.ahead.access, self.ahead.advice);
        let is_pointer = access.whole == access.base
            && access.whole.parent().is_some_and(|it| is_load(syntax, it));
        let is_owner = syntax.language == Language::Cpp
            && syntax.container(access.base) == Some(Container::Owner);
        let address = match (is_pointer, is_owner) {
            (_, true) if access.index.is_none() => format!("{}.get()", self.copy(access.base)),
            (true, _) => self.copy(access.base),
            (false, _) => format!("&{}", self.copy(access.whole)),
        };
        let intent = if advice.hint == Hint::Write { ", 1" } else { "" };
        if advice.lines == 1 {
            return self.line(format!("__builtin_prefetch({address}{intent});"));
        }
        let (byte, end) = (self.fresh("byte"), u64::from(advice.lines) * LINE_BYTES);
        self.open(format!("for (int {byte} = 0; {byte} < {end}; {byte} += {LINE_BYTES})"));
        self.line(format!("__builtin_prefetch((const char *){address} + {byte}{intent});"));
    }

    fn rust_prefetch(&mut self) {
        let (syntax, access, lines) = (self.syntax, self.ahead.access, self.ahead.advice.lines);
        let fields = &syntax.source[access.element.end_byte()..access.whole.end_byte()];
        let holder = match access.index {
            Some(index) => {
                let name = self.fresh("element");
                self.open(format!(
                    "if let Some({name}) = {}.get({})",
                    self.copy(access.base),
                    self.copy(index)
                ));
                name
            }
            None => self.copy(
                operand(access.element)
                    .filter(|_| access.element != access.base)
                    .unwrap_or(access.base),
            ),
        };
        let library = if syntax.source.contains("no_std") { "core" } else { "std" };
        let place =
            if fields.is_empty() { format!("*{holder}") } else { format!("{holder}{fields}") };
        self.line(format!("use {library}::arch::x86_64::{{_MM_HINT_T0, _mm_prefetch}};"));
        self.line(format!("let address = {library}::ptr::addr_of!({place}).cast::<i8>();"));
        let mut address = "address";
        if lines > 1 {
            self.open(format!(
                "for byte in (0..{}).step_by({LINE_BYTES})",
                u64::from(lines) * LINE_BYTES
            ));
            address = "address.wrapping_add(byte)";
        }
        self.line("// SAFETY: a prefetch changes nothing, and never faults.".into());
        self.line(format!("unsafe {{ _mm_prefetch({address}, _MM_HINT_T0) }};"));
    }
}
