//! Finds functions by the names that people type.

use super::{
    code_symbols::code_symbols,
    debug_files::DebugFileSearch,
    demangle::{demangle, is_mangled, without_suffixes},
    elf::{Elf, Layout},
    go_table::GoTable,
    module::ModuleSymbols,
    module_files::{Contents, ModuleFiles, ModuleImage},
    root::Root,
};
use memlens_rows::FileOffset;
use memlens_rows::names::{outlined_from, short_name, without_generics, without_parameters};
use std::{fs::File, ops::Range, path::PathBuf};

/// The code of each function that one of `names` means, as the name's index and file offsets.
///
/// A name is a symbol, or a demangled name with or without its leading namespaces, generic
/// arguments, parameters and hash. It includes the pieces and copies that the compiler made.
pub fn functions_named(file: &File, names: &[String]) -> Vec<(usize, Range<FileOffset>)> {
    symbols_named(file, names, |symbol| symbol)
}

/// The same, with the copies that were inlined and the OpenMP bodies that were moved out.
pub fn code_named(file: &File, names: &[String]) -> Vec<(usize, Range<FileOffset>)> {
    let mut found = functions_named(file, names);
    found.extend(symbols_named(file, names, |symbol| outlined_from(symbol).unwrap_or_default()));
    let Ok(contents) = file.try_clone().map(Contents::File) else { return found };
    let path = path_of(file).unwrap_or_default().to_string_lossy().into_owned();
    let files = ModuleFiles::take(ModuleImage { path, root: None, contents });
    let unnamed = names.iter().enumerate().filter_map(|(index, name)| {
        Some((index, u64::from_str_radix(name.strip_prefix("sub_")?, 16).ok()?))
    });
    if files.own_lines_bytes().is_some() || unnamed.clone().next().is_some() {
        let wanted = Vec::from_iter(names.iter().map(|name| WantedName::new(name)));
        let which = |name: &str| {
            let is_meant = |it: &WantedName| {
                it.is_symbol(name) || !is_mangled(name) && (it.is_go(name) || it.is_local(name))
            };
            wanted.iter().position(is_meant)
        };
        let module = ModuleSymbols::parse(files);
        found.extend(module.code_of(&which));
        found.extend(
            unnamed.filter_map(|(index, start)| Some((index, module.code_of_unnamed(start)?))),
        );
    }
    found
}

/// `stem` gives the part of a symbol that is compared.
fn symbols_named(
    file: &File,
    names: &[String],
    stem: fn(&str) -> &str,
) -> Vec<(usize, Range<FileOffset>)> {
    let elf = (!names.is_empty()).then(|| Elf::of(file));
    let Some(Ok(elf)) = elf else { return Vec::new() };
    let debug = symbol_file(file, &elf);
    let symbols = code_symbols(&elf, &Vec::from_iter(&debug));
    let go = GoTable::new(&elf);
    let layout = Layout::of(&elf);

    let mut found = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let wanted = WantedName::new(name);
        let native = symbols.iter().filter(|symbol| wanted.is_symbol(stem(symbol.name)));
        let go =
            go.iter().flat_map(GoTable::functions).filter(|(_, name)| wanted.is_go(stem(name)));
        let ranges = native.map(|symbol| symbol.range.clone()).chain(go.map(|(range, _)| range));
        let offsets = ranges.filter_map(|range| layout.offsets_of(range));
        found.extend(offsets.map(|offsets| (index, offsets)));
    }
    found.sort_unstable_by_key(|(index, range)| (*index, range.start, range.end));
    found.dedup_by_key(|(index, range)| (*index, range.start));
    found
}

/// The debug file that has a stripped module's symbols.
pub(super) fn symbol_file(file: &File, elf: &Elf) -> Option<Elf> {
    (!elf.has_section(".symtab")).then_some(())?;
    let mut search = DebugFileSearch { root: &Root::default(), problems: &mut Vec::new() };
    let path = path_of(file).unwrap_or_default();
    let separate = search.separate(elf, &path).map(|debug| debug.elf);
    separate.or_else(|| search.mini_debug_info(elf, &path))
}

#[cfg(unix)]
fn path_of(file: &File) -> Option<PathBuf> {
    std::fs::read_link(memlens_os::procfs::own_path(file)).ok()
}

#[cfg(not(unix))]
fn path_of(_: &File) -> Option<PathBuf> {
    None
}

struct WantedName<'a> {
    name: &'a str,
    /// Without spaces, which people and demanglers place differently.
    compact: String,
    /// An identifier that every matching symbol contains, which spares demangling the others.
    identifier: String,
}

impl<'a> WantedName<'a> {
    fn new(name: &'a str) -> Self {
        let is_hash = |hash: &str| hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit());
        let name = name.trim();
        let name = name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(name, |s| s.0);
        let bare = without_generics(without_parameters(name));
        let last = bare.rsplit("::").next().unwrap_or_default();
        // Operators, closures and the like are encoded rather than spelled out.
        let is_spelled = !last.starts_with("operator")
            && last.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let identifier = if is_spelled { last.to_owned() } else { String::new() };
        Self { name, compact: name.replace(' ', ""), identifier }
    }

    fn is_symbol(&self, symbol: &str) -> bool {
        let is_spelled_out = symbol == self.name || symbol.contains(&self.identifier);
        if symbol.is_empty() || !is_spelled_out {
            return false;
        }
        let full = demangle(symbol);
        if [symbol, without_suffixes(symbol), &full, &short_name(&full)].contains(&self.name) {
            return true;
        }
        if !is_mangled(symbol) {
            return false;
        }
        let short = without_parameters(&full);
        [
            &full,
            full.trim_end_matches(" const"),
            short,
            &without_generics(&full),
            &without_generics(short),
        ]
        .iter()
        .any(|form| ends_with_path(&form.replace(' ', ""), &self.compact, &["::"]))
    }

    /// An inlined template for a lambda has no symbol, and its debug info names no namespace.
    fn is_local(&self, name: &str) -> bool {
        name.contains('<')
            && !self.identifier.is_empty()
            && without_generics(name) == self.identifier
    }

    fn is_go(&self, name: &str) -> bool {
        let is_match = |form: &str| ends_with_path(form, self.name, &[".", "/"]);
        is_match(name)
            || short_name(name) == self.name
            || is_match(&name.replace("[...]", "").replace(['(', '*', ')'], ""))
    }
}

fn ends_with_path(name: &str, tail: &str, separators: &[&str]) -> bool {
    name.strip_suffix(tail).is_some_and(|head| {
        !tail.is_empty() && (head.is_empty() || separators.iter().any(|end| head.ends_with(end)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_leave_out_what_surrounds_the_identifier() {
        // space::Grid<int>::sum(int, char) const
        let symbol = "_ZNK5space4GridIiE3sumEic.cold";
        for name in ["sum", "Grid::sum", "Grid<int>::sum", "space::Grid::sum", "sum(int,char)"] {
            assert!(WantedName::new(name).is_symbol(symbol), "{name}");
        }
        for name in ["um", "Grid", "other::sum", "sum(int)", "Grid<long>::sum", ""] {
            assert!(!WantedName::new(name).is_symbol(symbol), "{name}");
        }
    }
}
