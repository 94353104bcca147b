//! The prefetch itself.

use super::super::access::is_load;
use super::super::declarations::{Container, initializer};
use super::super::path::Step;
use super::super::syntax::{Language, ancestors, children, contains_any, operand};
use super::Writer;
use crate::prefetch::Hint;
use memlens_rows::LINE_BYTES;
use tree_sitter::Node;

impl Writer<'_, '_> {
    pub(super) fn c_prefetch(&mut self) {
        let (syntax, access, advice) = (self.syntax, self.ahead.access, self.ahead.advice);
        let is_pointer = access.whole == access.base
            && access.whole.parent().is_some_and(|it| is_load(syntax, it));
        let is_owner = syntax.language == Language::Cpp
            && syntax.container(access.base) == Some(Container::Owner);
        let is_iterator = || {
            let value = syntax.local(access.base).and_then(initializer).unwrap_or(access.base);
            contains_any(syntax.text(value), &["begin()", "end()"])
        };
        let address = if is_owner && access.index.is_none() {
            format!("{}.get()", self.copy(access.base))
        } else if !is_pointer {
            format!("&{}", self.copy(access.whole))
        } else if syntax.language == Language::Cpp && is_iterator() {
            // An iterator is no pointer.
            format!("&*{}", self.copy(access.base))
        } else {
            self.copy(access.base)
        };
        let intent = if advice.hint == Hint::Write { ", 1" } else { "" };
        if advice.lines == 1 {
            return self.line(format!("__builtin_prefetch({address}{intent});"));
        }
        let (byte, end) = (self.fresh("byte"), u64::from(advice.lines) * LINE_BYTES);
        self.open(format!("for (int {byte} = 0; {byte} < {end}; {byte} += {LINE_BYTES})"));
        self.line(format!("__builtin_prefetch((const char *){address} + {byte}{intent});"));
    }

    pub(super) fn rust_prefetch(&mut self) {
        let (syntax, access, lines) = (self.syntax, self.ahead.access, self.ahead.advice.lines);
        let fields = &syntax.source[access.element.end_byte()..access.whole.end_byte()];
        let holder = match access.index {
            Some(index) => {
                let (name, base) = (self.fresh("element"), self.copy(access.base));
                self.open(format!("if let Some({name}) = {base}.get({})", self.copy(index)));
                name
            }
            None if access.element == access.base => self.copy(access.base),
            None => self.copy(operand(access.element).unwrap_or(access.base)),
        };
        let library = if syntax.has_no_std { "core" } else { "std" };
        let place =
            if fields.is_empty() { format!("*{holder}") } else { format!("{holder}{fields}") };
        self.line(format!("use {library}::arch::x86_64::{{_MM_HINT_T0, _mm_prefetch}};"));
        self.line(format!("let address = {library}::ptr::addr_of!({place}).cast::<i8>();"));
        let mut address = "address";
        if lines > 1 {
            let end = u64::from(lines) * LINE_BYTES;
            self.open(format!("for byte in (0..{end}).step_by({LINE_BYTES})"));
            address = "address.wrapping_add(byte)";
        }
        let call = format!("_mm_prefetch({address}, _MM_HINT_T0)");
        if self.is_unsafe {
            return self.line(call + ";");
        }
        self.line("// SAFETY: a prefetch changes nothing, and never faults.".into());
        self.line(format!("unsafe {{ {call} }};"));
    }

    /// Opens an `unsafe` block if the copy takes code out of one.
    pub(super) fn enter_unsafe(&mut self) {
        let syntax = self.syntax;
        let is_block = |node: Node| node.kind() == "unsafe_block";
        let is_in_unsafe = |code: Node| {
            ancestors(code).any(|it| {
                let is_marked = |part: &Node| {
                    part.kind() == "function_modifiers" && syntax.text(*part).contains("unsafe")
                };
                is_block(it) || (self.is_in_helper(it) && children(it).iter().any(is_marked))
            })
        };
        let steps = self.ahead.slice.steps.iter().filter_map(Step::node);
        let is_needed = steps.chain([self.ahead.access.whole]).any(is_in_unsafe);
        self.is_unsafe = ancestors(self.counted.node).any(is_block);
        if is_needed && !self.is_unsafe {
            self.line(
                "// SAFETY: a later iteration does the same, and a prefetch never faults.".into(),
            );
            self.open("unsafe".into());
            self.is_unsafe = true;
        }
    }
}
