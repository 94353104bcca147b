//! Which function each address belongs to, from all that names code apart from DWARF.

use super::code_symbols::{CodeSymbol, unwind_ranges};
use super::{demangle::demangle, elf::Elf, go_table::GoTable, plt};
use rangemap::RangeMap;
use std::{cmp::Reverse, ops::Range, sync::OnceLock};

#[derive(Debug)]
pub(super) enum Function {
    /// With its demangled name.
    Symbol(Box<str>, OnceLock<String>),
    /// A name that needs no demangling.
    Plain(Box<str>),
    /// Known only from its unwind info, and named after its start.
    Unnamed(u64, OnceLock<String>),
}

impl Function {
    pub fn name(&self) -> &str {
        match self {
            Self::Symbol(symbol, name) => name.get_or_init(|| demangle(symbol)),
            Self::Plain(name) => name,
            Self::Unnamed(start, name) => name.get_or_init(|| format!("sub_{start:x}")),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct FunctionTable {
    functions: Vec<Function>,
    ranges: RangeMap<u64, usize>,
}

impl FunctionTable {
    /// Better sources come later, and so replace worse ones.
    pub fn new(module: &Elf, mut symbols: Vec<CodeSymbol<'_>>, go: Option<&GoTable>) -> Self {
        let mut table = Self::default();
        for range in unwind_ranges(module) {
            let start = range.start;
            table.add(range, Function::Unnamed(start, OnceLock::new()));
        }
        let stubs = plt::stubs(module, &symbols);
        // Of the aliases at one address, the public one is what people know: malloc, not __malloc.
        symbols.sort_unstable_by_key(|symbol| {
            let underscores = symbol.name.bytes().take_while(|&byte| byte == b'_').count();
            let size = Reverse(symbol.range.end - symbol.range.start);
            let preference = (underscores, !symbol.is_global, symbol.name.len(), symbol.name);
            (symbol.has_size, size, symbol.range.start, preference)
        });
        symbols.dedup_by_key(|symbol| symbol.range.clone());
        for CodeSymbol { range, name, .. } in symbols {
            table.add(range, Function::Symbol(name.into(), OnceLock::new()));
        }
        for (range, name) in stubs {
            table.add(range, Function::Plain(name.into()));
        }
        for (range, name) in go.into_iter().flat_map(GoTable::functions) {
            table.add(range, Function::Plain(name.into()));
        }
        table
    }

    /// Reads lines of `START SIZE name`, in hexadecimal, and counts the others. A runtime reuses
    /// addresses and only appends to its map, so the last line wins.
    pub fn from_perf_map(text: &str) -> (Self, usize) {
        let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
        let parse = |line: &str| {
            let (start, rest) = line.trim().split_once([' ', '\t'])?;
            let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
            let start = number(start)?;
            Some((start..start.checked_add(number(size)?)?, Function::Plain(name.trim().into())))
        };
        let (mut table, mut malformed) = (Self::default(), 0);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match parse(line) {
                Some((range, function)) => table.add(range, function),
                None => malformed += 1,
            }
        }
        (table, malformed)
    }

    pub fn get(&self, address: u64) -> Option<&Function> {
        self.functions.get(*self.ranges.get(&address)?)
    }

    pub fn with_range(&self, address: u64) -> Option<(Range<u64>, &Function)> {
        let (range, &index) = self.ranges.get_key_value(&address)?;
        Some((range.clone(), &self.functions[index]))
    }

    fn add(&mut self, range: Range<u64>, function: Function) {
        if !range.is_empty() {
            self.ranges.insert(range, self.functions.len());
            self.functions.push(function);
        }
    }
}
