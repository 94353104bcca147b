//! As much of FlatBuffers as a model needs. Generated accessors would verify by schema version,
//! and could not name the offset at which a file is cut off.

use super::{ModelBytes, ModelError, Result};
use std::cell::Cell;
use std::ops::Range;

/// Tables may be shared, so a small file could describe an endless model.
const MAX_BYTES_DECODED: usize = 256 << 20;
/// What is made of one table takes about this much.
const TABLE_BYTES: usize = 128;

pub struct FlatBuffer<'a> {
    source: &'a ModelBytes,
    budget: Cell<usize>,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a FlatBuffer<'a>,
    pub at: usize,
    /// Where the list begins that says where each field is, in two bytes.
    slots: usize,
    fields: usize,
}

impl<'a> FlatBuffer<'a> {
    pub fn new(source: &'a ModelBytes) -> Self {
        Self { source, budget: Cell::new(MAX_BYTES_DECODED) }
    }

    pub fn root(&'a self) -> Result<Table<'a>> {
        self.table(self.follow(0)?)
    }

    fn read<const N: usize>(&self, at: usize) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.fill("its structure", at, &mut bytes).map(|()| bytes)
    }

    fn follow(&self, at: usize) -> Result<usize> {
        Ok(at.saturating_add(u32::from_le_bytes(self.read(at)?) as usize))
    }

    fn spend(&self, at: usize, bytes: usize) -> Result<()> {
        let too_large = ModelError::StructureTooLarge { at, limit: MAX_BYTES_DECODED };
        self.budget.set(self.budget.get().checked_sub(bytes).ok_or(too_large)?);
        Ok(())
    }

    fn table(&'a self, at: usize) -> Result<Table<'a>> {
        self.spend(at, TABLE_BYTES)?;
        let layout = at.checked_add_signed(-(i32::from_le_bytes(self.read(at)?) as isize));
        let layout = layout.ok_or(ModelError::DamagedTable(at))?;
        let [length, size] = [layout, layout + 2].map(|at| self.read(at).map(u16::from_le_bytes));
        self.source.require("a table", at, size?.into())?;
        let length = usize::from(length?);
        self.source.require("a table's layout", layout, length)?;
        Ok(Table { buffer: self, at, slots: layout + 4, fields: length.saturating_sub(4) / 2 })
    }
}

impl Table<'_> {
    fn place(&self, field: usize) -> Result<Option<usize>> {
        if field >= self.fields {
            return Ok(None);
        }
        let slot = u16::from_le_bytes(self.buffer.read(self.slots + 2 * field)?);
        Ok((slot != 0).then(|| self.at + usize::from(slot)))
    }

    /// An absent field is zero.
    fn scalar<const N: usize>(&self, field: usize) -> Result<[u8; N]> {
        self.place(field)?.map_or(Ok([0; N]), |at| self.buffer.read(at))
    }

    pub fn u8(&self, field: usize) -> Result<u8> {
        self.scalar(field).map(u8::from_le_bytes)
    }

    pub fn u32(&self, field: usize) -> Result<u32> {
        self.scalar(field).map(u32::from_le_bytes)
    }

    pub fn u64(&self, field: usize) -> Result<u64> {
        self.scalar(field).map(u64::from_le_bytes)
    }

    pub fn table(&self, field: usize) -> Result<Option<Self>> {
        self.place(field)?.map(|at| self.buffer.table(self.buffer.follow(at)?)).transpose()
    }

    /// Where a vector's elements are. They are not read, and may lie beyond the file's end.
    pub fn extent(&self, field: usize, element_bytes: usize) -> Result<Range<usize>> {
        let Some(at) = self.place(field)? else { return Ok(0..0) };
        let start = self.buffer.follow(at)?;
        let count = u32::from_le_bytes(self.buffer.read(start)?) as usize;
        Ok(start + 4..(start + 4).saturating_add(count.saturating_mul(element_bytes)))
    }

    /// How many elements a vector has, all of them within the file.
    pub fn length(&self, field: usize, element_bytes: usize) -> Result<usize> {
        let range = self.extent(field, element_bytes)?;
        self.buffer.source.require("a list", range.start, range.len())?;
        Ok(range.len() / element_bytes)
    }

    fn vector(&self, field: usize, element_bytes: usize) -> Result<Vec<u8>> {
        let range = self.extent(field, element_bytes)?;
        self.buffer.source.require("a list", range.start, range.len())?;
        self.buffer.spend(range.start, range.len())?;
        self.buffer.source.read("a list", range.start, range.len())
    }

    pub fn text(&self, field: usize) -> Result<Option<String>> {
        let bytes = Some(self.vector(field, 1)?).filter(|bytes| !bytes.is_empty());
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn numbers(&self, field: usize) -> Result<Vec<i32>> {
        Ok(self.vector(field, 4)?.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect())
    }

    pub fn tables(&self, field: usize) -> Result<Vec<Self>> {
        let start = self.extent(field, 4)?.start;
        let places = (0..self.length(field, 4)?).map(|number| start + 4 * number);
        places.map(|at| self.buffer.table(self.buffer.follow(at)?)).collect()
    }
}
