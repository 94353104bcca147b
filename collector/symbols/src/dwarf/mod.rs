//! Lines and inline chains from DWARF.
//!
//! This reads gimli directly. The `addr2line` crate parses the head of every unit up front, which
//! doubles the memory that libc's debug info takes, and gives up a whole file for one bad header.

mod entry;
mod inlined;
mod lines;
mod scopes;
mod split;
mod types;
mod units;
mod variables;

pub(super) use split::SplitFiles;
pub(super) use types::{Shape, Type};
pub use variables::Variables;

use super::{
    RawFrame, Resolved,
    demangle::{demangle, is_mangled},
    elf::Elf,
    error::{ReadError, Result},
};
use entry::Entry;
use lines::{Lines, Position, Row};
use rangemap::RangeMap;
use scopes::{Name, Scopes};
use std::{cmp::Reverse, ops::Range, sync::OnceLock};
use units::Units;

/// How many rows each way may lend their line to an instruction that has none.
const NEIGHBOUR_ROWS: usize = 32;

#[derive(Debug)]
pub(super) struct DebugInfo {
    units: Units,
    unit_at: RangeMap<u64, usize>,
    tables: Vec<OnceLock<Box<UnitTables>>>,
    split: SplitFiles,
    code_start: u64,
    /// The first damage met while indexing. Other units are still used.
    pub damage: Option<ReadError>,
}

#[derive(Debug, Default)]
struct UnitTables {
    lines: Lines,
    scopes: Scopes,
    /// The split file and the unit in it that the scopes refer to.
    split: Option<(Units, usize)>,
    is_incomplete: bool,
}

impl DebugInfo {
    pub fn load(
        elf: &Elf,
        supplementary: Option<&Elf>,
        split: SplitFiles,
        code_start: u64,
    ) -> Result<Self> {
        let supplementary = supplementary.map(|elf| Units::load(elf, None)).transpose()?;
        let units = Units::load(elf, supplementary)?;
        let (mut ranges, error) = unit_ranges(&units, code_start);
        ranges.retain(|(range, _)| range.start >= code_start && !range.is_empty());
        // Where units claim the same code, the narrowest claim wins, and then the first unit: of
        // the copies of an inline function, that is the one which the linker kept.
        ranges.sort_unstable_by_key(|(range, unit)| Reverse((range.end - range.start, *unit)));
        let unit_at = ranges.into_iter().collect();
        let tables = units.headers.iter().map(|_| OnceLock::new()).collect();
        let damage = units.error.or(error).map(ReadError::from);
        Ok(Self { units, unit_at, tables, split, code_start, damage })
    }

    pub fn has_lines(&self) -> bool {
        !self.unit_at.is_empty()
    }

    /// The source files that its line tables name, once for each unit.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.each_unit().flat_map(|unit| lines::paths(unit.unit_ref(&self.units.dwarf)))
    }

    /// Takes hold of each unit's split file in turn, and gives the unit's source files.
    pub fn take_units(&self) -> impl Iterator<Item = Vec<String>> {
        self.each_unit().map(|unit| {
            let unit = unit.unit_ref(&self.units.dwarf);
            self.split.keep(unit);
            lines::paths(unit)
        })
    }

    fn each_unit(&self) -> impl Iterator<Item = gimli::Unit<super::bytes::Reader>> {
        (0..self.units.headers.len()).filter_map(|index| self.units.parse(index).ok())
    }

    /// `function` is set only if DWARF has the full name, as it has for most of C++ and Rust.
    pub fn resolve(&self, address: u64) -> Resolved<'_> {
        let Some(&unit) = self.unit_at.get(&address) else { return Resolved::default() };
        let tables = self.tables(unit);
        let mut resolved = Resolved { is_incomplete: tables.is_incomplete, ..Resolved::default() };
        let Some((rows, index)) = tables.lines.rows_at(address) else { return resolved };
        let (mut scope, mut position) = (tables.scopes.at(address), rows[index].position);
        if position.line == 0
            && let Some(neighbour) = tables.neighbour(scope, rows, index)
        {
            (scope, position) = neighbour;
            resolved.line_is_guessed = true;
        }
        let Some(scope) = scope else {
            resolved.frames.push(tables.frame(None, position));
            return resolved;
        };
        for (scope, position) in tables.scopes.chain(scope, position) {
            let name = self.name(unit, tables, scope);
            resolved.function = name.filter(|name| name.is_qualified).map(|name| &*name.text);
            resolved.function_file = name.and_then(|name| self.file(name.file?));
            resolved.frames.push(tables.frame(name, position));
        }
        resolved
    }

    fn tables(&self, unit: usize) -> &UnitTables {
        self.tables[unit].get_or_init(|| Box::new(self.parse(unit)))
    }

    /// In the unit's split half, if it has one. Without an offset, the unit's own entry.
    fn entry(&self, unit: usize, offset: Option<gimli::UnitOffset>) -> Option<Entry<'_>> {
        let split = self.tables(unit).split.as_ref();
        let (units, unit) = split.map_or((&self.units, unit), |(units, unit)| (units, *unit));
        Some(Entry { units, unit, offset: offset.unwrap_or(units.get(unit)?.header.root_offset()) })
    }

    fn name<'a>(&self, unit: usize, tables: &'a UnitTables, scope: usize) -> Option<&'a Name> {
        let scope = &tables.scopes.all[scope];
        let read = || {
            let entry = self.entry(unit, Some(scope.entry))?;
            let name = entry.function_name()?;
            let file = scope.caller.is_none().then(|| self.declaring_file(unit, entry)).flatten();
            let is_qualified = is_mangled(&name);
            Some(Name {
                text: if is_qualified { demangle(&name) } else { name },
                is_qualified,
                file,
            })
        };
        scope.name.get_or_init(read).as_ref()
    }

    /// The unit and the number of the file that declares an entry of `unit`.
    fn declaring_file(&self, unit: usize, entry: Entry<'_>) -> Option<(usize, u32)> {
        let (holder, index) = entry.attribute(gimli::DW_AT_decl_file)?;
        let gimli::AttributeValue::FileIndex(index) = index else { return None };
        // After link-time optimization the declaration is in another unit.
        let unit = if std::ptr::eq(holder.units, &self.units) { holder.unit } else { unit };
        Some((unit, index.try_into().ok()?))
    }

    fn file(&self, (unit, number): (usize, u32)) -> Option<&str> {
        self.tables(unit).lines.file(number)
    }

    fn parse(&self, index: usize) -> UnitTables {
        let Some(unit) = self.units.get(index) else {
            return UnitTables { is_incomplete: true, ..UnitTables::default() };
        };
        let split = self.split.find(unit);
        let lines = Lines::parse(unit, self.code_start);
        let entries = split.as_ref().map_or(unit, |split| split.unit.unit_ref(&split.units.dwarf));
        let scopes = Scopes::parse(entries, self.code_start);
        let lacks_split = unit.dwo_id.is_some() && split.is_none();
        UnitTables {
            is_incomplete: lines.is_err() || scopes.is_err() || lacks_split,
            lines: lines.unwrap_or_default(),
            scopes: scopes.unwrap_or_default(),
            split: split.map(|split| (split.units, split.index)),
        }
    }
}

impl UnitTables {
    fn frame<'a>(&'a self, name: Option<&'a Name>, position: Position) -> RawFrame<'a> {
        let file = self.lines.file(position.file).filter(|_| position.line != 0);
        RawFrame {
            function: name.map(|name| &*name.text),
            file,
            line: file.map(|_| position.line),
            column: file.and(Some(position.column)).filter(|&column| column != 0),
        }
    }

    /// A line for an instruction that the compiler merged or moved and gave line 0. Such a load
    /// feeds what follows it, so later rows come first. The line must be in the instruction's own
    /// function; failing that, it is the line of the inlined call.
    fn neighbour(
        &self,
        scope: Option<usize>,
        rows: &[Row],
        index: usize,
    ) -> Option<(Option<usize>, Position)> {
        let later = rows[index..].iter().take(NEIGHBOUR_ROWS);
        let mut nearby = later.chain(rows[..index].iter().rev().take(NEIGHBOUR_ROWS));
        let in_scope = |row: &Row| match (scope, self.scopes.at(row.address)) {
            (None, None) => Some(row.position),
            (Some(ours), Some(theirs)) => {
                Some(self.scopes.chain(theirs, row.position).find(|link| link.0 == ours)?.1)
            }
            _ => None,
        };
        match nearby.find_map(|row| in_scope(row).filter(|position| position.line != 0)) {
            Some(position) => Some((scope, Position { column: 0, ..position })),
            None => self.scopes.all[scope?].caller.map(|(caller, call)| (Some(caller), call)),
        }
    }
}

/// The code of each unit. `.debug_aranges` has it without parsing the unit, but is optional.
fn unit_ranges(units: &Units, code_start: u64) -> (Vec<(Range<u64>, usize)>, Option<gimli::Error>) {
    let mut ranges = Vec::new();
    let mut is_listed = vec![false; units.headers.len()];
    let mut sets = units.dwarf.debug_aranges.headers();
    while let Ok(Some(set)) = sets.next() {
        let Some(unit) = units.index_at(set.debug_info_offset().0) else { continue };
        let mut entries = set.entries();
        is_listed[unit] = loop {
            match entries.next() {
                Ok(Some(entry)) => ranges.push((entry.range().begin..entry.range().end, unit)),
                end => break end.is_ok(),
            }
        };
    }
    let mut first_error = None;
    for unit in (0..is_listed.len()).filter(|&unit| !is_listed[unit]) {
        match declared_ranges(units, unit, code_start) {
            Ok(declared) => ranges.extend(declared.into_iter().map(|range| (range, unit))),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    (ranges, first_error)
}

fn declared_ranges(units: &Units, index: usize, code_start: u64) -> gimli::Result<Vec<Range<u64>>> {
    let unit = units.parse(index)?;
    let unit = unit.unit_ref(&units.dwarf);
    let root = unit.entry(unit.header.root_offset())?;
    if !matches!(root.tag(), gimli::DW_TAG_compile_unit | gimli::DW_TAG_skeleton_unit) {
        return Ok(Vec::new());
    }
    let ranges = scopes::code_ranges(unit, root.attrs())?;
    Ok(if ranges.is_empty() { Lines::parse(unit, code_start)?.ranges().collect() } else { ranges })
}
