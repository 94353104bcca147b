//! Rows under columns. A cell is worked out only when it is drawn.

use super::cell::Cell;
use super::column::{Column, Kind, both};
use super::note::{Audience, Note};
use crate::wording::UNKNOWN;
use memlens_store::sql::{self, Value};
use std::rc::Rc;

/// Gives the cell of the row at a position.
type Cells<'a> = Box<dyn Fn(usize) -> Cell + 'a>;

#[derive(Default)]
pub struct Table<'a> {
    /// Says what the rows are, where a sheet has several kinds.
    pub caption: Option<String>,
    pub audience: Audience,
    /// They belong to the rows, wherever the table is drawn.
    pub notes: Vec<Note>,
    pub row_count: usize,
    /// The rows beyond the limit.
    pub left_out: usize,
    /// In the order of the data.
    columns: Vec<(Column, Cells<'a>)>,
    /// The titles that people see first, and those that they see last.
    order: [&'static [&'static str]; 2],
    hides_empty_columns: bool,
}

/// A table as people see it.
#[derive(Debug, Clone, Default)]
pub struct Grid {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    pub fn of<R>(rows: impl IntoIterator<Item = R>) -> Builder<'a, R> {
        let rows = Rc::new(Vec::from_iter(rows));
        Builder { table: Self { row_count: rows.len(), ..Self::default() }, rows }
    }

    /// The rows of a query, with its own names and values for people too.
    pub fn of_sql(columns: &[sql::Column], rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let mut table = Self::of(rows);
        for (at, sql::Column { name, is_number }) in columns.iter().enumerate() {
            let column = both("", "", if *is_number { Kind::Number } else { Kind::Prose });
            let cell = move |row: &Vec<Value>| Cell::worded(row[at].clone(), row[at].to_string());
            table = table.with(column.named(name).titled(name), cell);
        }
        table.finish()
    }

    pub fn captioned(self, caption: impl Into<String>) -> Self {
        Self { caption: Some(caption.into()), ..self }
    }

    pub fn only_for(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// Keeps the first so many rows.
    pub fn limited(self, most: usize) -> Self {
        let row_count = self.row_count.min(most);
        Self { row_count, left_out: self.left_out + self.row_count - row_count, ..self }
    }

    /// The names of the columns, and the rows, for CSV and JSON.
    pub fn data(&self) -> (Vec<&str>, impl Iterator<Item = Vec<Value>>) {
        let columns = Vec::from_iter(self.columns.iter().filter(|it| !it.0.name.is_empty()));
        let names = columns.iter().map(|it| &*it.0.name).collect();
        let row = move |at| columns.iter().map(|(_, cells)| cells(at).value).collect();
        (names, (0..self.row_count).map(row))
    }

    pub fn grid(&self) -> Grid {
        let mut columns = Vec::from_iter(self.columns.iter().filter(|it| !it.0.title.is_empty()));
        columns.sort_by_key(|(column, _)| {
            let [first, last] = self.order.map(|it| it.iter().position(|it| *it == column.title));
            (first.is_none(), first, last)
        });
        let mut grid = Grid { columns: Vec::new(), rows: vec![Vec::new(); self.row_count] };
        for (column, cells) in columns {
            let texts = Vec::from_iter((0..self.row_count).map(|at| cells(at).text(column.kind)));
            let is_empty = texts.iter().all(|text| text.is_empty() || text == UNKNOWN);
            if !(is_empty && self.hides_empty_columns) {
                grid.columns.push(column.clone());
                grid.rows.iter_mut().zip(texts).for_each(|(row, text)| row.push(text));
            }
        }
        grid
    }
}

/// Declares the columns of a table whose rows are `R`s.
pub struct Builder<'a, R> {
    table: Table<'a>,
    rows: Rc<Vec<R>>,
}

impl<'a, R: 'a> Builder<'a, R> {
    pub fn with<C: Into<Cell>>(mut self, column: Column, cell: impl Fn(&R) -> C + 'a) -> Self {
        let rows = self.rows.clone();
        self.table.columns.push((column, Box::new(move |at| cell(&rows[at]).into())));
        self
    }

    pub fn any(&self, test: impl Fn(&R) -> bool) -> bool {
        self.rows.iter().any(test)
    }

    /// People see the columns with these titles first and last, and the others between them.
    pub fn order(mut self, first: &'static [&'static str], last: &'static [&'static str]) -> Self {
        self.table.order = [first, last];
        self
    }

    /// On a narrow terminal, people lose the columns after the first so many, from the right.
    pub fn optional_from(mut self, kept: usize) -> Self {
        let shown = self.table.columns.iter_mut().filter(|it| !it.0.title.is_empty());
        for ((column, _), priority) in shown.skip(kept).zip((0..=u8::MAX).rev()) {
            column.priority = Some(priority);
        }
        self
    }

    /// Keeps from people the columns in which no row has anything, if the condition holds.
    pub fn hide_empty_columns(mut self, condition: bool) -> Self {
        self.table.hides_empty_columns = condition;
        self
    }

    pub fn finish(self) -> Table<'a> {
        self.table
    }
}
