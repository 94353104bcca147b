//! Rows for people to read: a table fitted to the terminal, or Markdown.

use super::text;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
const GAP: u16 = 2;

/// Text is not squeezed below this width.
const NARROWEST: usize = 16;

/// Optional columns go before text is squeezed below this width.
const COMFORTABLE: usize = 20;

/// What gives when a column is too wide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// Aligned to the right, and never cut.
    Number,
    /// Never cut.
    Whole,
    /// For paths, whose ends matter.
    TrimStart,
    TrimEnd,
    /// Takes more lines, and loses nothing.
    Wrap,
}

#[derive(Debug, Clone)]
pub struct Heading {
    pub title: String,
    pub fit: Fit,
    /// On a narrow terminal, columns with a rank are left out, the lowest first.
    pub rank: Option<u8>,
}

impl Heading {
    pub fn new(title: &str, fit: Fit) -> Self {
        Self { title: title.into(), fit, rank: None }
    }

    pub fn optional(self, rank: u8) -> Self {
        Self { rank: Some(rank), ..self }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Leaves out the columns in which every cell is `filler`.
    pub fn without_columns_of(mut self, filler: &str) -> Self {
        for column in (0..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column] == filler) {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        self
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let titles: Vec<_> = self.headings.iter().map(|h| text::markdown(&h.title)).collect();
        let rule = self.headings.iter().map(|h| if h.fit == Fit::Number { "--:" } else { "---" });
        writeln!(out, "| {} |\n|{}|", titles.join(" | "), rule.collect::<Vec<_>>().join("|"))?;
        for row in &self.rows {
            let cells: Vec<_> = row.iter().map(|cell| text::markdown(cell)).collect();
            writeln!(out, "| {} |", cells.join(" | "))?;
        }
        Ok(())
    }

    pub fn write_text(mut self, out: &mut dyn Write, width: Option<usize>) -> io::Result<()> {
        self.make_printable();
        if let Some(width) = width {
            self.drop_optional_columns(width);
            if self.width_with(&self.natural_widths(), NARROWEST) > width && !self.rows.is_empty() {
                return self.write_records(out);
            }
            self.trim_cells(width);
        }
        let mut table = comfy_table::Table::new();
        table.load_style(STYLE).set_header(self.headings.iter().map(|heading| &heading.title));
        table.add_rows(self.rows);
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic);
            table.set_width(u16::try_from(width).unwrap_or(u16::MAX));
        }
        for (position, (column, heading)) in table.column_iter_mut().zip(&self.headings).enumerate()
        {
            column.set_padding((if position == 0 { 0 } else { GAP }, 0));
            if heading.fit == Fit::Number {
                column.set_cell_alignment(CellAlignment::Right);
            }
            if heading.fit != Fit::Wrap {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }

    /// For rows too wide for any table: a line for each column.
    fn write_records(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.headings.iter().map(|heading| heading.title.width()).max().unwrap_or(0);
        for (position, row) in self.rows.iter().enumerate() {
            if position > 0 {
                writeln!(out)?;
            }
            for (Heading { title, .. }, cell) in self.headings.iter().zip(row) {
                writeln!(out, "{title:>width$}  {cell}")?;
            }
        }
        Ok(())
    }

    fn make_printable(&mut self) {
        for heading in &mut self.headings {
            heading.title = text::printable(&heading.title).into_owned();
        }
        for row in &mut self.rows {
            for (cell, heading) in row.iter_mut().zip(&self.headings) {
                *cell = match heading.fit {
                    Fit::Wrap => text::printable_lines(cell),
                    _ => text::printable(cell).into_owned(),
                };
            }
        }
    }

    fn natural_widths(&self) -> Vec<usize> {
        let widest = |(column, heading): (usize, &Heading)| {
            let lines = self.rows.iter().flat_map(|row| row[column].lines());
            lines.map(UnicodeWidthStr::width).fold(heading.title.width(), usize::max)
        };
        self.headings.iter().enumerate().map(widest).collect()
    }

    /// The table's width when no text column is wider than `cap`.
    fn width_with(&self, natural: &[usize], cap: usize) -> usize {
        let widths =
            natural.iter().zip(&self.headings).map(|(&width, heading)| match heading.fit {
                Fit::Number | Fit::Whole => width,
                _ => width.min(cap.max(heading.title.width())),
            });
        widths.sum::<usize>() + usize::from(GAP) * natural.len().saturating_sub(1)
    }

    fn drop_optional_columns(&mut self, width: usize) {
        while self.width_with(&self.natural_widths(), COMFORTABLE) > width {
            let ranks = self.headings.iter().enumerate();
            let Some((_, column)) = ranks.filter_map(|(at, h)| Some((h.rank?, at))).min() else {
                return;
            };
            self.headings.remove(column);
            self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }

    fn trim_cells(&mut self, width: usize) {
        let natural = self.natural_widths();
        let fits = |&cap: &usize| self.width_with(&natural, cap) <= width;
        let cap = (NARROWEST..=width).rev().find(fits).unwrap_or(NARROWEST);
        for row in &mut self.rows {
            for (cell, heading) in row.iter_mut().zip(&self.headings) {
                match heading.fit {
                    Fit::TrimStart => *cell = text::trim_start(cell, cap),
                    Fit::TrimEnd => *cell = text::trim_end(cell, cap),
                    Fit::Number | Fit::Whole | Fit::Wrap => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(width: Option<usize>) -> String {
        let table = Table {
            headings: vec![
                Heading::new("cost", Fit::Number),
                Heading::new("pattern", Fit::Whole).optional(1),
                Heading::new("line", Fit::TrimStart),
            ],
            rows: vec![vec!["5".into(), "chase".into(), "a/very/long/path/to/main.c:12".into()]],
        };
        let mut out = Vec::new();
        table.write_text(&mut out, width).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_table_gives_way_step_by_step() {
        assert!(rendered(None).ends_with("\n   5  chase    a/very/long/path/to/main.c:12\n"));
        assert!(rendered(Some(38)).ends_with("\n   5  chase    …long/path/to/main.c:12\n"));
        assert!(rendered(Some(24)).ends_with("\n   5  …path/to/main.c:12\n"));
        assert_eq!(rendered(Some(10)), "cost  5\nline  a/very/long/path/to/main.c:12\n");
    }

    #[test]
    fn no_line_is_wider_than_the_terminal() {
        for width in 22..50 {
            assert!(rendered(Some(width)).lines().all(|line| line.width() <= width), "{width}");
        }
    }
}
