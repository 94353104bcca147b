//! Splits a row of `csvexport`, which quotes nothing although names and texts hold separators.
//!
//! The columns of numbers anchor a row: each text reaches to the first place at which the numbers
//! after it fit.

use crate::text::{Column, Csv, integer_field, split};
use std::borrow::Cow;
use std::ops::Range;

/// Any other column is taken for a text.
#[rustfmt::skip]
const NUMBERS: [&str; 15] = [
    "src_line", "ns_since_start", "exec_time_ns", "thread", "total_ns", "total_perc", "counts",
    "mean_ns", "min_ns", "max_ns", "std_ns", "percentile_ns", "truncated_mean_ns",
    "Time from start of program", "GPU execution time",
];
/// More separators than this are all the last text's.
const MAX_PIECES: usize = 1 << 12;

pub(super) struct Splitter {
    separator: u8,
    /// Runs of columns: some texts, then some numbers.
    groups: Vec<(usize, usize)>,
    /// Among neighbouring texts, the one that is likeliest to hold separators.
    is_greedy: Vec<bool>,
    pieces: Vec<Range<usize>>,
    fields: Vec<Range<usize>>,
}

impl Splitter {
    pub fn new(csv: &Csv) -> Self {
        let header = &csv.header;
        let among = |names: &[&str], at| names.iter().any(|n| header.column(n).index == Some(at));
        let mut groups = vec![(0, 0)];
        for at in 0..header.names.len() {
            match (!among(&NUMBERS, at), groups.last_mut()) {
                (true, Some((texts, 0))) => *texts += 1,
                (false, Some((_, numbers))) => *numbers += 1,
                _ => groups.push((1, 0)),
            }
        }
        let modest = ["src_file", "zone_name"];
        let is_greedy = (0..header.names.len()).map(|at| !among(&modest, at)).collect();
        let (pieces, fields) = (Vec::new(), Vec::new());
        Self { separator: header.separator, groups, is_greedy, pieces, fields }
    }

    /// `None` if the numbers fit nowhere.
    #[inline]
    pub fn split<'a>(&'a mut self, line: &'a str) -> Option<Row<'a>> {
        // Most rows are proper CSV, as are all once a spreadsheet has saved them.
        let is_closed = split(line, self.separator, b'"', &mut self.fields);
        if is_closed && self.fields.len() == self.is_greedy.len() {
            return Some(Row { line, fields: &self.fields, separator: self.separator });
        }
        let (bytes, mut start) = (line.as_bytes(), 0);
        self.pieces.clear();
        for (at, &byte) in bytes.iter().enumerate() {
            if byte == self.separator && self.pieces.len() < MAX_PIECES {
                self.pieces.push(start..at);
                start = at + 1;
            }
        }
        self.pieces.push(start..bytes.len());
        if is_closed && self.pieces.len() == self.is_greedy.len() {
            return Some(Row { line, fields: &self.pieces, separator: self.separator });
        }
        self.anchor(line)?;
        Some(Row { line, fields: &self.fields, separator: self.separator })
    }

    fn anchor(&mut self, line: &str) -> Option<()> {
        let is_number = |piece: &Range<usize>| {
            let text = line[piece.clone()].trim_matches([' ', '"']);
            let is_plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            is_plain || text.replacen(',', ".", 1).parse::<f64>().is_ok()
        };
        self.fields.clear();
        let mut pieces = &self.pieces[..];
        for (position, &(texts, numbers)) in self.groups.iter().enumerate() {
            let fits = |&at: &usize| pieces[at..][..numbers].iter().all(is_number);
            let mut starts = texts..=pieces.len().checked_sub(numbers)?;
            let is_last = position + 1 == self.groups.len();
            let at = if is_last { starts.next_back().filter(fits) } else { starts.find(fits) }?;
            let (mut spare, mut next) = (at - texts, 0);
            for text in 0..texts {
                let takes_spare = self.is_greedy[self.fields.len()] || text + 1 == texts;
                let last = next + if takes_spare { std::mem::take(&mut spare) } else { 0 };
                self.fields.push(pieces[next].start..pieces[last].end);
                next = last + 1;
            }
            self.fields.extend_from_slice(&pieces[at..][..numbers]);
            pieces = &pieces[at + numbers..];
        }
        Some(())
    }
}

pub(super) struct Row<'a> {
    line: &'a str,
    fields: &'a [Range<usize>],
    separator: u8,
}

impl<'a> Row<'a> {
    #[inline]
    fn raw(&self, column: Column<'_>) -> &'a str {
        column.index.and_then(|at| self.fields.get(at)).map_or("", |at| &self.line[at.clone()])
    }

    /// The fork and spreadsheets put quotes around a text. Any others are ordinary characters.
    #[inline(always)]
    pub fn text(&self, column: Column<'_>) -> Cow<'a, str> {
        let raw = self.raw(column);
        match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) => unquoted(inner),
            None => raw.into(),
        }
    }

    #[inline(always)]
    pub fn integer(&self, column: Column<'_>) -> Result<i64, String> {
        let raw = self.raw(column);
        integer_field(raw, self.separator).ok_or_else(|| no_number(raw, column))
    }

    pub fn size(&self, column: Column<'_>) -> Result<u64, String> {
        self.integer(column)?.try_into().map_err(|_| format!("{} is negative", column.name))
    }
}

fn unquoted(inner: &str) -> Cow<'_, str> {
    let is_escaped = inner.contains('"') && !inner.replace("\"\"", "").contains('"');
    if is_escaped { inner.replace("\"\"", "\"").into() } else { inner.into() }
}

#[cold]
fn no_number(field: &str, column: Column<'_>) -> String {
    format!("`{field}` is no {}", column.name)
}
