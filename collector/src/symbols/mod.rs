//! From an address in a module to its function, source line and inline chain.

mod bytes;
mod debug_files;
mod demangle;
mod dwarf;
mod elf;
mod function_table;
mod go_table;
mod module;
mod named;
mod plt;
mod project;
mod range_map;
mod root;
mod source_map;
mod source_text;

pub use module::{Contents, ModuleImage, ModuleSymbols};
pub use named::functions_named;
pub use source_map::SourceMap;

/// One level of an inline chain, borrowed from a module's tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct RawFrame<'a> {
    pub function: Option<&'a str>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

/// All that a module knows about one address.
#[derive(Debug, Default)]
struct Resolved<'a> {
    function: Option<&'a str>,
    /// Innermost first.
    frames: Vec<RawFrame<'a>>,
    /// The compiler gave line 0, so the line is a neighbour's.
    line_is_guessed: bool,
    /// The debug info for this address is damaged, or its split part is missing.
    is_incomplete: bool,
}
