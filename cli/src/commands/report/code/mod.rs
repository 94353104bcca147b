//! The report by line or by function.

mod table;

use super::{Frame, Sheet, rank};
use crate::describe::{self, MEASURES, Paths, UNKNOWN, file_name, is_notable, measure_values};
use crate::render::{number, string, text};
use anyhow::Result;
use memlens_report::wording::{data_lines, finding_text, finding_title, percent};
use memlens_rows::Totals;
use memlens_rows::{FunctionMeasures, LineMeasures, Measures, Module, ModuleId};
use memlens_store::Catalog;
use std::cmp::Reverse;
use std::collections::HashMap;

const MOST_FINDINGS: usize = 4;
/// Those of a run with `--io`.
const FAULT_COLUMNS: [&str; 3] = ["minor_faults", "major_faults", "fault_time_ns"];
const MOST_HINTS: usize = 3;

/// A module without lines gets a hint if it has this share of the cost or of the accesses.
const HINT_PERCENT: u64 = 5;
/// A library's line is a trifle below one such part of the accesses, the cost and the time.
const TRIFLE_PARTS: u64 = 500;

/// A line, or a function, which has no `line`.
#[derive(Clone)]
struct Row<'a> {
    line: Option<(&'a str, u32)>,
    is_library_line: bool,
    function: Option<String>,
    module: ModuleId,
    measures: Measures,
}

struct Report<'a> {
    rows: Vec<Row<'a>>,
    by_line: bool,
    modules: HashMap<ModuleId, Module>,
    totals: Totals,
    paths: Paths,
}

pub fn lines(frame: Frame<'_>, catalog: &Catalog, lines: Vec<LineMeasures>) -> Result<()> {
    with_lines(&frame, catalog, lines, |report| write(&frame, report))?
}

pub fn functions(frame: Frame<'_>, catalog: &Catalog, rows: Vec<FunctionMeasures>) -> Result<()> {
    write(&frame, &Report::of_functions(&frame, catalog, rows)?)
}

pub fn lines_sheet(frame: &Frame<'_>, catalog: &Catalog, rows: Vec<LineMeasures>) -> Result<Sheet> {
    with_lines(frame, catalog, rows, |report| report.sheet(frame.limit))
}

pub fn functions_sheet(
    frame: &Frame<'_>,
    catalog: &Catalog,
    rows: Vec<FunctionMeasures>,
) -> Result<Sheet> {
    Ok(Report::of_functions(frame, catalog, rows)?.sheet(frame.limit))
}

/// The rows borrow their paths, so the report cannot leave this function.
fn with_lines<T>(
    frame: &Frame<'_>,
    catalog: &Catalog,
    lines: Vec<LineMeasures>,
    then: impl FnOnce(&Report<'_>) -> T,
) -> Result<T> {
    let files: HashMap<_, _> =
        catalog.files(frame.run.id)?.into_iter().map(|file| (file.id, file)).collect();
    let row = |LineMeasures { file, line, function, module, measures }| {
        let file = file.and_then(|file| files.get(&file));
        let is_library_line = file.is_some_and(|file| !file.is_project);
        Row {
            line: file.map(|file| &*file.path).zip(line),
            is_library_line,
            function,
            module,
            measures,
        }
    };
    Ok(then(&Report::new(frame, catalog, lines.into_iter().map(row).collect(), true)?))
}

/// The order of the rows.
pub fn order(measures: &Measures) -> impl Ord + use<> {
    (rank_without_cost(measures), rank(Totals::of([measures])))
}

fn write(frame: &Frame<'_>, report: &Report<'_>) -> Result<()> {
    let first = &report.rows[..report.rows.len().min(frame.limit)];
    let is_wanted = |row: &&Row<'_>| !(frame.hides_trifles && report.is_trifle(row));
    let shown = &Vec::from_iter(first.iter().filter(is_wanted).cloned())[..];
    frame.output.write(|output| {
        let mut notes = Vec::from_iter(frame.omission_after(shown.len(), report.rows.len()));
        if output.format.is_data() {
            let skipped = if report.by_line { 0 } else { 2 };
            let faults = &FAULT_COLUMNS[..if frame.run.totals.faults() > 0 { 3 } else { 0 }];
            let names =
                [&["file", "line", "function", "module"][skipped..], &MEASURES, faults].concat();
            let rows = shown.iter().map(|row| {
                let place = [
                    string(row.line.map(|(file, _)| file)),
                    number(row.line.map(|(_, line)| line)),
                    string(row.function.as_ref()),
                    string(report.module_path(row)),
                ];
                let Totals { minor_faults, major_faults, fault_time_ns, .. } =
                    Totals::of([&row.measures]);
                let counts =
                    [minor_faults, major_faults, fault_time_ns].map(|count| number(Some(count)));
                let values = place.into_iter().skip(skipped).chain(measure_values(&row.measures));
                values.chain(counts.into_iter().take(faults.len())).collect()
            });
            output.data(&names, rows)?;
        } else {
            let provenance = describe::provenance(report.rows.iter().map(|row| &row.measures));
            output.heading(&frame.heading(&report.totals, provenance))?;
            output.table(report.table(shown))?;
            notes.extend(report.busiest(first.len()));
            notes.extend(report.faults(shown));
            notes.extend(report.findings(shown));
            notes.extend(report.data(shown));
        }
        notes.extend(report.hint());
        notes.iter().chain(&frame.notes).try_for_each(|note| output.note(note))
    })
}

/// Where another tool gave no cost, the nearest thing that it did give ranks the rows.
fn rank_without_cost(measures: &Measures) -> Reverse<Option<[u64; 5]>> {
    let Measures { cost_ns, llc_misses, l1_misses, time_ns, detail, .. } = measures;
    let event = detail.event.as_ref().filter(|_| detail.unknown_counts).map(|event| event.1);
    // A line from memory takes about as long as ten from the outer caches.
    let misses =
        llc_misses.map(|llc| llc.saturating_mul(10).saturating_add(l1_misses.unwrap_or(0)));
    let figures = [*cost_ns, misses, *l1_misses, *time_ns, event];
    Reverse(detail.observer.map(|_| figures.map(Option::unwrap_or_default)))
}

impl<'a> Report<'a> {
    fn new(
        frame: &Frame<'_>,
        catalog: &Catalog,
        mut rows: Vec<Row<'a>>,
        by_line: bool,
    ) -> Result<Self> {
        rows.sort_by_cached_key(|row| order(&row.measures));
        Ok(Self {
            totals: Totals::of(rows.iter().map(|row| &row.measures)),
            modules: catalog.modules(frame.run.id)?.into_iter().map(|row| (row.id, row)).collect(),
            paths: Paths::new(),
            rows,
            by_line,
        })
    }

    fn of_functions(
        frame: &Frame<'_>,
        catalog: &Catalog,
        rows: Vec<FunctionMeasures>,
    ) -> Result<Self> {
        let row = |FunctionMeasures { function, module, measures }| Row {
            line: None,
            is_library_line: false,
            function,
            module,
            measures,
        };
        Self::new(frame, catalog, rows.into_iter().map(row).collect(), false)
    }

    fn sheet(&self, limit: usize) -> Sheet {
        let shown = &self.rows[..self.rows.len().min(limit)];
        Sheet {
            provenance: describe::provenance(self.rows.iter().map(|row| &row.measures)),
            table: self.table(shown),
            rows: self.rows.len(),
            notes: self.busiest(shown.len()).into_iter().chain(self.hint()).collect(),
        }
    }

    /// Such as the dynamic loader's lines, which would fill the table of a small program.
    fn is_trifle(&self, row: &Row<'_>) -> bool {
        let [part, whole] = [Totals::of([&row.measures]), self.totals]
            .map(|it| [it.accesses(), it.cost_ns.unwrap_or(0), it.time_ns.unwrap_or(0)]);
        row.is_library_line
            && row.measures.detail.faults.is_none()
            && std::iter::zip(part, whole).all(|(part, whole)| part < whole / TRIFLE_PARTS)
    }

    fn module_path(&self, row: &Row<'_>) -> Option<&str> {
        self.modules.get(&row.module).map(|module| module.path.as_str())
    }

    /// The line, or the module for code that has none.
    fn place(&self, row: &Row<'_>) -> String {
        match row.line {
            Some((file, line)) => format!("{}:{line}", self.paths.short(file)),
            None => self.module_path(row).map_or(UNKNOWN, file_name).into(),
        }
    }

    /// Names the hot code that costs too little to be among the first `shown` rows.
    fn busiest(&self, shown: usize) -> Option<String> {
        let whole = self.totals.time_ns?;
        let timed = self.rows[shown..].iter().filter_map(|row| Some((row.measures.time_ns?, row)));
        let mut hot: Vec<_> =
            timed.filter(|&(time, _)| time > whole / 100 * HINT_PERCENT).collect();
        hot.sort_by_key(|&(time, _)| Reverse(time));
        let name = |&(time, row): &(u64, &Row<'_>)| {
            format!("{} ({})", self.name(row), percent(time, whole))
        };
        let names: Vec<_> = hot.iter().take(MOST_HINTS).map(name).collect();
        (!names.is_empty())
            .then(|| format!("Much CPU time, but less memory cost: {}.", names.join(", ")))
    }

    /// The line, or the function for code that has none.
    fn name(&self, row: &Row<'_>) -> String {
        match (row.line, &row.function) {
            (None, Some(function)) => text::trim_end(function, 60),
            _ => self.place(row),
        }
    }

    fn faults(&self, shown: &[Row<'_>]) -> Vec<String> {
        let slowed =
            shown.iter().filter(|row| describe::is_slowed_by_faults(&row.measures, &self.totals));
        let paragraph = |row: &Row<'_>| {
            let lines = memlens_report::wording::fault_lines(row.measures.detail.faults.as_ref()?);
            Some(format!("{}: {}.", self.name(row), lines.join("; ")))
        };
        slowed.filter_map(paragraph).take(MOST_HINTS).collect()
    }

    /// A paragraph for each different finding, which names the rows that have it.
    fn findings(&self, shown: &[Row<'_>]) -> Vec<String> {
        let notable = shown.iter().filter(|row| is_notable(&row.measures, &self.totals));
        let said = notable.filter_map(|row| {
            let finding = row.measures.detail.finding.as_ref()?;
            Some((self.name(row), format!("{}. {}", finding_title(finding), finding_text(finding))))
        });
        describe::paragraphs(said).into_iter().take(MOST_FINDINGS).collect()
    }

    /// What the costliest lines touch.
    fn data(&self, shown: &[Row<'_>]) -> Vec<String> {
        let notable = shown.iter().filter(|row| is_notable(&row.measures, &self.totals));
        let paragraph = |row: &Row<'_>| {
            let lines = data_lines(&row.measures.detail, self.totals.cost_ns.unwrap_or(0));
            (!lines.is_empty()).then(|| format!("{}: {}.", self.name(row), lines.join(". ")))
        };
        notable.filter_map(paragraph).take(MOST_FINDINGS).collect()
    }

    /// How to get lines for the modules that matter and have none.
    fn hint(&self) -> Option<String> {
        let mut parts: Vec<(&Module, Totals)> = Vec::new();
        for row in &self.rows {
            let lacks_lines = |module: &&Module| !module.has_lines && !module.path.starts_with('[');
            let Some(module) = self.modules.get(&row.module).filter(lacks_lines) else { continue };
            let part = Totals::of([&row.measures]);
            match parts.iter_mut().find(|(known, _)| known.id == module.id) {
                Some((_, sum)) => *sum = [*sum, part].into_iter().sum(),
                None => parts.push((module, part)),
            }
        }
        let is_large = |part: u64, whole: u64| part > whole / 100 * HINT_PERCENT;
        let names: Vec<_> = (parts.iter())
            .filter(|(_, part)| {
                is_large(part.cost_ns.unwrap_or(0), self.totals.cost_ns.unwrap_or(0))
                    || is_large(part.accesses(), self.totals.accesses())
            })
            .take(MOST_HINTS)
            .map(|(module, _)| file_name(&module.path))
            .collect();
        (!names.is_empty()).then(|| {
            format!(
                "No source lines in {}. To get them, build with debug info (-g; for Cargo, \
                 debug = true) and do not strip, or install the debug symbols (the -dbg, -dbgsym \
                 or -debuginfo package). Then record again.",
                names.join(", ")
            )
        })
    }
}
