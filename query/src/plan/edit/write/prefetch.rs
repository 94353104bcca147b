//! The prefetch itself.

use super::super::access::is_load;
use super::super::declarations::Container;
use super::super::syntax::{Language, operand};
use super::Writer;
use crate::machine::LINE_BYTES;
use crate::plan::Hint;

impl Writer<'_, '_> {
    pub(super) fn c_prefetch(&mut self) {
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

    pub(super) fn rust_prefetch(&mut self) {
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
