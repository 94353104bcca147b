//! The variables and the sections that a module's data consists of.

use super::{
    demangle::demangle,
    elf::{Elf, extent},
};
use memlens_rows::ModuleAddress;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use rangemap::RangeMap;
use std::ops::Range;

/// A symbol, or a section for what no symbol covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Global {
    pub start: ModuleAddress,
    pub bytes: u64,
    pub name: String,
    pub is_section: bool,
}

#[derive(Default)]
pub struct GlobalTable<'a> {
    all: Vec<(Range<u64>, &'a str, bool)>,
    ranges: RangeMap<u64, usize>,
}

impl<'a> GlobalTable<'a> {
    /// The first file is the module, and the others have more symbols.
    pub(super) fn new(files: &'a [Elf]) -> Self {
        let mut all = Vec::new();
        for (index, object) in files.iter().filter_map(Elf::object).enumerate() {
            let is_loaded = |section: &object::Section| {
                section.address() != 0 && section.kind() != SectionKind::UninitializedTls
            };
            for section in object.sections().filter(|section| index == 0 && is_loaded(section)) {
                let addresses = extent(section.address(), section.size());
                all.extend(section.name().map(|name| (addresses, name, true)));
            }
            for symbol in object.symbols().chain(object.dynamic_symbols()) {
                if symbol.kind() == SymbolKind::Data && symbol.is_definition() {
                    let addresses = extent(symbol.address(), symbol.size());
                    all.extend(symbol.name().map(|name| (addresses, name, false)));
                }
            }
        }
        all.retain(|(addresses, ..)| !addresses.is_empty());
        // The smallest wins, and of aliases the shortest.
        all.sort_by_key(|(range, name, is_section)| {
            std::cmp::Reverse((*is_section, range.end - range.start, name.len()))
        });
        let ranges = all.iter().map(|(addresses, ..)| addresses.clone()).zip(0..).collect();
        Self { all, ranges }
    }

    /// Numbers the global at an address.
    pub fn find(&self, ModuleAddress(address): ModuleAddress) -> Option<usize> {
        self.ranges.get(&address).copied()
    }

    pub fn get(&self, index: usize) -> Global {
        let (addresses, name, is_section) = self.all[index].clone();
        let name =
            if is_section { name.into() } else { demangle(name.split('@').next().unwrap_or(name)) };
        let (start, bytes) = (ModuleAddress(addresses.start), addresses.end - addresses.start);
        Global { start, bytes, name, is_section }
    }
}
