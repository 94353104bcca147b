//! Draws a sheet as a table, Markdown, CSV or JSON.

use super::output::{Format, Output, tell};
use memlens_report::sheet::{Audience, Limit, Note, Sheet, Table};
use memlens_report::wording::count;
use memlens_store::sql::{Column, Stream, Value};
use std::io::{self, Write};

impl Format {
    /// The limit of a `--limit` option, where 0 is all rows, as is the default for data.
    pub fn limit(self, chosen: Option<usize>) -> Limit {
        match chosen {
            None if self.audience() == Audience::People => Limit::Screenful,
            None | Some(0) => Limit::All,
            Some(rows) => Limit::Rows(rows),
        }
    }
}

impl Output {
    pub fn sheet(&mut self, sheet: &Sheet<'_>) -> io::Result<()> {
        self.sheet_with(sheet, |_| Ok(()))
    }

    /// `body` writes what people see below the heading, for a layout that is no table.
    pub fn sheet_with(
        &mut self,
        sheet: &Sheet<'_>,
        body: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let reader = self.format.audience();
        let is_for_reader = |audience| audience == Audience::Both || audience == reader;
        let texts = |notes: &[Note]| {
            let own = notes.iter().filter(|note| is_for_reader(note.audience));
            Vec::from_iter(own.map(|note| note.text.clone()))
        };
        let mut tables = sheet.tables.iter().filter(|table| is_for_reader(table.audience));
        if reader == Audience::Data {
            let table = tables.next();
            if let (Format::Json, Some(document)) = (self.format, &sheet.document) {
                writeln!(self, "{document:#}")?;
            } else if let Some((names, rows)) = table.map(Table::data) {
                self.data(&names, rows)?;
            }
            let notes = table.iter().flat_map(|table| texts(&table.notes));
            notes.chain(texts(&sheet.notes)).for_each(|note| tell(&note));
            return Ok(());
        }

        let costly = sheet.costly_remarks.as_ref().map(|read| read()).transpose();
        let costly = costly.map_err(io::Error::other)?.unwrap_or_default();
        self.paragraphs(sheet.heading.iter().chain(&sheet.provenance))?;
        body(self)?;
        for table in tables.filter(|table| table.row_count > 0 || table.caption.is_some()) {
            self.paragraphs(&table.caption)?;
            self.begin_block()?;
            self.grid(table.grid())?;
            let more = count(table.left_out as u64);
            let more = (table.left_out > 0).then(|| format!("{more} more; --limit 0 prints all."));
            more.iter().chain(&texts(&table.notes)).try_for_each(|it| self.paragraphs([it]))?;
        }
        costly.iter().chain(&texts(&sheet.notes)).try_for_each(|note| self.paragraphs([note]))
    }

    /// The rows of a query. Data is written as it comes, so it may be of any size.
    pub fn rows(
        &mut self,
        columns: &[Column],
        rows: impl Iterator<Item = Vec<Value>>,
    ) -> io::Result<()> {
        self.begin_block()?;
        if self.format.audience() == Audience::People {
            return self.grid(Table::of_sql(columns, rows).grid());
        }
        self.data(&Vec::from_iter(columns.iter().map(|column| &*column.name)), rows)
    }

    pub fn stream(&mut self, rows: &mut Stream<'_>, limit: Limit) -> io::Result<()> {
        self.rows(&rows.columns.clone(), rows.by_ref().take(limit.rows()))?;
        rows.finish().map_err(io::Error::other)
    }
}
