//! An entry of the debug info, with what it inherits from the entries that it refers to.

use super::units::{Units, text};
use crate::bytes::Reader;
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset};

/// Damaged references can form a cycle.
const MAX_REFERENCES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub units: &'a Units,
    pub unit: usize,
    pub offset: UnitOffset,
}

impl Entry<'_> {
    fn read(self) -> Option<DebuggingInformationEntry<Reader>> {
        self.units.get(self.unit)?.entry(self.offset).ok()
    }

    pub fn tag(self) -> Option<DwTag> {
        Some(self.read()?.tag())
    }

    /// An attribute, and the entry that has it: this one, or the declaration that it completes,
    /// which after link-time optimization or dwz is in another unit or file.
    pub fn attribute(mut self, name: DwAt) -> Option<(Self, AttributeValue<Reader>)> {
        for _ in 0..MAX_REFERENCES {
            let entry = self.read()?;
            if let Some(value) = entry.attr_value(name) {
                return Some((self, value));
            }
            let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
            self = self.follow(origin.or_else(|| entry.attr_value(gimli::DW_AT_specification))?)?;
        }
        None
    }

    fn follow(self, to: AttributeValue<Reader>) -> Option<Self> {
        let (units, unit, offset) = self.units.follow(self.unit, to)?;
        Some(Self { units, unit, offset })
    }

    pub fn reference(self, name: DwAt) -> Option<Self> {
        self.attribute(name).and_then(|(holder, value)| holder.follow(value))
    }

    pub fn number(self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.1.udata_value()
    }

    pub fn name(self) -> Option<String> {
        self.string(gimli::DW_AT_name)
    }

    /// A function's symbol, or else its bare name.
    pub fn function_name(self) -> Option<String> {
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
        names.into_iter().find_map(|name| self.string(name))
    }

    fn string(self, name: DwAt) -> Option<String> {
        let (holder, value) = self.attribute(name)?;
        Some(text(&holder.units.get(holder.unit)?.attr_string(value).ok()?))
    }

    pub fn children(self) -> Vec<(DwTag, Self)> {
        let mut children = Vec::new();
        let Some(unit) = self.units.get(self.unit) else { return children };
        let Ok(mut tree) = unit.entries_tree(Some(self.offset)) else { return children };
        let Ok(mut rest) = tree.root().map(|root| root.children()) else { return children };
        while let Ok(Some(child)) = rest.next() {
            children.push((child.entry().tag(), Self { offset: child.entry().offset(), ..self }));
        }
        children
    }

    pub fn children_with(self, tag: DwTag) -> impl Iterator<Item = Self> {
        self.children().into_iter().filter(move |child| child.0 == tag).map(|child| child.1)
    }
}
