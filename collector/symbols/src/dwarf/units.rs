//! The units of one DWARF file, each parsed when it is first needed.

use crate::{bytes, bytes::Reader, elf::Elf, error::Result};
use gimli::{AttributeValue, Dwarf, SectionId, Unit, UnitHeader, UnitOffset, UnitRef};
use std::sync::{Arc, OnceLock};

/// Variable locations, macros and name indexes are large, and lines do not need them.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// Inflates the needed sections.
pub(super) fn load_dwarf(
    elf: &Elf,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> Result<Dwarf<Reader>> {
    let (ids, names): (Vec<_>, Vec<_>) =
        NEEDED.into_iter().filter_map(|id| Some((id, name_of(id)?))).unzip();
    let sections = elf.sections(&names)?;
    Dwarf::load(|wanted| {
        let index = ids.iter().position(|&id| id == wanted);
        Ok(index.map_or_else(|| bytes::owned(Vec::new()), |index| sections[index].clone()))
    })
}

#[derive(Debug)]
pub(super) struct Units {
    pub dwarf: Arc<Dwarf<Reader>>,
    pub headers: Vec<UnitHeader<Reader>>,
    /// Why the list of headers ends early.
    pub error: Option<gimli::Error>,
    parsed: Vec<OnceLock<Option<Box<Unit<Reader>>>>>,
    supplementary: Option<Box<Units>>,
}

impl Units {
    pub fn load(elf: &Elf, supplementary: Option<Units>) -> Result<Self> {
        let mut dwarf = load_dwarf(elf, |id| Some(id.name()))?;
        dwarf.sup = supplementary.as_ref().map(|units| units.dwarf.clone());
        Ok(Self { supplementary: supplementary.map(Box::new), ..Self::new(dwarf) })
    }

    pub fn new(dwarf: Dwarf<Reader>) -> Self {
        let (mut headers, mut iterator) = (Vec::new(), dwarf.units());
        let error = loop {
            match iterator.next() {
                Ok(Some(header)) => headers.push(header),
                end => break end.err(),
            }
        };
        let parsed = headers.iter().map(|_| OnceLock::new()).collect();
        Self { dwarf: Arc::new(dwarf), headers, error, parsed, supplementary: None }
    }

    /// Parses a unit without keeping it.
    pub fn parse(&self, index: usize) -> gimli::Result<Unit<Reader>> {
        self.dwarf.unit(self.headers[index].clone())
    }

    pub fn get(&self, index: usize) -> Option<UnitRef<'_, Reader>> {
        let unit = self.parsed.get(index)?.get_or_init(|| self.parse(index).ok().map(Box::new));
        Some(unit.as_ref()?.unit_ref(&self.dwarf))
    }

    /// The unit that holds this offset of `.debug_info`.
    pub fn index_at(&self, offset: usize) -> Option<usize> {
        self.headers.partition_point(|header| header.offset().0 <= offset).checked_sub(1)
    }

    pub fn follow(
        &self,
        unit: usize,
        to: AttributeValue<Reader>,
    ) -> Option<(&Self, usize, UnitOffset)> {
        let (units, offset) = match to {
            AttributeValue::UnitRef(entry) => return Some((self, unit, entry)),
            AttributeValue::DebugInfoRef(offset) => (self, offset),
            AttributeValue::DebugInfoRefSup(offset) => (self.supplementary.as_deref()?, offset),
            _ => return None,
        };
        let unit = units.index_at(offset.0)?;
        Some((units, unit, offset.to_unit_offset(&units.headers[unit])?))
    }
}

pub(super) fn text(string: &Reader) -> String {
    String::from_utf8_lossy(string.bytes()).into_owned()
}
