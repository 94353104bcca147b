//! The functions that a module's symbol tables and unwind tables list.

use super::elf::{Elf, extent};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::ops::Range;

#[derive(Debug)]
pub(super) struct CodeSymbol<'a> {
    pub range: Range<u64>,
    pub name: &'a str,
    pub is_global: bool,
    pub has_size: bool,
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
                let (range, is_global) = (extent(start, size), symbol.is_global());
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
pub(super) fn unwind_ranges(module: &Elf) -> Vec<Range<u64>> {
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
