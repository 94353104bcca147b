//! What every report returns. It does not know the format in which it will be drawn.

mod cell;
mod column;
mod note;
mod table;

pub use cell::Cell;
pub use column::{Column, Kind, both, data, people};
pub use note::{Audience, Note};
pub use table::{Builder, Grid, Table};

#[derive(Default)]
pub struct Sheet<'a> {
    pub heading: Vec<String>,
    /// Says what is measured and what is modelled.
    pub provenance: Option<String>,
    /// CSV and JSON hold the first that is not for people only.
    pub tables: Vec<Table<'a>>,
    /// Remarks that take a query of their own, which only runs when people are to read them.
    pub costly_remarks: Option<Box<dyn Fn() -> crate::Result<Vec<String>> + 'a>>,
    pub notes: Vec<Note>,
    /// What JSON holds in place of rows, for a subject that is no single table.
    pub document: Option<serde_json::Value>,
}

impl<'a> Sheet<'a> {
    pub fn new(heading: Vec<String>, table: Table<'a>) -> Self {
        Self { heading, tables: vec![table], ..Self::default() }
    }

    pub fn with_provenance(self, provenance: impl Into<String>) -> Self {
        Self { provenance: Some(provenance.into()), ..self }
    }

    pub fn caveats(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.notes.extend(texts.into_iter().map(Note::caveat));
        self
    }

    pub fn remarks(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.notes.extend(texts.into_iter().map(Note::remark));
        self
    }
}

/// How many rows a table may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// The report chooses, and may leave out rows that matter little.
    Screenful,
    Rows(usize),
    All,
}

impl Limit {
    const SCREENFUL: usize = 20;

    pub fn rows(self) -> usize {
        self.rows_or(Self::SCREENFUL)
    }

    pub fn rows_or(self, screenful: usize) -> usize {
        match self {
            Self::Screenful => screenful,
            Self::Rows(rows) => rows,
            Self::All => usize::MAX,
        }
    }

    pub fn first<T>(self, rows: &[T]) -> &[T] {
        &rows[..rows.len().min(self.rows())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_and_data_get_their_own_columns_from_one_declaration() {
        let table = Table::of([(2048u64, "a"), (1, "b"), (0, "c")])
            .with(both("size_bytes", "size", Kind::Bytes), |row| row.0)
            .with(data("is_large"), |row| row.0 > 1000)
            .with(both("cost_ns", "cost", Kind::Nanoseconds), |_| None::<u64>)
            .with(people("name", Kind::Text), |row| row.1)
            .order(&["name"], &[])
            .hide_empty_columns(true)
            .finish()
            .limited(2);
        assert_eq!(table.grid().rows, [["a", "2 KiB"], ["b", "1 B"]]);
        let (names, mut rows) = table.data();
        assert_eq!((names, table.left_out), (vec!["size_bytes", "is_large", "cost_ns"], 1));
        let first = Vec::from_iter(rows.next().unwrap().iter().map(ToString::to_string));
        assert_eq!(first, ["2048", "true", "NULL"]);
    }
}
