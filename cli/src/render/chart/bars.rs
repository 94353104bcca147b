//! Bar charts side by side, which share their row labels.

use super::{BOLD, Figure, MARGIN, PLAIN, QUIET, RULE, WIDTH, fill, text_width};
use crate::render::text::{printable, trim_end};

const ROW: f64 = 19.0;
const LONGEST_LABEL: usize = 52;
const MOST_COLUMNS: usize = 5;

pub struct Bar {
    pub value: f64,
    pub text: String,
}

pub struct BarColumn {
    pub title: &'static str,
    pub colour: &'static str,
    /// One for each row. `None` is unknown.
    pub bars: Vec<Option<Bar>>,
}

impl Figure {
    /// Columns with no bar are left out. Each of the others has its own scale, from zero.
    pub fn bars(&mut self, labels: &[String], mut columns: Vec<BarColumn>) {
        columns.retain(|column| column.bars.iter().any(Option::is_some));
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
