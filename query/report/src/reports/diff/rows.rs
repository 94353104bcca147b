//! The lines or functions that changed.

use super::amounts::{amount, with_change};
use crate::diff::{Change, Diff, Entry, Measure, Pair, Total, Verdict};
use crate::sheet::Kind::{Nanoseconds, Path, Text, Word};
use crate::sheet::{Audience, Cell, Limit, Sheet, Table, both, data, people};
use crate::wording::{counted, file_and_line, file_name, finding_title};
use memlens_rows::Measures;
use memlens_rows::names::short_name;

/// People are not shown real changes that are less than this share of the whole run.
const LEAST_SHARE: f64 = 0.001;
const LEAST_COST_SHARE: f64 = 0.1;
const MOST_FINDINGS: usize = 3;

type Row<'a> = (Pair<'a>, Total);

#[derive(Clone, Copy)]
pub struct Changes<'a> {
    pub diff: &'a Diff<'a>,
    pub by_line: bool,
    pub measure: Measure,
    /// Whether a line counts with the library code that it calls.
    pub is_charged: bool,
}

fn is_real(change: &Change) -> bool {
    matches!(change.verdict(), Verdict::Worse | Verdict::Better)
}

fn size(change: &Change) -> f64 {
    change.difference().unwrap_or(0.0).abs()
}

/// The later entry, or the earlier one if it is gone; and which of the two it is.
fn latest(pair: Pair<'_>) -> (usize, &Entry) {
    let mut sides = pair.0.into_iter().enumerate().filter_map(|(side, entry)| Some((side, entry?)));
    sides.next_back().expect("a pair has an entry")
}

impl<'a> Changes<'a> {
    /// Data has every row. People have the real changes that matter, unless they ask for all.
    pub fn add_to(self, mut sheet: Sheet<'a>, limit: Limit) -> Sheet<'a> {
        let pairs = if self.by_line { self.diff.lines.clone() } else { self.diff.functions() };
        let rows = self.ranked(pairs.iter().copied(), self.measure);
        let least = LEAST_SHARE * self.whole(self.measure);
        let matters = |(_, it): &&Row<'_>| {
            limit == Limit::All || is_real(&it.change) && size(&it.change) >= least
        };
        // Shares of library code are sampled, and their noise can hide a change in its exact counts.
        let is_own = |row: &&Row<'_>| !self.is_passed_on(row.0);
        let shows_libraries =
            limit == Limit::All || !rows.iter().filter(is_own).any(|row| matters(&row));
        let listed =
            Vec::from_iter(rows.iter().filter(|row| shows_libraries || is_own(row)).cloned());
        let (shown, rest) =
            listed.split_at(limit.first(&listed).iter().take_while(matters).count());
        let (noun, name) = (if self.by_line { "line" } else { "function" }, self.measure.name());
        if shown.is_empty() {
            sheet = sheet.remarks([format!(
                "No {noun}'s {name} changed by more than its noise and 0.1 % of the whole."
            )]);
        } else {
            let table = self.table(shown.to_vec()).captioned(format!("Each {noun}'s {name}:"));
            sheet.tables.push(table.only_for(Audience::People));
        }
        let findings = shown.iter().filter_map(|row| self.finding(row)).take(MOST_FINDINGS);
        sheet = sheet.remarks(omission(rest, noun)).remarks(findings).remarks(self.costs(&rows));
        sheet.tables.push(self.table(rows).limited(limit.rows()).only_for(Audience::Data));
        sheet
    }

    /// Whether it is a library's line, and lines of the project have taken on some of it.
    fn is_passed_on(self, pair: Pair<'a>) -> bool {
        let is_it =
            |row: &&Measures| row.detail.library_cost_ns.is_none() && row.detail.charged.is_some();
        self.is_charged && pair.measures().iter().flatten().any(is_it)
    }

    /// The real changes first, each kind by size and with the libraries' lines last.
    fn ranked(self, pairs: impl Iterator<Item = Pair<'a>>, measure: Measure) -> Vec<Row<'a>> {
        let change = |pair: Pair<'a>| {
            // A slight share of library code would only blur a line's exact counts.
            let calls_much = |row: &&Measures| {
                row.detail.library_cost_ns.is_some() && row.charged().detail.estimated_counts
            };
            let is_charged = self.is_charged && pair.measures().iter().flatten().any(calls_much);
            let rows = pair
                .measures()
                .map(|row| row.map(|row| if is_charged { row.charged() } else { row }));
            (pair, Total::of(measure, Change::of_rows(measure, rows)))
        };
        let mut rows = Vec::from_iter(pairs.map(change));
        rows.sort_by(|a, b| {
            let class = |(pair, it): &Row<'a>| (!is_real(&it.change), self.is_passed_on(*pair));
            class(a).cmp(&class(b)).then(size(&b.1.change).total_cmp(&size(&a.1.change)))
        });
        rows
    }

    /// The larger of the two runs' totals.
    fn whole(self, measure: Measure) -> f64 {
        let total = self.diff.total(measure);
        total.before.into_iter().chain(total.after).fold(0.0, f64::max)
    }

    fn place(self, pair: Pair<'a>, side: usize) -> (Option<&'a str>, Option<u32>) {
        let (source, line) = pair.0[side].and_then(|entry| entry.place).unzip();
        (source.map(|source| &*self.diff.profiles[side].sources[source].path), line)
    }

    /// The line, or the module for code that has none.
    fn label(self, pair: Pair<'a>) -> String {
        let (side, entry) = latest(pair);
        let (path, line) = self.place(pair, side);
        file_and_line(path, line).unwrap_or_else(|| file_name(&entry.module).into())
    }

    /// The line, or the function for code that has none.
    fn name(self, pair: Pair<'a>) -> String {
        let entry = latest(pair).1;
        let function = entry.function.as_deref().filter(|_| entry.place.is_none()).map(short_name);
        function.unwrap_or_else(|| self.label(pair))
    }

    /// Work cannot see a prefetch, so the largest real changes of cost are told beside it.
    fn costs(self, rows: &[Row<'a>]) -> Vec<String> {
        let (Measure::Work, Some(cost)) = (self.measure, Measure::named("cost_ns")) else {
            return Vec::new();
        };
        let least = LEAST_COST_SHARE * self.whole(cost);
        let mut rows = self.ranked(rows.iter().map(|row| row.0), cost);
        rows.retain(|(pair, it)| {
            is_real(&it.change) && size(&it.change) > least && !self.is_passed_on(*pair)
        });
        let sentence = |(pair, cost): &Row<'a>| {
            let [before, after] =
                [cost.change.before, cost.change.after].map(|it| amount(cost, it));
            format!("{}: its memory cost went from {before} to {after}.", self.name(*pair))
        };
        rows.iter().take(MOST_FINDINGS).map(sentence).collect()
    }

    /// A finding that came or went with a change.
    fn finding(self, (pair, figure): &Row<'a>) -> Option<String> {
        let [old, new] = pair.measures().map(|row| row?.detail.finding.as_ref().map(finding_title));
        let name = self.name(*pair);
        match figure.change.verdict() {
            _ if old == new => None,
            Verdict::Worse => Some(format!("{name} has a new finding: {}.", new?)),
            Verdict::Better => Some(format!("{name} no longer has the finding: {}.", old?)),
            _ => None,
        }
    }

    /// What became of the source.
    fn edit(self, pair: Pair<'a>) -> Cell {
        let ([old, new], edit) =
            ([0, 1].map(|side| self.place(pair, side).1), self.diff.edit(pair));
        let words = match (edit, old.filter(|_| new.is_some() && old != new)) {
            ("moved", Some(line)) => format!("was line {line}"),
            (_, Some(line)) => format!("{edit}, was line {line}"),
            ("kept", None) => String::new(),
            (_, None) => edit.into(),
        };
        Cell::worded(edit, words)
    }

    fn table(self, rows: Vec<Row<'a>>) -> Table<'a> {
        let (by_line, function) = (self.by_line, both("function", "function", Text));
        let table = Table::of(rows)
            .with(data("file").only_if(by_line), move |row| self.place(row.0, 1).0)
            .with(both("line", "line", Path).only_if(by_line), move |row| {
                Cell::worded(self.place(row.0, 1).1, self.label(row.0))
            })
            .with(data("file_before").only_if(by_line), move |row| self.place(row.0, 0).0)
            .with(data("line_before").only_if(by_line), move |row| self.place(row.0, 0).1)
            .with(if by_line { function.optional(3) } else { function }, |row| {
                Cell::function(latest(row.0).1.function.as_deref())
            })
            .with(both("module", "module", Text).optional(3).shown_if(!by_line), move |row| {
                Cell::worded(&*latest(row.0).1.module, self.label(row.0))
            })
            .with(both("edit", "source", Word).optional(2), move |row| self.edit(row.0));
        let mut table = with_change(table, |row| &row.1);
        for measure in Measure::all() {
            for (side, when) in ["before", "after"].into_iter().enumerate() {
                let column = data("").named(&format!("{}_{when}", measure.name()));
                table = table.with(column, move |row| measure.of(row.0.measures()[side]?));
            }
        }
        for (side, when) in ["before", "after"].into_iter().enumerate() {
            let detail = move |row: &Row<'a>| row.0.measures()[side].map(|it| &it.detail);
            let column = |name: &str| data("").named(&format!("{name}_{when}")).only_if(by_line);
            table = table
                .with(column("library_cost_ns"), move |row| detail(row)?.library_cost_ns)
                .with(column("total_cost_ns"), move |row| detail(row)?.total_cost_ns);
        }
        let totals = |row: &Row<'a>| {
            let sides = row.0.measures();
            let text = |it: Option<&Measures>| {
                Cell::from(it.and_then(|it| it.detail.total_cost_ns)).text(Nanoseconds)
            };
            let differs = sides.iter().flatten().any(|it| it.distinct_total_ns().is_some());
            if differs { sides.map(text).join(" → ") } else { String::new() }
        };
        table
            .with(people("total cost", Word).optional(1), totals)
            .order(&["A", "B", "change", "noise", "verdict"], &[])
            .hide_empty_columns(true)
            .finish()
    }
}

fn omission(rest: &[Row<'_>], noun: &str) -> Option<String> {
    let kinds: [(&[Verdict], &str); 4] = [
        (&[Verdict::Worse, Verdict::Better], "with smaller changes"),
        (&[Verdict::Noise], "within the noise"),
        (&[Verdict::Same], "unchanged"),
        (&[Verdict::Unknown], "unknown"),
    ];
    let parts = Vec::from_iter(kinds.into_iter().filter_map(|(verdicts, words)| {
        let count = rest.iter().filter(|row| verdicts.contains(&row.1.change.verdict())).count();
        (count > 0).then(|| format!("{} {words}", counted(count as u64, noun)))
    }));
    (!parts.is_empty()).then(|| format!("Not shown: {}.", parts.join(", ")))
}
