//! The variables that code can see, and the globals at addresses.

use super::entry::Entry;
use super::scopes::code_ranges;
use super::types::{Shape, Type};
use super::{DebugInfo, Position};
use gimli::{Operation, Section};
use memlens_rows::ModuleAddress;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// In more debug info than this, globals are looked for only in the units that ran.
const MAX_SEARCHED_BYTES: usize = 16 << 20;
const MAX_NESTING: usize = 64;

struct Local<'a> {
    name: String,
    entry: Entry<'a>,
    /// Of its block; empty if that is the whole function.
    code: Vec<Range<u64>>,
}

#[derive(Default)]
struct Globals<'a> {
    by_name: FxHashMap<String, Entry<'a>>,
    by_address: FxHashMap<u64, Entry<'a>>,
}

/// A variable's name and type, and the file and line of its declaration.
pub struct Declaration<'a> {
    pub type_name: Option<String>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub name: Option<String>,
}

/// Reads each function's and each unit's variables once.
pub struct Variables<'a> {
    debug: &'a DebugInfo,
    locals: FxHashMap<(usize, usize), Vec<Local<'a>>>,
    globals: FxHashMap<usize, Globals<'a>>,
    /// By address: the unit that defines it.
    defined_in: Option<FxHashMap<u64, usize>>,
}

impl<'a> Variables<'a> {
    pub(crate) fn new(debug: &'a DebugInfo) -> Self {
        Self { debug, locals: Default::default(), globals: Default::default(), defined_in: None }
    }

    /// The unit and the function of the frame that is `outer` calls inside the outermost.
    fn function(
        &self,
        ModuleAddress(address): ModuleAddress,
        outer: usize,
    ) -> Option<(usize, usize, Entry<'a>)> {
        let unit = *self.debug.unit_at.get(&address)?;
        let scopes = &self.debug.tables(unit).scopes;
        let chain: Vec<_> = scopes.chain(scopes.at(address)?, Position::default()).collect();
        let scope = chain.iter().rev().nth(outer)?.0;
        Some((unit, scope, self.debug.entry(unit, Some(scopes.all[scope].entry))?))
    }

    /// Whether a frame's function is shaped like an allocator: it returns a pointer and either
    /// `is_named_so`, or takes a number and returns memory of no particular type.
    pub fn is_like_allocator(
        &self,
        address: ModuleAddress,
        outer: usize,
        is_named_so: bool,
    ) -> bool {
        let Some((.., function)) = self.function(address, outer) else { return is_named_so };
        let Some(result) = Type::of(function) else { return false };
        let is_number = |(tag, entry): (_, Entry)| {
            tag == gimli::DW_TAG_formal_parameter
                && Type::of(entry).is_some_and(|of| of.shape() == Shape::Scalar)
        };
        let declaration = function.reference(gimli::DW_AT_abstract_origin).unwrap_or(function);
        let is_raw = ["void *", "*mut u8"].contains(&&*result.name());
        is_named_so && result.shape() == Shape::Pointer
            || is_raw && declaration.children().into_iter().any(is_number)
    }

    /// The type of what `name` means on a `line` of a frame, and whether it is a global. With
    /// `is_target`, one that the line declares is meant, though its scope begins only afterwards.
    pub fn find(
        &mut self,
        address: ModuleAddress,
        outer: usize,
        (line, is_target): (u32, bool),
        name: &str,
    ) -> Option<(Type<'a>, bool)> {
        let (unit, scope, function) = self.function(address, outer)?;
        let locals = self.locals.entry((unit, scope)).or_insert_with(|| {
            let mut locals = Vec::new();
            // The origin has the variables that were optimized away altogether.
            for entry in
                function.reference(gimli::DW_AT_abstract_origin).into_iter().chain([function])
            {
                add_locals(entry, &[], 0, &mut locals);
            }
            locals
        });
        let named = locals.iter().filter(|local| local.name == name);
        let covers = |local: &&Local| local.code.iter().any(|code| code.contains(&address.0));
        let likelihood = |local: &&Local| {
            let declared = local.entry.number(gimli::DW_AT_decl_line).unwrap_or(0);
            let is_new = is_target && declared == u64::from(line);
            (is_new, declared <= line.into(), covers(local), local.code.is_empty(), declared)
        };
        if let Some(local) = named.max_by_key(likelihood) {
            return Some((Type::of(local.entry)?, false));
        }
        Some((Type::of(*self.globals(unit).by_name.get(name)?)?, true))
    }

    pub fn global_at(&mut self, ModuleAddress(address): ModuleAddress) -> Option<Declaration<'a>> {
        let debug = self.debug;
        let defined_in = self.defined_in.take().unwrap_or_else(|| {
            let is_small =
                debug.units.dwarf.debug_info.reader().bytes().len() <= MAX_SEARCHED_BYTES;
            let units = (0..debug.tables.len())
                .filter(|&unit| is_small || debug.tables[unit].get().is_some());
            let mut all = FxHashMap::default();
            for unit in units {
                all.extend(self.globals(unit).by_address.keys().map(|&address| (address, unit)));
            }
            all
        });
        let unit = *self.defined_in.insert(defined_in).get(&address)?;
        let entry = self.globals(unit).by_address[&address];
        let file = debug.declaring_file(unit, entry).and_then(|file| debug.file(file));
        Some(Declaration {
            name: entry.name(),
            type_name: Type::of(entry).map(Type::name),
            file,
            line: entry.number(gimli::DW_AT_decl_line).and_then(|line| line.try_into().ok()),
        })
    }

    fn globals(&mut self, unit: usize) -> &Globals<'a> {
        let root = self.debug.entry(unit, None);
        self.globals
            .entry(unit)
            .or_insert_with(|| root.and_then(|root| read_globals(root).ok()).unwrap_or_default())
    }
}

fn add_locals<'a>(
    parent: Entry<'a>,
    code: &[Range<u64>],
    depth: usize,
    locals: &mut Vec<Local<'a>>,
) {
    for (tag, entry) in parent.children() {
        match tag {
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                // Go marks a variable that it has moved to the heap.
                let name = entry.name().map(|name| name.trim_start_matches('&').to_owned());
                locals.extend(name.map(|name| Local { name, entry, code: code.to_vec() }));
            }
            gimli::DW_TAG_lexical_block if depth < MAX_NESTING => {
                let unit = entry.units.get(entry.unit);
                let code = unit.and_then(|unit| {
                    code_ranges(unit, unit.entry(entry.offset).ok()?.attrs()).ok()
                });
                add_locals(entry, &code.unwrap_or_default(), depth + 1, locals);
            }
            _ => {}
        }
    }
}

/// The variables with a fixed address, and those declared outside any function or type.
fn read_globals(root: Entry<'_>) -> gimli::Result<Globals<'_>> {
    let mut globals = Globals::default();
    let Some(unit) = root.units.get(root.unit) else { return Ok(globals) };
    let mut entries = unit.entries_raw(None)?;
    // The depth of the outermost function or type that is open.
    let mut enclosed = isize::MAX;
    while !entries.is_empty() {
        let (depth, offset) = (entries.next_depth(), entries.next_offset());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        if depth <= enclosed {
            let is_open = depth == 0 || abbreviation.tag() == gimli::DW_TAG_namespace;
            enclosed = if is_open { isize::MAX } else { depth };
        }
        if abbreviation.tag() != gimli::DW_TAG_variable {
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        let entry = Entry { offset, ..root };
        for &specification in abbreviation.attributes() {
            let attribute = entries.read_attribute(specification)?;
            let location =
                attribute.exprloc_value().filter(|_| attribute.name() == gimli::DW_AT_location);
            let Some(mut operations) = location.map(|code| code.operations(unit.encoding())) else {
                continue;
            };
            let address = match operations.next() {
                Ok(Some(Operation::Address { address })) => address,
                Ok(Some(Operation::AddressIndex { index })) => unit.address(index)?,
                _ => continue,
            };
            // More operations would make the address the variable's value.
            if matches!(operations.next(), Ok(None)) {
                globals.by_address.insert(address, entry);
            }
        }
        if depth == enclosed {
            globals.by_name.extend(entry.name().map(|name| (name, entry)));
        }
    }
    Ok(globals)
}
