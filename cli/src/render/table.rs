//! Rows for people to read: a table fitted to the terminal, or Markdown.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, TableStyle};
use itertools::Itertools;
use memlens_report::sheet::{Column, Grid, Kind};
use memlens_report::text;
use memlens_report::wording::UNKNOWN;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
const GAP: u16 = 2;

/// Text is not squeezed below this width.
const NARROWEST: usize = 16;

/// Optional columns go before text is squeezed below this width.
const COMFORTABLE: usize = 20;

pub fn write_markdown(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let titles = grid.columns.iter().map(|it| text::markdown(&it.title));
    let rule = grid.columns.iter().map(|it| if it.kind.is_number() { "--:" } else { "---" });
    writeln!(out, "| {} |\n|{}|", titles.format(" | "), rule.format("|"))?;
    let cell = |(cell, column): (&String, &Column)| match column.kind {
        Kind::Link if cell != UNKNOWN => format!("[{}]({})", column.name, address(cell)),
        _ => text::markdown(cell),
    };
    for row in &grid.rows {
        writeln!(out, "| {} |", row.iter().zip(&grid.columns).map(cell).format(" | "))?;
    }
    Ok(())
}

fn address(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    let encoded = |it: u8| if is_plain(it) { char::from(it).into() } else { format!("%{it:02X}") };
    path.bytes().map(encoded).collect()
}

pub fn write_text(mut grid: Grid, out: &mut dyn Write, width: Option<usize>) -> io::Result<()> {
    for column in &mut grid.columns {
        column.title = text::printable(&column.title).into_owned().into();
    }
    change_cells(&mut grid, |cell, kind| match kind {
        Kind::Prose => text::printable_lines(cell),
        _ => text::printable(cell).into_owned(),
    });
    let mut table = comfy_table::Table::new();
    if let Some(width) = width {
        drop_optional_columns(&mut grid, width);
        let natural = natural_widths(&grid);
        let fits = |&cap: &usize| width_with(&grid, &natural, cap) <= width;
        if !fits(&NARROWEST) && !grid.rows.is_empty() {
            return write_records(&grid, out);
        }
        let cap = (NARROWEST..=width).rev().find(fits).unwrap_or(NARROWEST);
        change_cells(&mut grid, |cell, kind| match kind {
            Kind::Path | Kind::Link => text::trim_start(cell, cap),
            Kind::Text => text::trim_end(cell, cap),
            _ => cell.into(),
        });
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(u16::try_from(width).unwrap_or(u16::MAX));
    }
    table.load_style(STYLE).set_header(grid.columns.iter().map(|column| &column.title));
    table.add_rows(grid.rows);
    for (position, (column, own)) in table.column_iter_mut().zip(&grid.columns).enumerate() {
        column.set_padding((if position == 0 { 0 } else { GAP }, 0));
        if own.kind.is_number() {
            column.set_cell_alignment(CellAlignment::Right);
        }
        if !matches!(own.kind, Kind::Prose) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// For rows too wide for any table: a line for each column.
fn write_records(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let width = grid.columns.iter().map(|column| column.title.width()).max().unwrap_or(0);
    for (position, row) in grid.rows.iter().enumerate() {
        if position > 0 {
            writeln!(out)?;
        }
        for (Column { title, .. }, cell) in grid.columns.iter().zip(row) {
            writeln!(out, "{title:>width$}  {cell}")?;
        }
    }
    Ok(())
}

fn change_cells(grid: &mut Grid, change: impl Fn(&str, Kind) -> String) {
    for (cell, column) in grid.rows.iter_mut().flat_map(|row| row.iter_mut().zip(&grid.columns)) {
        *cell = change(cell, column.kind);
    }
}

fn natural_widths(grid: &Grid) -> Vec<usize> {
    let widest = |(at, column): (usize, &Column)| {
        let lines = grid.rows.iter().flat_map(|row| row[at].lines());
        lines.map(UnicodeWidthStr::width).fold(column.title.width(), usize::max)
    };
    grid.columns.iter().enumerate().map(widest).collect()
}

/// The table's width when no text column is wider than `cap`.
fn width_with(grid: &Grid, natural: &[usize], cap: usize) -> usize {
    let widths = natural.iter().zip(&grid.columns).map(|(&width, column)| {
        let is_whole = column.kind.is_number() || matches!(column.kind, Kind::Word);
        if is_whole { width } else { width.min(cap.max(column.title.width())) }
    });
    widths.sum::<usize>() + usize::from(GAP) * natural.len().saturating_sub(1)
}

fn drop_optional_columns(grid: &mut Grid, width: usize) {
    while width_with(grid, &natural_widths(grid), COMFORTABLE) > width {
        let optional =
            grid.columns.iter().enumerate().filter_map(|(at, it)| Some((it.priority?, at)));
        let Some((_, column)) = optional.min() else { return };
        grid.columns.remove(column);
        grid.rows.iter_mut().for_each(|row| drop(row.remove(column)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_report::sheet::people;

    fn rendered(width: Option<usize>) -> String {
        let grid = Grid {
            columns: vec![
                people("cost", Kind::Number),
                people("pattern", Kind::Word).optional(1),
                people("line", Kind::Path),
            ],
            rows: vec![vec!["5".into(), "chase".into(), "a/very/long/path/to/main.c:12".into()]],
        };
        let mut out = Vec::new();
        write_text(grid, &mut out, width).unwrap();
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
