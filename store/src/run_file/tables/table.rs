//! Rows as Arrow columns.

use duckdb::arrow::array::*;
use duckdb::arrow::datatypes::{DataType, Float64Type, Int64Type, UInt8Type, UInt32Type};
use memlens_rows::table::{ColumnType, ColumnWriter, Columns, Layout, TableRow, ToDatum};
use std::sync::Arc;

/// Some rows of one table.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: Vec<(&'static str, ArrayRef)>,
}

/// Which of a row's columns a table takes.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    All,
    Only(&'static [&'static str]),
    AllBut(&'static [&'static str]),
}

impl Table {
    pub fn named(name: &'static str) -> Self {
        Self { name, columns: Vec::new() }
    }

    pub fn of<R: TableRow>(rows: &[R]) -> Self {
        Self::named(R::TABLE).with(rows.iter(), Choice::All)
    }

    /// Adds those of the chosen columns that it does not have yet.
    pub(super) fn with<'a, R: Columns>(
        self,
        rows: impl Iterator<Item = &'a R> + Clone,
        choice: Choice,
    ) -> Self {
        let mut writer = Writer { table: self, choice };
        Layout::OF_ROW.write(rows, &mut writer);
        writer.table
    }

    pub(super) fn with_column(
        self,
        name: &'static str,
        values: impl Iterator<Item: ToDatum>,
    ) -> Self {
        let mut writer = Writer { table: self, choice: Choice::All };
        writer.column(name, values);
        writer.table
    }

    /// Adds a narrow column.
    pub(super) fn with_ids(mut self, name: &'static str, ids: Vec<u32>) -> Self {
        self.columns.push((name, Arc::new(UInt32Array::from(ids))));
        self
    }

    pub fn cells(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.len()).sum()
    }

    /// Each column's name and SQL type.
    pub fn schema(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.columns.iter().map(|(name, values)| {
            let sql_type = match values.data_type() {
                DataType::Boolean => "BOOLEAN",
                DataType::UInt8 => "UTINYINT",
                DataType::UInt32 => "UINTEGER",
                DataType::Int64 => "BIGINT",
                DataType::Float64 => "DOUBLE",
                _ => "VARCHAR",
            };
            (*name, sql_type)
        })
    }
}

/// The names of a row's columns, in order.
pub(crate) fn column_names<R: Columns>() -> Vec<&'static str> {
    let table = Table::named("").with::<R>([].iter(), Choice::All);
    table.columns.iter().map(|(name, _)| *name).collect()
}

struct Writer {
    table: Table,
    choice: Choice,
}

impl Writer {
    /// How many values to expect, or `None` if the column is not wanted.
    fn expected(&self, name: &str, at_least: usize) -> Option<usize> {
        let is_chosen = match self.choice {
            Choice::All => true,
            Choice::Only(names) => names.contains(&name),
            Choice::AllBut(names) => !names.contains(&name),
        };
        let columns = &self.table.columns;
        (is_chosen && columns.iter().all(|(own, _)| *own != name))
            .then(|| columns.first().map_or(at_least, |(_, values)| values.len()))
    }
}

impl ColumnWriter for Writer {
    fn column(&mut self, name: &'static str, values: impl Iterator<Item: ToDatum>) {
        if let Some(count) = self.expected(name, values.size_hint().0) {
            self.table.columns.push((name, array(count, values)));
        }
    }

    fn narrow_column(&mut self, name: &'static str, values: impl Iterator<Item: ToDatum>) {
        if let Some(count) = self.expected(name, values.size_hint().0) {
            let values =
                values.map(|value| value.to_datum().integer::<i64>().ok().map(|it| it as u32));
            self.table.columns.push((name, numbers::<UInt32Type>(count, values)));
        }
    }
}

fn array<T: ToDatum>(count: usize, values: impl Iterator<Item = T>) -> ArrayRef {
    match T::TYPE {
        ColumnType::Flag => {
            let flags = values.map(|value| value.to_datum().integer::<u8>().ok().map(|it| it != 0));
            Arc::new(BooleanArray::from(Vec::from_iter(flags)))
        }
        ColumnType::Byte => {
            numbers::<UInt8Type>(count, values.map(|value| value.to_datum().integer().ok()))
        }
        ColumnType::Integer => {
            numbers::<Int64Type>(count, values.map(|value| value.to_datum().integer().ok()))
        }
        ColumnType::Real => {
            numbers::<Float64Type>(count, values.map(|value| value.to_datum().real().ok()))
        }
        ColumnType::Text => {
            let mut texts = StringBuilder::with_capacity(count, 0);
            values.for_each(|value| texts.append_option(value.to_datum().text().ok()));
            Arc::new(texts.finish())
        }
    }
}

/// A column without NULLs gets no null mask.
fn numbers<A: ArrowPrimitiveType>(
    count: usize,
    values: impl Iterator<Item = Option<A::Native>>,
) -> ArrayRef {
    let (mut numbers, mut nulls) = (Vec::with_capacity(count), NullBufferBuilder::new(count));
    // Unlike a loop, this is quick for a flattened iterator too.
    values.for_each(|value| {
        nulls.append(value.is_some());
        numbers.push(value.unwrap_or_default());
    });
    Arc::new(PrimitiveArray::<A>::new(numbers.into(), nulls.finish()))
}
