//! The lines or functions that changed.

use super::amounts::{Amounts, CHANGE_COLUMNS, change_values, headings};
use crate::describe::{Paths, UNKNOWN, counted, file_name};
use crate::render::{Fit, Heading, Output, Table, number, string};
use memlens_report::diff::{Change, Diff, Entry, Measure, Pair, Verdict};
use memlens_report::wording::finding_title;
use memlens_store::sql::Value;
use std::io;

/// A table leaves out real changes that are less than this share of the whole run.
const LEAST_SHARE: f64 = 0.001;
const LEAST_COST_SHARE: f64 = 0.1;
const MOST_FINDINGS: usize = 3;

pub struct Rows<'a> {
    diff: &'a Diff<'a>,
    /// The real changes first, each kind by size.
    rows: Vec<(Pair<'a>, Change)>,
    by_line: bool,
    measure: Measure,
    limit: usize,
    paths: Paths,
}

fn is_real(change: &Change) -> bool {
    matches!(change.verdict(), Verdict::Worse | Verdict::Better)
}

fn size(change: &Change) -> f64 {
    change.difference().unwrap_or(0.0).abs()
}

fn larger(change: &Change) -> f64 {
    change.before.into_iter().chain(change.after).fold(0.0, f64::max)
}

/// The later entry, or the earlier one if it is gone; and which of the two it is.
fn latest(pair: Pair<'_>) -> (usize, &Entry) {
    let mut sides = pair.0.into_iter().enumerate().filter_map(|(side, entry)| Some((side, entry?)));
    sides.next_back().expect("a pair has an entry")
}

impl<'a> Rows<'a> {
    pub fn new(diff: &'a Diff<'a>, by_line: bool, measure: Measure, limit: usize) -> Self {
        let pairs = if by_line { diff.lines.clone() } else { diff.functions() };
        let mut rows: Vec<_> = pairs.into_iter().map(|pair| (pair, pair.change(measure))).collect();
        rows.sort_by(|(_, a), (_, b)| {
            is_real(b).cmp(&is_real(a)).then(size(b).total_cmp(&size(a)))
        });
        Self { diff, rows, by_line, measure, limit, paths: Paths::new() }
    }

    fn place(&self, side: usize, entry: &Entry) -> Option<(&str, u32)> {
        entry.place.map(|(source, line)| (&*self.diff.profiles[side].sources[source].path, line))
    }

    pub fn write_data(&self, output: &mut Output) -> io::Result<()> {
        let places = ["file", "line", "file_before", "line_before", "function", "module", "edit"];
        let skipped = if self.by_line { 0 } else { 4 };
        let sides =
            Measure::ALL.map(|it| ["before", "after"].map(|side| format!("{}_{side}", it.name())));
        let sides: Vec<_> = sides.iter().flatten().map(String::as_str).collect();
        let values = |(pair, change): &(Pair<'_>, Change)| -> Vec<Value> {
            let [old, new] = [0, 1].map(|side| pair.0[side].and_then(|it| self.place(side, it)));
            let entry = latest(*pair).1;
            let places = [
                string(new.map(|it| it.0)),
                number(new.map(|it| it.1)),
                string(old.map(|it| it.0)),
                number(old.map(|it| it.1)),
                string(entry.function.as_ref()),
                string(Some(&entry.module)),
                string(Some(self.diff.edit(*pair))),
            ];
            let figures = Measure::ALL
                .map(|it| pair.measures().map(|row| number(row.and_then(|row| it.of(row)))));
            let change = change_values(self.measure.name(), change);
            places
                .into_iter()
                .skip(skipped)
                .chain(change)
                .chain(figures.into_iter().flatten())
                .collect()
        };
        let names = [&places[skipped..], &CHANGE_COLUMNS, &sides].concat();
        output.data(&names, self.rows.iter().take(self.limit).map(values))
    }

    /// With the real changes that matter, unless `shows_all`.
    pub fn write_table(&self, output: &mut Output, shows_all: bool) -> io::Result<()> {
        let least = LEAST_SHARE * larger(&self.diff.total(self.measure));
        let matters =
            |row: &&(Pair<'_>, Change)| shows_all || is_real(&row.1) && size(&row.1) >= least;
        let shown: Vec<_> = self.rows.iter().take_while(matters).take(self.limit).collect();
        let (noun, name) = (if self.by_line { "line" } else { "function" }, self.measure.name());
        if shown.is_empty() {
            output.prose(&format!(
                "No {noun}'s {name} changed by more than its noise and 0.1 % of the whole."
            ))?;
        } else {
            output.heading(&[format!("Each {noun}'s {name}:")])?;
            output.table(self.table(&shown))?;
        }
        let rest = &self.rows[shown.len()..];
        let tally = |test: fn(&Change) -> bool, words: &str| {
            let count = rest.iter().filter(|row| test(&row.1)).count() as u64;
            (count > 0).then(|| format!("{} {words}", counted(count, noun)))
        };
        let tallies = [
            tally(is_real, "with smaller changes"),
            tally(|it| it.verdict() == Verdict::Noise, "within the noise"),
            tally(|it| it.verdict() == Verdict::Same, "unchanged"),
            tally(|it| it.verdict() == Verdict::Unknown, "unknown"),
        ];
        let tallies: Vec<_> = tallies.into_iter().flatten().collect();
        let omission = (!tallies.is_empty()).then(|| format!("Not shown: {}.", tallies.join(", ")));
        let findings =
            shown.iter().filter_map(|row| self.finding(row.0, &row.1)).take(MOST_FINDINGS);
        omission
            .into_iter()
            .chain(findings)
            .chain(self.costs())
            .try_for_each(|note| output.note(&note))
    }

    /// The line, or the module for code that has none.
    fn label(&self, pair: Pair<'_>) -> String {
        let (side, entry) = latest(pair);
        match self.place(side, entry) {
            Some((path, line)) => format!("{}:{line}", self.paths.short(path)),
            None => file_name(&entry.module).into(),
        }
    }

    /// The line, or the function for code that has none.
    fn name(&self, pair: Pair<'_>) -> String {
        let entry = latest(pair).1;
        let function = entry.function.clone().filter(|_| entry.place.is_none());
        function.unwrap_or_else(|| self.label(pair))
    }

    /// Work cannot see a prefetch, so the largest real changes of cost are told beside it.
    fn costs(&self) -> Vec<String> {
        let least = LEAST_COST_SHARE * larger(&self.diff.total(Measure::Cost));
        let rows = self.rows.iter().filter(|_| self.measure == Measure::Work);
        let mut rows: Vec<_> = rows.map(|row| (row.0, row.0.change(Measure::Cost))).collect();
        rows.retain(|(_, change)| is_real(change) && size(change) > least);
        rows.sort_by(|a, b| size(&b.1).total_cmp(&size(&a.1)));
        let amounts = Amounts { name: Measure::Cost.name(), unit: None };
        let sentence = |(pair, change): &(Pair<'_>, Change)| {
            let [before, after] = [change.before, change.after].map(|it| amounts.known(it));
            format!("{}: its memory cost went from {before} to {after}.", self.name(*pair))
        };
        rows.iter().take(MOST_FINDINGS).map(sentence).collect()
    }

    /// A finding that came or went with a change.
    fn finding(&self, pair: Pair<'_>, change: &Change) -> Option<String> {
        let [old, new] = pair.measures().map(|row| row?.detail.finding.as_ref().map(finding_title));
        let name = self.name(pair);
        match change.verdict() {
            _ if old == new => None,
            Verdict::Worse => Some(format!("{name} has a new finding: {}.", new?)),
            Verdict::Better => Some(format!("{name} no longer has the finding: {}.", old?)),
            _ => None,
        }
    }

    fn table(&self, shown: &[&(Pair<'_>, Change)]) -> Table {
        let mut headings = headings();
        headings.extend(match self.by_line {
            true => [
                Heading::new("line", Fit::TrimStart),
                Heading::new("function", Fit::TrimEnd).optional(3),
            ],
            false => [
                Heading::new("function", Fit::TrimEnd),
                Heading::new("module", Fit::TrimEnd).optional(3),
            ],
        });
        headings.push(Heading::new("source", Fit::Whole).optional(2));
        let amounts = Amounts { name: self.measure.name(), unit: None };
        let cells = |(pair, change): &&(Pair<'_>, Change)| {
            let function = latest(*pair).1.function.as_deref().unwrap_or(UNKNOWN);
            let mut names = vec![self.label(*pair), function.into()];
            if !self.by_line {
                names.reverse();
            }
            let [old, new] = pair.0.map(|entry| Some(entry?.place?.1));
            names.push(
                match (self.diff.edit(*pair), old.filter(|_| new.is_some() && old != new)) {
                    ("moved", Some(line)) => format!("was line {line}"),
                    (edit, Some(line)) => format!("{edit}, was line {line}"),
                    ("kept", None) => String::new(),
                    (edit, None) => edit.into(),
                },
            );
            [amounts.cells(change), names].concat()
        };
        Table { headings, rows: shown.iter().map(cells).collect() }.without_columns_of("")
    }
}
