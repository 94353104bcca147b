//! The columns of a row, or of one of its fields.

use super::datum::{FromDatum, ToDatum};
use super::record::{ColumnError, Record};
use std::ops::Range;

/// Takes a table column by column.
pub trait ColumnWriter {
    fn column(&mut self, name: &'static str, values: impl Iterator<Item: ToDatum>);

    /// For integers that are stored unsigned, in 32 bits, because their table is large.
    fn narrow_column(&mut self, name: &'static str, values: impl Iterator<Item: ToDatum>);
}

/// [`row!`](crate::row) implements this. A whole row names its columns itself, and ignores `layout`.
pub trait Columns: Sized + 'static {
    fn write<'a>(
        layout: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    );

    fn read(layout: Layout, record: &Record<'_>) -> Result<Self, ColumnError>;

    fn from_record(record: &Record<'_>) -> Result<Self, ColumnError> {
        Self::read(Layout::OF_ROW, record)
    }
}

/// A row that has a table of its own.
pub trait TableRow: Columns {
    const TABLE: &'static str;
}

/// How a field is stored.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    names: &'static [&'static str],
    is_narrow: bool,
}

impl Layout {
    pub const OF_ROW: Self = Self::of(&[]);

    pub const fn of(names: &'static [&'static str]) -> Self {
        Self { names, is_narrow: false }
    }

    pub const fn renamed(self, names: &'static [&'static str]) -> Self {
        Self { names, ..self }
    }

    pub const fn narrow(self) -> Self {
        Self { is_narrow: true, ..self }
    }

    pub const fn not_stored(self) -> NotStored {
        NotStored
    }

    pub fn write<'a, T: Columns>(
        self,
        values: impl Iterator<Item = &'a T> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        T::write(self, values, writer);
    }

    pub fn read<T: Columns>(self, record: &Record<'_>) -> Result<T, ColumnError> {
        T::read(self, record)
    }
}

/// Stands in for the [`Layout`] of a field that has no column.
pub struct NotStored;

impl NotStored {
    pub fn write(self, _: impl Iterator, _: &mut impl ColumnWriter) {}

    pub fn read<T: Default>(self, _: &Record<'_>) -> Result<T, ColumnError> {
        Ok(T::default())
    }
}

impl<T: ToDatum + FromDatum + 'static> Columns for T {
    fn write<'a>(
        layout: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        if layout.is_narrow {
            writer.narrow_column(layout.names[0], values);
        } else {
            writer.column(layout.names[0], values);
        }
    }

    #[inline]
    fn read(layout: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        record.get(layout.names[0])
    }
}

impl<T: ToDatum + FromDatum + 'static> Columns for Range<T> {
    fn write<'a>(
        layout: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        writer.column(layout.names[0], values.clone().map(|range| &range.start));
        writer.column(layout.names[1], values.map(|range| &range.end));
    }

    fn read(layout: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        Ok(record.get(layout.names[0])?..record.get(layout.names[1])?)
    }
}

impl Columns for Option<(u32, u32)> {
    fn write<'a>(
        layout: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        writer.column(layout.names[0], values.clone().map(|pair| pair.unzip().0));
        writer.column(layout.names[1], values.map(|pair| pair.unzip().1));
    }

    fn read(layout: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        Ok(Option::zip(record.get(layout.names[0])?, record.get(layout.names[1])?))
    }
}

impl<T: ToDatum + FromDatum + Default + 'static, const N: usize> Columns for [T; N] {
    fn write<'a>(
        layout: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        for (index, name) in layout.names.iter().enumerate() {
            writer.column(name, values.clone().map(|array| &array[index]));
        }
    }

    fn read(layout: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        let mut array = std::array::from_fn(|_| T::default());
        for (value, name) in array.iter_mut().zip(layout.names) {
            *value = record.get(name)?;
        }
        Ok(array)
    }
}
