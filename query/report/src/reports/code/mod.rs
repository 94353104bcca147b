//! The report by line or by function. People see what a line is charged, with the library code
//! that it calls. Data has each row's own figures, as the views do.

mod remarks;
mod row;

use super::request::Request;
use crate::error::Result;
use crate::measures::{COST_FIRST, MAJOR_FAULTS, MINOR_FAULTS, OTHER_TIME, SHARE};
use crate::ranking::code_rank;
use crate::sheet::Kind::{Count, Nanoseconds, Path, Real, Text};
use crate::sheet::{Audience, Cell, Limit, Note, Sheet, Table, both, data, people};
use crate::text::trim_end;
use crate::wording::{file_name, provenance};
use itertools::Itertools;
use memlens_rows::names::{short_name, variant};
use memlens_rows::{FunctionMeasures, LineMeasures, Measures, Totals};
use row::Row;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// So many functions are searched for those that share a short name.
const MOST_COMPARED: usize = 2000;

#[derive(Clone, Copy)]
struct Layout {
    whole: Totals,
    by_line: bool,
    has_faults: bool,
}

pub fn lines(request: &Request<'_>, rows: Vec<LineMeasures>) -> Result<Sheet<'static>> {
    sheet(request, rows, true)
}

pub fn functions(request: &Request<'_>, rows: Vec<FunctionMeasures>) -> Result<Sheet<'static>> {
    let without_line = |FunctionMeasures { file, function, module, measures }| LineMeasures {
        file,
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
        let file =
            file.filter(|_| line.is_some() || !by_line).and_then(|file| files.get(&file).cloned());
        let line = line.filter(|_| file.is_some());
        Row {
            file,
            line,
            function,
            module: modules.get(&module).cloned(),
            measures: Rc::new(measures),
        }
    };
    let mut rows: Vec<_> = rows.into_iter().map(row).collect();
    rows.sort_by_cached_key(|row| code_rank(&row.measures));
    let whole = Totals::of(rows.iter().map(|row| &*row.measures));
    let layout = Layout { whole, by_line, has_faults: run.totals.faults() > 0 };
    let provenance = provenance(rows.iter().map(|row| &*row.measures));
    let hint = remarks::missing_lines(&rows, &whole).map(Note::caveat);

    let mut shown = for_people(&rows, limit);
    let all = shown.len();
    let busiest = remarks::busiest(&shown.split_off(all.min(limit.rows())), &whole);
    shown.retain(|row| limit != Limit::Screenful || !row.is_negligible(&whole, by_line));
    let has_callers = !by_line && rows.iter().any(Row::is_project) && run.info.source == "trace";
    let mut remarks = if has_callers {
        remarks::of_own_functions(&shown, &whole)
    } else {
        remarks::explanations(&shown, &whole)
    };
    remarks.extend(remarks::spin_waits(&rows, &whole));
    let mut table = layout.table(shown, |row| row.measures.charged()).only_for(Audience::People);
    table.left_out = all - table.row_count;
    table.notes.extend(busiest.map(Note::remark).into_iter().chain(hint.clone()));
    let mut sheet = request.ranking(table, &whole).with_provenance(provenance).remarks(remarks);

    let mut table = layout.table(rows, |row| &row.measures).limited(limit.rows());
    table.notes.extend(hint);
    sheet.tables.push(table.only_for(Audience::Data));
    Ok(sheet)
}

/// Without the libraries' rows that others have taken on. The loader is one row, unless all are wanted.
fn for_people(rows: &[Row], limit: Limit) -> Vec<Row> {
    let kept = rows.iter().filter(|row| !row.is_passed_on()).cloned();
    let (loader, mut rows): (Vec<_>, Vec<_>) =
        kept.partition(|row| limit != Limit::All && row.is_loader());
    if let Some(row) = Row::of_loader(&loader) {
        let rank = code_rank(&row.measures);
        rows.insert(rows.partition_point(|other| code_rank(&other.measures) <= rank), row);
    }
    rows
}

impl Layout {
    fn table(self, rows: Vec<Row>, measures: fn(&Row) -> &Measures) -> Table<'static> {
        let Self { whole, by_line, has_faults } = self;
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
        let names = |row: &Row| {
            (row.function.as_deref().map(short_name), row.module.as_ref().map(|it| it.id))
        };
        let namesakes = HashSet::<_>::from_iter(
            rows.iter().filter(|_| !by_line).take(MOST_COMPARED).map(names).duplicates(),
        );
        let has_namesakes = !namesakes.is_empty();
        let which = move |row: &Row| {
            let variant = row
                .function
                .as_deref()
                .map(variant)
                .filter(|it| !it.is_empty())
                .map(|it| trim_end(&it, 40));
            let file = row.file.as_ref().map(|file| file_name(&file.path).to_owned());
            if namesakes.contains(&names(row)) {
                file.into_iter().chain(variant).join(" ")
            } else {
                String::new()
            }
        };
        let path = |row: &Row| row.file.as_ref().map(|file| file.path.clone());
        Table::of(rows)
            .with(data("file").only_if(by_line), path)
            .with(both("line", "line", Path).only_if(by_line), |row| {
                Cell::worded(row.line, row.place())
            })
            .with(if by_line { function.optional(9) } else { function }, |row| {
                Cell::function(row.function.as_deref())
            })
            .with(both("module", "module", Text).optional(5).shown_if(!by_line), |row| {
                Cell::worded(row.module.as_ref().map(|module| &*module.path), row.place())
            })
            .with_measures(measures)
            .with(SHARE, move |row| Cell::share(measures(row).cost_ns, whole.cost_ns))
            .with(latency, |row| row.measures.detail.latency_cycles)
            .with(event, |row| row.measures.detail.event.as_ref().map(|event| event.1))
            .with(minor, |row| row.totals().minor_faults)
            .with(major, |row| row.totals().major_faults)
            .with(fault_time, |row| row.totals().fault_time_ns)
            .with(OTHER_TIME.shown_if(whole.other_ns > whole.waited_ns() / 100), |row| {
                Some(row.totals().other_ns)
                    .filter(|&ns| ns > 0)
                    .map_or(Cell::worded(0u64, ""), Cell::from)
            })
            .with_call_costs(by_line, |row| &row.measures)
            .with(data("file").only_if(!by_line), path)
            .with(people("which", Text).optional(7).shown_if(has_namesakes), which)
            .order(
                COST_FIRST,
                &["in faults", "major", "minor", "line", "function", "which", "module"],
            )
            .hide_empty_columns(is_observed || whole.accesses() == 0)
            .finish()
    }
}
