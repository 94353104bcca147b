//! The report by line or by function.

use super::request::Request;
use crate::error::Result;
use crate::measures::{COST_FIRST, MAJOR_FAULTS, MINOR_FAULTS, SHARE};
use crate::ranking::{MOST_FINDINGS, code_rank, is_notable, is_slowed_by_faults};
use crate::sheet::Kind::{Count, Nanoseconds, Path, Real, Text};
use crate::sheet::{Cell, Limit, Note, Sheet, Table, both, data, people};
use crate::text::trim_end;
use crate::wording::{UNKNOWN, data_lines, fault_lines, file_and_line, file_name, paragraphs};
use crate::wording::{finding_text, finding_title, percent, provenance};
use indexmap::IndexMap;
use itertools::Itertools;
use memlens_rows::{FunctionMeasures, LineMeasures, Measures, Module, Totals};
use memlens_store::IndexedFile;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;

const MOST_HINTS: usize = 3;
/// Code is named in a hint if it has this share of the cost, the accesses or the time.
const HINT_PERCENT: u64 = 5;
/// A library's line is negligible below one such part of the accesses, the cost and the time.
const NEGLIGIBLE_PARTS: u64 = 500;

/// A line, or a function, which has no `file` and no `line`.
struct Row {
    file: Option<Rc<IndexedFile>>,
    line: Option<u32>,
    function: Option<String>,
    module: Option<Rc<Module>>,
    measures: Measures,
}

pub fn lines(request: &Request<'_>, rows: Vec<LineMeasures>) -> Result<Sheet<'static>> {
    sheet(request, rows, true)
}

pub fn functions(request: &Request<'_>, rows: Vec<FunctionMeasures>) -> Result<Sheet<'static>> {
    let without_line = |FunctionMeasures { function, module, measures }| LineMeasures {
        file: None,
        line: None,
        function,
        module,
        measures,
    };
    sheet(request, rows.into_iter().map(without_line).collect(), false)
}

fn sheet(request: &Request<'_>, rows: Vec<LineMeasures>, by_line: bool) -> Result<Sheet<'static>> {
    let Request { catalog, run, limit, .. } = *request;
    let files: HashMap<_, _> =
        catalog.files(run.id)?.into_iter().map(|it| (it.id, Rc::new(it))).collect();
    let modules: HashMap<_, _> =
        catalog.modules(run.id)?.into_iter().map(|it| (it.id, Rc::new(it))).collect();
    let row = |LineMeasures { file, line, function, module, measures }| {
        let file = line.and(file).and_then(|file| files.get(&file).cloned());
        let line = line.filter(|_| file.is_some());
        Row { file, line, function, module: modules.get(&module).cloned(), measures }
    };
    let mut rows: Vec<_> = rows.into_iter().map(row).collect();
    rows.sort_by_cached_key(|row| code_rank(&row.measures));
    let (all, whole) = (rows.len(), Totals::of(rows.iter().map(|row| &row.measures)));
    let provenance = provenance(rows.iter().map(|row| &row.measures));
    let hint = missing_lines(&rows, &whole);
    let busiest = busiest(&rows.split_off(all.min(limit.rows())), &whole);
    rows.retain(|row| limit != Limit::Screenful || !row.is_negligible(&whole));
    let remarks = explanations(&rows, &whole);

    let mut table = table(rows, whole, by_line, run.totals.faults() > 0);
    table.left_out = all - table.row_count;
    table.notes.extend(busiest.map(Note::remark).into_iter().chain(hint.map(Note::caveat)));
    Ok(request.ranking(table, &whole).with_provenance(provenance).remarks(remarks))
}

fn table(rows: Vec<Row>, whole: Totals, by_line: bool, has_faults: bool) -> Table<'static> {
    let details = || rows.iter().map(|row| &row.measures.detail);
    let is_observed = details().any(|detail| detail.observer.is_some());
    let latency = people("latency", Real(|cycles| format!("{cycles} cy"))).optional(6);
    let latency = latency.shown_if(details().any(|detail| detail.latency_cycles.is_some()));
    let event = details().find_map(|detail| Some(trim_end(&detail.event.as_ref()?.0, 24)));
    let event = people("", Count).titled(&event.unwrap_or_default()).optional(8);
    let function = both("function", "function", Text);
    let fault_time = both("fault_time_ns", "in faults", Nanoseconds).optional(9);
    let [minor, major, fault_time] = [MINOR_FAULTS, MAJOR_FAULTS, fault_time]
        .map(|column| column.only_if(has_faults).shown_if(whole.faults() > 0));
    Table::of(rows)
        .with(data("file").only_if(by_line), |row| row.file.as_ref().map(|it| it.path.clone()))
        .with(both("line", "line", Path).only_if(by_line), |row| {
            Cell::worded(row.line, row.place())
        })
        .with(if by_line { function.optional(9) } else { function }, |row| row.function.clone())
        .with(both("module", "module", Text).optional(5).shown_if(!by_line), |row| {
            Cell::worded(row.module.as_ref().map(|module| &*module.path), row.place())
        })
        .with_measures(|row| &row.measures)
        .with(SHARE, move |row| Cell::share(row.measures.cost_ns, whole.cost_ns))
        .with(latency, |row| row.measures.detail.latency_cycles)
        .with(event, |row| row.measures.detail.event.as_ref().map(|event| event.1))
        .with(minor, |row| row.totals().minor_faults)
        .with(major, |row| row.totals().major_faults)
        .with(fault_time, |row| row.totals().fault_time_ns)
        .order(COST_FIRST, &["in faults", "major", "minor", "line", "function", "module"])
        .hide_empty_columns(is_observed || whole.accesses() == 0)
        .finish()
}

impl Row {
    fn totals(&self) -> Totals {
        Totals::of([&self.measures])
    }

    /// Such as the dynamic loader's lines, which would fill the table of a small program.
    fn is_negligible(&self, whole: &Totals) -> bool {
        let [part, whole] = [&self.totals(), whole]
            .map(|it| [it.accesses(), it.cost_ns.unwrap_or(0), it.time_ns.unwrap_or(0)]);
        self.file.as_ref().is_some_and(|file| !file.is_project)
            && self.measures.detail.faults.is_none()
            && std::iter::zip(part, whole).all(|(part, whole)| part < whole / NEGLIGIBLE_PARTS)
    }

    /// The line, or the module for code that has none.
    fn place(&self) -> String {
        let module = self.module.as_ref().map_or(UNKNOWN, |module| file_name(&module.path));
        file_and_line(self.file.as_ref().map(|file| &*file.path), self.line)
            .unwrap_or(module.into())
    }

    /// The line, or the function for code that has none.
    fn name(&self) -> String {
        let function = self.function.as_ref().filter(|_| self.line.is_none());
        function.map_or_else(|| self.place(), |function| trim_end(function, 60))
    }
}

fn is_large(part: u64, whole: u64) -> bool {
    part > whole / 100 * HINT_PERCENT
}

/// Names the hot code among the rows that cost too little to be shown.
fn busiest(rest: &[Row], whole: &Totals) -> Option<String> {
    let whole = whole.time_ns?;
    let timed = rest.iter().filter_map(|row| Some((row.measures.time_ns?, row)));
    let mut hot: Vec<_> = timed.filter(|&(time, _)| is_large(time, whole)).collect();
    hot.sort_by_key(|&(time, _)| Reverse(time));
    let name = |&(time, row): &(u64, &Row)| format!("{} ({})", row.name(), percent(time, whole));
    let names = hot.iter().take(MOST_HINTS).map(name).join(", ");
    (!names.is_empty()).then(|| format!("Much CPU time, but less memory cost: {names}."))
}

/// Paragraphs on the faults, the findings and the data of the notable rows.
fn explanations(shown: &[Row], whole: &Totals) -> Vec<String> {
    let notable = || shown.iter().filter(|row| is_notable(&row.measures, whole));
    let faults =
        notable().filter(|row| is_slowed_by_faults(&row.measures, whole)).filter_map(|row| {
            let lines = fault_lines(row.measures.detail.faults.as_ref()?);
            Some(format!("{}: {}.", row.name(), lines.join("; ")))
        });
    let findings = paragraphs(notable().filter_map(|row| {
        let finding = row.measures.detail.finding.as_ref()?;
        Some((row.name(), format!("{}. {}", finding_title(finding), finding_text(finding))))
    }));
    let data = notable().filter_map(|row| {
        let lines = data_lines(&row.measures.detail, whole.cost_ns.unwrap_or(0));
        (!lines.is_empty()).then(|| format!("{}: {}.", row.name(), lines.join(". ")))
    });
    let findings = findings.into_iter().take(MOST_FINDINGS);
    faults.take(MOST_HINTS).chain(findings).chain(data.take(MOST_FINDINGS)).collect()
}

/// How to get lines for the modules that matter and have none.
fn missing_lines(rows: &[Row], whole: &Totals) -> Option<String> {
    let lacks_lines = |module: &&Module| !module.has_lines && !module.path.starts_with('[');
    let mut parts = IndexMap::new();
    for row in rows {
        let Some(module) = row.module.as_deref().filter(lacks_lines) else { continue };
        parts.entry(module.id).or_insert((module, Totals::default())).1 += row.totals();
    }
    let large = parts.values().filter(|(_, part)| {
        is_large(part.cost_ns.unwrap_or(0), whole.cost_ns.unwrap_or(0))
            || is_large(part.accesses(), whole.accesses())
    });
    let names = large.take(MOST_HINTS).map(|part| file_name(&part.0.path)).join(", ");
    (!names.is_empty()).then(|| {
        format!(
            "No source lines in {names}. To get them, build with debug info (-g; for Cargo, \
             debug = true) and do not strip, or install the debug symbols (the -dbg, -dbgsym \
             or -debuginfo package). Then record again."
        )
    })
}
