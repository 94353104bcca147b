//! From an address in a module to its function, source line and inline chain.

pub mod assembly;
mod bytes;
mod code_symbols;
mod code_tables;
mod debug_files;
mod demangle;
mod dwarf;
mod elf;
mod error;
pub mod expressions;
mod file_stamp;
mod function_table;
mod globals;
mod go_table;
#[cfg(target_os = "linux")]
mod loader;
mod module;
mod module_files;
pub mod multiple_assignment;
mod named;
pub mod perf_map;
mod plt;
mod project;
mod readable;
pub mod receiver;
mod root;
mod run_sources;
pub mod section_table;
mod snapshot;
mod source_map;
mod source_text;

pub use code_tables::{CodeTables, SectionBytes};
pub use debug_files::hex;
pub use demangle::{demangle, is_mangled};
pub use dwarf::Variables;
pub use globals::GlobalTable;
pub use module::ModuleSymbols;
pub use module_files::{Contents, ModuleImage};
pub use named::{code_named, functions_named};
pub use readable::may_show_from_disk;
pub use run_sources::RunSources;
pub use snapshot::Snapshot;
pub use source_map::SourceMap;
#[cfg(target_os = "linux")]
pub use {file_stamp::FileStamp, loader::Loader};

/// One level of an inline chain, borrowed from a module's tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RawFrame<'a> {
    pub function: Option<&'a str>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

/// All that a module knows about one address.
#[derive(Debug, Default)]
struct Resolved<'a> {
    function: Option<&'a str>,
    function_file: Option<&'a str>,
    /// Innermost first.
    frames: Vec<RawFrame<'a>>,
    /// The compiler gave line 0, so the line is a neighbour's.
    line_is_guessed: bool,
    /// The debug info for this address is damaged, or its split part is missing.
    is_incomplete: bool,
}
