//! Which function each address belongs to, from all that names code apart from DWARF.

use super::{demangle::demangle, elf::Elf, go_table::GoTable, plt, range_map::RangeMap};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::{cmp::Reverse, ops::Range, sync::OnceLock};

#[derive(Debug)]
pub(super) enum Function {
    Symbol {
        symbol: Box<str>,
        name: OnceLock<String>,
    },
    /// A name that needs no demangling.
    Plain(Box<str>),
    /// Known only from its unwind info.
    Unnamed {
        start: u64,
        name: OnceLock<String>,
    },
}

impl Function {
    pub fn name(&self) -> &str {
        match self {
            Self::Symbol { symbol, name } => name.get_or_init(|| demangle(symbol)),
            Self::Plain(name) => name,
            Self::Unnamed { start, name } => name.get_or_init(|| format!("sub_{start:x}")),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct FunctionTable {
    functions: Vec<Function>,
    ranges: RangeMap<usize>,
}

impl FunctionTable {
    /// `symbols` come from [`code_symbols`]. Better sources are painted over worse ones.
    pub fn new(module: &Elf, mut symbols: Vec<CodeSymbol<'_>>, go: Option<&GoTable>) -> Self {
        let mut table = Self::default();
        for range in unwind_ranges(module) {
            table.add(
                range.clone(),
                Function::Unnamed { start: range.start, name: OnceLock::new() },
            );
        }
        let stubs = plt::stubs(module, &symbols);
        // Of the aliases at one address, the public one is what people know: malloc, not __malloc.
        symbols.sort_unstable_by_key(|symbol| {
            let underscores = symbol.name.bytes().take_while(|&byte| byte == b'_').count();
            let size = Reverse(symbol.range.end - symbol.range.start);
            let worth = (underscores, !symbol.is_global, symbol.name.len(), symbol.name);
            (symbol.has_size, size, symbol.range.start, worth)
        });
        symbols.dedup_by_key(|symbol| symbol.range.clone());
        for CodeSymbol { range, name, .. } in symbols {
            table.add(range, Function::Symbol { symbol: name.into(), name: OnceLock::new() });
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
        self.functions.get(self.ranges.get(address)?)
    }

    fn add(&mut self, range: Range<u64>, function: Function) {
        self.ranges.paint(range, self.functions.len());
        self.functions.push(function);
    }
}

#[derive(Debug)]
pub(super) struct CodeSymbol<'a> {
    pub range: Range<u64>,
    pub name: &'a str,
    is_global: bool,
    has_size: bool,
}

/// The functions and code labels in the symbol tables of `module` and of its debug files.
pub(super) fn code_symbols<'a>(module: &'a Elf, others: &[&'a Elf]) -> Vec<CodeSymbol<'a>> {
    let code = module.code_ranges();
    let mut symbols = Vec::new();
    let mut has_local_symbols = false;
    for object in [module].iter().chain(others).filter_map(|elf| elf.object()) {
        for symbol in object.symbols().chain(object.dynamic_symbols()) {
            let (start, size) = (symbol.address(), symbol.size());
            if matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Label | SymbolKind::Unknown)
                && symbol.section_index().is_some()
                && code.iter().any(|section| section.contains(&start))
                && let Ok(name) = symbol.name()
                && !name.is_empty()
            {
                let (range, is_global) = (start..start.saturating_add(size), symbol.is_global());
                has_local_symbols |= !is_global;
                symbols.push(CodeSymbol { range, name, is_global, has_size: size > 0 });
            }
        }
    }
    if symbols.iter().any(|symbol| !symbol.has_size) {
        extend_labels(&mut symbols, &code, unwind_ranges(module), has_local_symbols);
    }
    symbols
}

/// Assembly often has labels without sizes. One covers the unwind entry that starts with it, or
/// else reaches to the next function, but only if none can have been stripped from between them.
fn extend_labels(
    symbols: &mut Vec<CodeSymbol<'_>>,
    code: &[Range<u64>],
    mut unwind: Vec<Range<u64>>,
    is_complete: bool,
) {
    unwind.sort_unstable_by_key(|range| range.start);
    let starts = symbols.iter().map(|symbol| &symbol.range).chain(&unwind).map(|range| range.start);
    let mut limits: Vec<u64> = starts.chain(code.iter().map(|section| section.end)).collect();
    limits.sort_unstable();
    for label in symbols.iter_mut().filter(|symbol| !symbol.has_size) {
        let start = label.range.start;
        if let Ok(index) = unwind.binary_search_by_key(&start, |range| range.start) {
            label.range.end = unwind[index].end;
        } else if is_complete
            && let Some(&next) = limits.get(limits.partition_point(|&limit| limit <= start))
        {
            label.range.end = next;
        }
    }
    symbols.retain(|symbol| !symbol.range.is_empty());
}

/// The functions that `.eh_frame` describes. It survives stripping, since exceptions need it.
fn unwind_ranges(module: &Elf) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    let Some(object) = module.object() else { return ranges };
    let Some(section) = object.section_by_name(".eh_frame") else { return ranges };
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let frames = EhFrame::new(section.data().unwrap_or_default(), LittleEndian);
    let mut entries = frames.entries(&bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            && entry.initial_address() < entry.end_address()
        {
            ranges.push(entry.initial_address()..entry.end_address());
        }
    }
    ranges
}
