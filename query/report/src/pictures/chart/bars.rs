//! Bar charts side by side, which share their row labels.

use super::{RULE, WIDTH};
use crate::pictures::canvas::{BOLD, Canvas, MARGIN, PLAIN, QUIET, fill, text_width};
use crate::sheet::{Cell, Kind};
use crate::text::{printable, trim_end};

const ROW: f64 = 19.0;
const LONGEST_LABEL: usize = 52;
const MOST_COLUMNS: usize = 5;

struct Bar {
    value: f64,
    text: String,
}

pub struct BarColumn {
    title: &'static str,
    colour: &'static str,
    /// One for each row. `None` is unknown.
    bars: Vec<Option<Bar>>,
}

impl BarColumn {
    pub fn of<R, C: Into<Cell>>(
        title: &'static str,
        colour: &'static str,
        kind: Kind,
        rows: &[R],
        value: impl Fn(&R) -> C,
    ) -> Self {
        let bar = |cell: Cell| Some(Bar { value: cell.value.number()?, text: cell.text(kind) });
        Self { title, colour, bars: rows.iter().map(|row| bar(value(row).into())).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.bars.iter().all(Option::is_none)
    }
}

impl Canvas {
    /// Columns with no bar are left out. Each of the others has its own scale, from zero.
    pub fn bars(&mut self, labels: &[String], mut columns: Vec<BarColumn>) {
        columns.retain(|column| !column.is_empty());
        let labels: Vec<_> =
            labels.iter().map(|label| trim_end(&printable(label), LONGEST_LABEL)).collect();
        let left = MARGIN + 12.0 + labels.iter().map(|label| text_width(label)).fold(0.0, f64::max);
        let blocks = columns.len().div_ceil(MOST_COLUMNS).max(1);
        let across = columns.len().div_ceil(blocks).max(1);
        let width = (WIDTH - MARGIN - left) / across as f64;
        for block in columns.chunks(across) {
            let top = self.top + 32.0;
            // Of several blocks, each has only the rows that it knows something of.
            let is_shown =
                |&row: &usize| blocks == 1 || block.iter().any(|it| it.bars[row].is_some());
            let rows: Vec<_> = (0..labels.len()).filter(is_shown).collect();
            for (at, &row) in rows.iter().enumerate() {
                let y = top + at as f64 * ROW;
                if at % 2 == 0 {
                    self.rectangle(MARGIN - 4.0..WIDTH - MARGIN, y..y + ROW, &fill("#f6f8fa"));
                }
                self.text(MARGIN, y + 13.5, PLAIN, &labels[row]);
            }
            for (at, column) in block.iter().enumerate() {
                self.bar_column(column, &rows, left + at as f64 * width, width, top);
            }
            self.top = top + rows.len() as f64 * ROW + 8.0;
        }
    }

    fn bar_column(&mut self, column: &BarColumn, rows: &[usize], left: f64, width: f64, top: f64) {
        let known = || column.bars.iter().flatten();
        let largest = known().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
        let room = width - 14.0 - known().map(|bar| text_width(&bar.text)).fold(0.0, f64::max);
        self.text(left, top - 8.0, BOLD, column.title);
        for (at, &row) in rows.iter().enumerate() {
            let y = top + at as f64 * ROW;
            let Some(bar) = &column.bars[row] else {
                self.text(left + 4.0, y + 13.5, QUIET, "–");
                continue;
            };
            let end = left + room.max(0.0) * (bar.value.max(0.0) / largest);
            self.rectangle(left..end, y + 3.5..y + ROW - 3.5, &fill(column.colour));
            self.text(end + 4.0, y + 13.5, PLAIN, &bar.text);
        }
        let height = rows.len() as f64 * ROW;
        self.path(&format!("M{left:.1} {top:.1}v{height}"), &format!("stroke=\"{RULE}\""));
    }
}
