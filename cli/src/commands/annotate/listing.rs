//! Source text with figures in its margin, and an explanation under each costly line.

use crate::render::Output;
use memlens_report::measures::{COST, LOADS, PATTERN, STORES, text_of};
use memlens_report::ranking::is_notable;
use memlens_report::sheet::{Cell, Kind};
use memlens_report::{text, wording};
use memlens_rows::{Counts, LineMeasures, Measures, Totals};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

const TITLES: [&str; 7] = ["cost", "share", "total", "loads", "stores", "accesses", "pattern"];
const WIDTHS: [usize; 7] = [7, 5, 7, 7, 7, 8, 8];
/// This column is left out if no line has a total that differs from its cost.
const TOTAL: usize = 2;
/// A narrower terminal gets a smaller margin, and keeps its room for the code.
const ROOMY: usize = 110;
const ROOMY_COLUMNS: &[usize] = &[0, 1, TOTAL, 3, 4, 6];
const NARROW_COLUMNS: &[usize] = &[0, TOTAL, 5, 6];

pub struct Listing<'a> {
    pub source: &'a [&'a str],
    pub lines: &'a [LineMeasures],
    pub whole: &'a Totals,
    pub context: Option<u32>,
}

impl Listing<'_> {
    pub fn write(&self, output: &mut Output) -> io::Result<()> {
        let measures: BTreeMap<usize, &Measures> =
            self.lines.iter().filter_map(|row| Some((row.line? as usize, &row.measures))).collect();
        let shown = self.shown_lines(&measures);
        let digits = shown.last().map_or(1, |last| last.to_string().len());
        let is_narrow = output.width.is_some_and(|width| width < ROOMY);
        let columns = if is_narrow { NARROW_COLUMNS } else { ROOMY_COLUMNS };
        let has_totals = measures.values().any(|row| row.distinct_total_ns().is_some());
        let columns =
            Vec::from_iter(columns.iter().copied().filter(|&at| at != TOTAL || has_totals));
        let margin = |cells: [String; 7], number: &str| {
            let cells: Vec<_> =
                columns.iter().map(|&at| format!("{:>1$}", cells[at], WIDTHS[at])).collect();
            format!("{}  {number:>digits$} │", cells.join(" "))
        };
        let blank = margin(Default::default(), "");
        let room =
            output.width.map(|width| width.saturating_sub(blank.chars().count() + 1).max(20));

        writeln!(output, "{}", output.styled("1", &margin(TITLES.map(Into::into), "")))?;
        let mut previous = 0;
        for number in shown {
            if number > previous + 1 {
                writeln!(output, "{}", margin(Default::default(), "⋮"))?;
            }
            previous = number;
            let source = number.checked_sub(1).and_then(|at| self.source.get(at)).unwrap_or(&"");
            let source = text::printable(&text::expand_tabs(source)).into_owned();
            let source = text::trim_end(&source, room.unwrap_or(usize::MAX));
            let row = measures.get(&number).copied();
            let cells = row.map(|row| self.cells(row)).unwrap_or_default();
            let line = format!("{} {source}", margin(cells, &number.to_string()));
            let notes = if let Some(row) = row.filter(|row| is_notable(row, self.whole)) {
                writeln!(output, "{}", output.styled("1;31", line.trim_end()))?;
                self.explanation(row, room)
            } else {
                writeln!(output, "{}", line.trim_end())?;
                row.map(|row| self.allocation(row, room)).unwrap_or_default()
            };
            notes
                .iter()
                .try_for_each(|it| writeln!(output, "{blank} {}", output.styled("36", it)))?;
        }
        Ok(())
    }

    /// Lines with figures are shown even if the text does not reach them.
    fn shown_lines(&self, measures: &BTreeMap<usize, &Measures>) -> BTreeSet<usize> {
        let is_near = |&number: &usize| {
            self.context.map(|context| context as usize).is_none_or(|context| {
                measures.range(number.saturating_sub(context)..=number + context).next().is_some()
            })
        };
        (1..=self.source.len()).filter(is_near).chain(measures.keys().copied()).collect()
    }

    fn cells(&self, row: &Measures) -> [String; 7] {
        let total = row.distinct_total_ns().map(wording::duration).unwrap_or_default();
        let row = row.charged();
        let [cost, loads, stores, pattern] =
            [COST, LOADS, STORES, PATTERN].map(|it| text_of(&it, row));
        let share = Cell::share(row.cost_ns, self.whole.cost_ns).text(Kind::Share);
        let accesses = Cell::from(row.counts.map(Counts::accesses)).text(Kind::Count);
        [cost, share, total, loads, stores, accesses, pattern]
    }

    fn explanation(&self, row: &Measures, room: Option<usize>) -> Vec<String> {
        let words = wording::explain(row, self.whole.cost_ns.unwrap_or(0));
        under_line([&words.headline].into_iter().chain(words.details()).chain(&words.finding), room)
    }

    /// What becomes of a line's allocations, if they cost a hundredth of the whole.
    fn allocation(&self, row: &Measures, room: Option<usize>) -> Vec<String> {
        let whole = self.whole.cost_ns.unwrap_or(0);
        let costly = row.detail.allocation.as_ref().filter(|it| {
            it.cost_ns.unwrap_or(0).saturating_add(it.fault_ns) > self.whole.waited_ns() / 100
        });
        let lines = costly.map(|it| wording::allocation_lines(it, whole)).unwrap_or_default();
        under_line(lines.iter(), room)
    }
}

fn under_line<'a>(parts: impl Iterator<Item = &'a String>, room: Option<usize>) -> Vec<String> {
    let width = room.unwrap_or(usize::MAX).min(90) - 4;
    let lines = parts.flat_map(|part| text::wrap(&text::printable(part), Some(width)));
    let indent = |(at, line)| format!("  {} {line}", if at == 0 { '▲' } else { ' ' });
    lines.enumerate().map(indent).collect()
}
