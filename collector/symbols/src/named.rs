//! Finds functions by the names that people type.

use super::{
    code_symbols::code_symbols,
    debug_files::DebugFileSearch,
    demangle::{demangle, is_mangled, without_suffixes},
    elf::{Elf, Layout},
    go_table::GoTable,
    root::Root,
};
use memlens_rows::FileOffset;
use std::{fs::File, ops::Range, path::PathBuf};

/// The code of each function that one of `names` means, as the name's index and file offsets.
///
/// A name is a symbol, or a demangled name with or without its leading namespaces, generic
/// arguments, parameters and hash. It includes the pieces and copies that the compiler made.
pub fn functions_named(file: &File, names: &[String]) -> Vec<(usize, Range<FileOffset>)> {
    let elf = (!names.is_empty()).then(|| Elf::of(file));
    let Some(Ok(elf)) = elf else { return Vec::new() };
    let debug = symbol_file(file, &elf);
    let symbols = code_symbols(&elf, &Vec::from_iter(&debug));
    let go = GoTable::new(&elf);
    let layout = Layout::of(&elf);

    let mut found = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let wanted = WantedName::new(name);
        let native = symbols.iter().filter(|symbol| wanted.is_symbol(symbol.name));
        let go = go.iter().flat_map(GoTable::functions).filter(|(_, name)| wanted.is_go(name));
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
        if symbol == self.name || without_suffixes(symbol) == self.name {
            return true;
        }
        if !is_mangled(symbol) || !symbol.contains(&self.identifier) {
            return false;
        }
        let full = demangle(symbol);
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

    fn is_go(&self, name: &str) -> bool {
        let is_match = |form: &str| ends_with_path(form, self.name, &[".", "/"]);
        is_match(name) || is_match(&name.replace("[...]", "").replace(['(', '*', ')'], ""))
    }
}

fn ends_with_path(name: &str, tail: &str, separators: &[&str]) -> bool {
    name.strip_suffix(tail).is_some_and(|head| {
        !tail.is_empty() && (head.is_empty() || separators.iter().any(|end| head.ends_with(end)))
    })
}

/// Drops a final parameter list and the qualifiers after it.
fn without_parameters(name: &str) -> &str {
    let Some(close) = name.rfind(')').filter(|&at| !name[at..].contains([':', '>'])) else {
        return name;
    };
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().take(close + 1).rev() {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        if depth == 0 {
            return if name[..at].ends_with("operator") { name } else { &name[..at] };
        }
    }
    name
}

/// Drops generic arguments and ABI tags, and reads Rust's `<Type as Trait>::f` as `Type::f`.
fn without_generics(name: &str) -> String {
    let mut plain = String::new();
    let is_qualified = name.starts_with('<');
    let (mut depth, mut in_trait) = (0usize, false);
    // Whether we are still inside the leading angle brackets.
    let mut in_self_type = is_qualified;
    for (at, character) in name.char_indices().skip(is_qualified.into()) {
        let is_operator = plain.trim_end_matches(['<', '>', '=', '-', '[']).ends_with("operator");
        match character {
            '<' | '>' | '[' | ']' if depth == 0 && is_operator => plain.push(character),
            '>' if name[..at].ends_with('-') => {}
            '<' | '[' => depth += 1,
            '>' if depth == 0 && in_self_type => (in_self_type, in_trait) = (false, false),
            '>' | ']' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && in_self_type && name[at..].starts_with(" as ") => in_trait = true,
            _ if depth == 0 && !in_trait => plain.push(character),
            _ => {}
        }
    }
    plain.replace("::::", "::").trim_end_matches("::").to_owned()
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

    #[test]
    fn generics_go_and_operators_stay() {
        for (name, expected) in [
            ("<app::List<T> as core::ops::Drop>::drop", "app::List::drop"),
            ("<app::List>::walk::<fn() -> u8>", "app::List::walk"),
            ("Grid<int>::operator[]", "Grid::operator[]"),
            ("Grid<int>::operator<<", "Grid::operator<<"),
            ("label[abi:cxx11]", "label"),
        ] {
            assert_eq!(without_generics(name), expected);
        }
        assert_eq!(without_parameters("Less::operator()(int, int) const"), "Less::operator()");
        assert_eq!(without_parameters("Less::operator()"), "Less::operator()");
    }
}
