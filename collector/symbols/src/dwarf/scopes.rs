//! A unit's functions, and the calls that were inlined into them.

use super::lines::Position;
use crate::bytes::Reader;
use gimli::{Attribute, AttributeValue, UnitOffset, UnitRef};
use rangemap::RangeMap;
use std::{ops::Range, sync::OnceLock};

#[derive(Debug)]
pub(super) struct Scope {
    pub entry: UnitOffset,
    /// The scope that this one was inlined into, which has a lower index, and the place of the call.
    pub caller: Option<(usize, Position)>,
    pub name: OnceLock<Option<Name>>,
}

#[derive(Debug)]
pub(super) struct Name {
    pub text: String,
    /// It comes from a mangled symbol, and so has its namespace.
    pub is_qualified: bool,
    /// The unit and the number of the file that defines it, unless the scope was inlined.
    pub file: Option<(usize, u32)>,
}

#[derive(Debug, Default)]
pub(super) struct Scopes {
    pub all: Vec<Scope>,
    pub innermost: RangeMap<u64, usize>,
}

impl Scopes {
    /// Leaves out what lies below `code_start`, where linkers put the code that they discard.
    pub fn parse(unit: UnitRef<'_, Reader>, code_start: u64) -> gimli::Result<Self> {
        let mut scopes = Self::default();
        // The enclosing functions with their depths; `None` for one that has no code.
        let mut open: Vec<(isize, Option<usize>)> = Vec::new();
        let mut attributes = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (depth, entry) = (entries.next_depth(), entries.next_offset());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while open.pop_if(|(open_depth, _)| *open_depth >= depth).is_some() {}
            let parent = match (abbreviation.tag(), open.last()) {
                (gimli::DW_TAG_subprogram, _) => None,
                (gimli::DW_TAG_inlined_subroutine, Some(&(_, Some(parent)))) => Some(parent),
                _ => {
                    entries.skip_attributes(abbreviation.attributes())?;
                    continue;
                }
            };
            entries.read_attributes(abbreviation.attributes(), &mut attributes)?;
            let mut ranges = code_ranges(unit, &attributes)?;
            ranges.retain(|range| range.start >= code_start);
            // An inlined call without code of its own can still enclose one that has some.
            let index = (parent.is_some() || !ranges.is_empty()).then_some(scopes.all.len());
            if let Some(index) = index {
                let caller = parent.map(|parent| (parent, call_position(&attributes)));
                scopes.all.push(Scope { entry, caller, name: OnceLock::new() });
                let code = ranges.into_iter().filter(|range| !range.is_empty());
                scopes.innermost.extend(code.map(|range| (range, index)));
            }
            open.push((depth, index));
        }
        Ok(scopes)
    }

    pub fn at(&self, address: u64) -> Option<usize> {
        self.innermost.get(&address).copied()
    }

    /// The scope and its callers, each with the position reached in it.
    pub fn chain(&self, scope: usize, at: Position) -> impl Iterator<Item = (usize, Position)> {
        std::iter::successors(Some((scope, at)), |&(scope, _)| self.all[scope].caller)
    }
}

pub(super) fn code_ranges(
    unit: UnitRef<'_, Reader>,
    attributes: &[Attribute<Reader>],
) -> gimli::Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    let (mut start, mut end, mut size) = (None, None, None);
    for attribute in attributes {
        match attribute.name() {
            gimli::DW_AT_low_pc => start = unit.attr_address(attribute.value())?,
            gimli::DW_AT_high_pc => match attribute.value() {
                AttributeValue::Udata(bytes) => size = Some(bytes),
                address => end = unit.attr_address(address)?,
            },
            gimli::DW_AT_ranges => {
                if let Some(mut list) = unit.attr_ranges(attribute.value())? {
                    while let Some(range) = list.next()? {
                        ranges.push(range.begin..range.end);
                    }
                }
            }
            _ => {}
        }
    }
    if let Some(start) = start {
        ranges.extend(end.or_else(|| start.checked_add(size?)).map(|end| start..end));
    }
    Ok(ranges)
}

fn call_position(attributes: &[Attribute<Reader>]) -> Position {
    let number = |name| {
        let attribute = attributes.iter().find(|attribute| attribute.name() == name)?;
        u32::try_from(attribute.udata_value()?).ok()
    };
    Position {
        file: number(gimli::DW_AT_call_file).unwrap_or(u32::MAX),
        line: number(gimli::DW_AT_call_line).unwrap_or(0),
        column: number(gimli::DW_AT_call_column).unwrap_or(0),
    }
}
