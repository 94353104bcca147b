//! Splits a row of `csvexport`, which quotes nothing although names and texts hold separators.
//!
//! The columns of numbers anchor a row: each text reaches to the first place at which the numbers
//! after it fit.

use crate::text::{Header, Line, Record, split};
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
    header: Header,
    /// Runs of columns: some texts, then some numbers.
    groups: Vec<(usize, usize)>,
    /// Among neighbouring texts, the one that is likeliest to hold separators.
    holds_separators: Vec<bool>,
    pieces: Vec<Range<usize>>,
    fields: Vec<Range<usize>>,
}

impl Splitter {
    pub fn new(header: &Header) -> Self {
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
        let holds_separators = (0..header.names.len()).map(|at| !among(&modest, at)).collect();
        let (pieces, fields) = (Vec::new(), Vec::new());
        Self { header: header.clone(), groups, holds_separators, pieces, fields }
    }

    /// `None` if the numbers fit nowhere.
    #[inline]
    pub fn split<'a>(&'a mut self, line: Line<'a>) -> Option<Record<'a>> {
        let (separator, width) = (self.header.separator, self.header.names.len());
        // Most rows are proper CSV, as are all once a spreadsheet has saved them.
        let is_closed = split(line.text, separator, &mut self.fields);
        if !is_closed || self.fields.len() != width {
            let ends = memchr::memchr_iter(separator, line.text.as_bytes()).take(MAX_PIECES);
            let (ends, mut start) = (ends.chain([line.text.len()]), 0);
            self.pieces.clear();
            self.pieces.extend(ends.map(|end| std::mem::replace(&mut start, end + 1)..end));
            if is_closed && self.pieces.len() == width {
                self.fields.clone_from(&self.pieces);
            } else {
                self.anchor(line.text)?;
            }
        }
        Some(Record { line, fields: &self.fields, header: &self.header })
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
                let takes_spare = self.holds_separators[self.fields.len()] || text + 1 == texts;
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
