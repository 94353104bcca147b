//! A table that is written for people or for programs from the same cells.

use crate::describe::UNKNOWN;
use crate::render::{Fit, Heading, Output, Table, number, string};
use memlens_report::wording::{bytes, count};
use memlens_store::sql::Value;
use std::io;

/// A column's name in CSV and JSON, and its title for people. Where either is empty, the column is left out.
pub type Cell = (&'static str, &'static str, Figure);

pub enum Figure {
    Count(Option<f64>),
    Bytes(Option<f64>),
    Real(Option<f64>),
    Share(Option<f64>),
    Address(Option<u64>),
    Text(Option<String>),
    /// The text for people, and the value for programs.
    Worded(String, Value),
}

impl Figure {
    pub fn count(value: u64) -> Self {
        Self::Count(Some(value as f64))
    }

    fn value(&self) -> Value {
        // Sums of fractions leave noise in the last digits.
        let tidy = |value: f64| format!("{value:.9e}").parse().unwrap_or(value) + 0.0;
        match self {
            Self::Count(value) | Self::Bytes(value) => number(value.map(|v| v.round() as u64)),
            Self::Real(value) | Self::Share(value) => number(value.map(tidy)),
            Self::Address(address) => number(address.map(u64::cast_signed)),
            Self::Text(text) => string(text.as_ref()),
            Self::Worded(_, value) => value.clone(),
        }
    }

    fn text(&self) -> String {
        let text = match self {
            Self::Count(value) => value.map(|value| count(value.round() as u64)),
            Self::Bytes(value) => value.map(|value| bytes(value.round() as u64)),
            Self::Real(value) => value.map(real),
            Self::Share(value) => value.map(|share| match share * 100.0 {
                percent @ (0.0 | 9.95..) => format!("{percent:.0} %"),
                ..0.005 => "<0.01 %".into(),
                percent @ 0.995.. => format!("{percent:.1} %"),
                percent => format!("{percent:.2} %"),
            }),
            Self::Address(address) => address.map(|address| format!("{address:#x}")),
            Self::Text(text) => text.clone(),
            Self::Worded(text, _) => Some(text.clone()),
        };
        text.unwrap_or_else(|| UNKNOWN.into())
    }
}

/// Three significant digits, or all of a whole part that has more.
pub fn real(value: f64) -> String {
    if value >= 99.95 || value == 0.0 {
        return count(value.round() as u64);
    }
    if value < 0.001 {
        return format!("{value:.1e}");
    }
    let decimals = (2.0 - value.log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

pub struct Sheet {
    pub by: super::By,
    /// What the rows are.
    pub caption: String,
    /// Any row, for its columns.
    pub columns: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
    /// With those beyond the limit.
    pub count: usize,
}

impl Sheet {
    /// The first `limit` of `items`. `blank` gives the columns if there are none.
    pub fn new<T>(
        by: super::By,
        caption: &str,
        items: &[T],
        blank: &T,
        limit: usize,
        cells: impl Fn(&T) -> Vec<Cell>,
    ) -> Self {
        let rows = items.iter().take(limit).map(&cells).collect();
        Self { by, caption: caption.into(), columns: cells(blank), rows, count: items.len() }
    }

    pub fn write(&self, output: &mut Output) -> io::Result<()> {
        if output.format.is_data() {
            let named = |cell: &&Cell| !cell.0.is_empty();
            let names: Vec<_> = self.columns.iter().filter(named).map(|cell| cell.0).collect();
            let values =
                |row: &Vec<Cell>| row.iter().filter(named).map(|cell| cell.2.value()).collect();
            return output.data(&names, self.rows.iter().map(values));
        }
        let shown = |cell: &&Cell| !cell.1.is_empty();
        let heading = |(at, (_, title, figure)): (usize, &Cell)| {
            let fit = match figure {
                Figure::Text(_) | Figure::Worded(..) => Fit::TrimEnd,
                _ => Fit::Number,
            };
            let heading = Heading::new(title, fit);
            // On a narrow terminal the last columns go first.
            if at < 4 { heading } else { heading.optional(u8::MAX - at as u8) }
        };
        let texts = |row: &Vec<Cell>| row.iter().filter(shown).map(|cell| cell.2.text()).collect();
        output.heading(std::slice::from_ref(&self.caption))?;
        output.table(Table {
            headings: self.columns.iter().filter(shown).enumerate().map(heading).collect(),
            rows: self.rows.iter().map(texts).collect(),
        })?;
        match self.count.saturating_sub(self.rows.len()) {
            0 => Ok(()),
            more => output.note(&format!("{} more; --limit 0 prints all.", count(more as u64))),
        }
    }
}
