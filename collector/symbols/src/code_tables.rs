//! What a module tells of its code without debug info, which is slow to load.

use super::bytes;
use super::elf::{Elf, Layout, extent};
use super::go_table::GoTable;
use super::named::symbol_file;
use memlens_rows::{FileOffset, ModuleAddress};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::fs::File;
use std::ops::Range;

/// It is empty for a file that cannot be read.
#[derive(Default)]
pub struct CodeTables {
    elf: Option<Elf>,
    symbols: Option<Elf>,
    layout: Layout,
    /// It is a program, and has neither a debug file nor lines of its own.
    pub is_bare_program: bool,
    /// Names the functions of a Go program, even a stripped one.
    go: Option<GoTable>,
}

/// The contents of a section.
pub type SectionBytes = bytes::Reader;

impl CodeTables {
    pub fn of_file(file: &File) -> Self {
        let tables = Self::new(Elf::of(file).ok());
        let Some(elf) = &tables.elf else { return tables };
        let symbols = symbol_file(file, elf);
        // glibc can be run too, but as a library it has versions.
        let is_program = elf.has_section(".interp") && !elf.has_section(".gnu.version_d");
        let is_bare_program =
            is_program && symbols.is_none() && !elf.has_section(".debug_info") && !tables.is_go();
        Self { symbols, is_bare_program, ..tables }
    }

    pub fn of_bytes(image: &[u8]) -> Self {
        Self::new(Elf::new(bytes::owned(image.to_vec())).ok())
    }

    fn new(elf: Option<Elf>) -> Self {
        let (layout, go) = (elf.as_ref().map(Layout::of), elf.as_ref().and_then(GoTable::new));
        Self { layout: layout.unwrap_or_default(), go, elf, ..Self::default() }
    }

    pub fn is_go(&self) -> bool {
        self.go.is_some()
    }

    /// The name and the offsets of each function.
    pub fn each_function(&self, mut take: impl FnMut(&[u8], Range<FileOffset>)) {
        let stripped_go = self.go.iter().filter(|_| self.section_addresses(".symtab").is_none());
        for (range, name) in stripped_go.flat_map(GoTable::functions) {
            self.layout.offsets_of(range).into_iter().for_each(|code| take(name.as_bytes(), code));
        }
        for object in self.elf.iter().chain(&self.symbols).filter_map(Elf::object) {
            for symbol in object.symbols().chain(object.dynamic_symbols()) {
                if symbol.kind() == SymbolKind::Text
                    && symbol.is_definition()
                    && let Ok(name) = symbol.name_bytes()
                    && let Some(offsets) =
                        self.layout.offsets_of(extent(symbol.address(), symbol.size().max(1)))
                {
                    take(name, offsets);
                }
            }
        }
    }

    pub fn address_of(&self, offset: FileOffset) -> ModuleAddress {
        self.layout.address_of(offset)
    }

    pub fn section_addresses(&self, name: &str) -> Option<Range<u64>> {
        let object = self.elf.as_ref()?.object()?;
        object.section_by_name(name).map(|section| extent(section.address(), section.size()))
    }

    /// `None` if it is absent, empty or damaged.
    pub fn section(&self, name: &str) -> Option<SectionBytes> {
        self.elf.as_ref()?.section(name).ok().filter(|it| !it.is_empty())
    }
}
