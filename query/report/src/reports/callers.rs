//! The report by caller: each function's own cost, by the lines that call it.

use super::request::Request;
use crate::error::Result;
use crate::measures::{COST_FIRST, LOADS, PATTERN, SAMPLES, STORES, TIME};
use crate::ranking::rank;
use crate::sheet::Kind::{Path, Text, Word};
use crate::sheet::{Cell, Limit, Note, Sheet, Table, both, data};
use crate::slice::{Slice, shares};
use crate::wording::{UNKNOWN, file_and_line, finding_title};
use indexmap::IndexMap;
use memlens_model::attribution::contexts_inside;
use memlens_model::callers::CallerMeasures;
use memlens_rows::{Amount, Context, ContextMeasures, Finding, ModuleId, Pattern, Totals};
use memlens_store::{Filter, RunFile};
use std::collections::HashMap;

const PROVENANCE: &str = "A row is a function with the library code that it runs, for one line that \
    calls it. Each instruction's loads, stores and modelled cost (the time saved if every access \
    hit L1) are shared out by its sampled stacks.";
/// A screenful leaves out rows below one such part of the cost, the time and the accesses.
const NEGLIGIBLE_PARTS: u64 = 1000;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Call {
    function: Option<String>,
    module: Option<ModuleId>,
    caller: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Default)]
struct Row {
    call: Call,
    totals: Totals,
    pattern: Option<Pattern>,
    stride: Option<i64>,
    finding: Option<Finding>,
}

pub fn sheet(
    request: &Request<'_>,
    file: &RunFile,
    slice: &Slice,
    filter: &Filter,
) -> Result<Sheet<'static>> {
    let Request { catalog, run, limit, .. } = *request;
    let mut rows = match slice.callers() {
        Some(rows) => {
            let paths = HashMap::<_, _>::from_iter(
                catalog.files(run.id)?.into_iter().map(|it| (it.id, it.path)),
            );
            let row = |CallerMeasures { function, module, caller, measures }| {
                let file = caller.as_ref().and_then(|it| paths.get(&it.file?).cloned());
                let (caller, line) = caller.map(|it| (it.function, it.line)).unwrap_or_default();
                let (call, totals) = (
                    Call { function, module: Some(module), caller, file, line },
                    Totals::of([&measures]),
                );
                Row {
                    call,
                    totals,
                    pattern: measures.pattern,
                    stride: measures.stride,
                    finding: measures.detail.finding,
                }
            };
            rows.into_iter().map(row).collect()
        }
        None => {
            let mut contexts = file.contexts()?;
            if !filter.is_all() {
                contexts_inside(&mut contexts, &shares(file, filter)?);
            }
            of_contexts(&contexts)
        }
    };
    let (all, whole) = (rows.len(), rows.iter().map(|row| row.totals).sum());
    keep_costliest(&mut rows, limit, &whole);
    let modules =
        HashMap::<_, _>::from_iter(catalog.modules(run.id)?.into_iter().map(|it| (it.id, it.path)));
    let mut table = table(rows, whole, modules);
    table.left_out = all - table.row_count;
    let mut sheet = request.ranking(table, &whole).with_provenance(PROVENANCE);
    if all == 0 && filter.is_all() {
        sheet.notes = vec![Note::caveat("The run holds no call stacks.")];
    }
    Ok(sheet)
}

/// For a run whose stacks are of functions, and not of call sites.
fn of_contexts(contexts: &[(Context, ContextMeasures)]) -> Vec<Row> {
    let by_id = HashMap::<_, _>::from_iter(contexts.iter().map(|it| (it.0.id, &it.0)));
    let call = |context: &Context| {
        let caller = context.parent.and_then(|parent| by_id.get(&parent)?.function.clone());
        let Context { function, module, file, line, .. } = context.clone();
        Call { function, module, caller, file, line }
    };
    let (mut sums, mut whole) = (IndexMap::<Call, Amount>::new(), Totals::default());
    for (context, ContextMeasures { totals, .. }) in contexts {
        let real = |figure: Option<u64>| figure.unwrap_or(0) as f64;
        let (loads, stores) = (totals.loads as f64, totals.stores as f64);
        let amount = Amount {
            loads,
            stores,
            time_ns: real(totals.time_ns),
            cost_ns: real(totals.cost_ns),
            ..Amount::default()
        };
        *sums.entry(call(context)).or_default() += amount;
        match context.parent.and_then(|parent| by_id.get(&parent)) {
            Some(parent) => {
                *sums.entry(call(parent)).or_default() += amount.zip_with(amount, |it, _| -it)
            }
            None => whole += *totals,
        }
    }
    let row =
        |(call, sum): (Call, Amount)| Row { call, totals: sum.rounded(&whole), ..Row::default() };
    let weighs = |row: &Row| {
        row.totals.accesses() > 0 || row.totals.time_ns.max(row.totals.cost_ns) > Some(0)
    };
    sums.into_iter().map(row).filter(weighs).collect()
}

/// The rows of a function stay together, the costliest function first.
fn keep_costliest(rows: &mut Vec<Row>, limit: Limit, whole: &Totals) {
    let mut functions = HashMap::<_, Totals>::new();
    rows.iter()
        .for_each(|row| *functions.entry(row.call.function.clone()).or_default() += row.totals);
    let figures = |it: &Totals| [it.accesses(), it.cost_ns.unwrap_or(0), it.time_ns.unwrap_or(0)];
    let matters = |row: &Row| {
        std::iter::zip(figures(&row.totals), figures(whole))
            .any(|(part, whole)| part > whole / NEGLIGIBLE_PARTS)
    };
    rows.retain(|row| limit != Limit::Screenful || matters(row));
    rows.sort_by_key(|row| rank(row.totals));
    rows.truncate(limit.rows());
    rows.sort_by_cached_key(|row| (rank(functions[&row.call.function]), row.call.function.clone()));
}

fn table(rows: Vec<Row>, whole: Totals, modules: HashMap<ModuleId, String>) -> Table<'static> {
    let counted = move |count: u64| (whole.accesses() > 0).then_some(count);
    Table::of(rows)
        .with(both("function", "function", Text), |row| {
            Cell::function(row.call.function.as_deref())
        })
        .with(data("module"), move |row| modules.get(&row.call.module?).cloned())
        .with(both("caller", "caller", Text).optional(7), |row| {
            Cell::function(row.call.caller.as_deref())
        })
        .with(data("file"), |row| row.call.file.clone())
        .with(both("line", "called at", Path), |Row { call, .. }| {
            Cell::worded(
                call.line,
                file_and_line(call.file.as_deref(), call.line).unwrap_or(UNKNOWN.into()),
            )
        })
        .with(LOADS.optional(3), move |row| counted(row.totals.loads))
        .with(STORES.optional(1), move |row| counted(row.totals.stores))
        .with(PATTERN.optional(4), |row| row.pattern.map(Pattern::as_str))
        .with(data("stride"), |row| row.stride)
        .with(TIME.optional(2), |row| row.totals.time_ns)
        .with_cost(whole.cost_ns, |row| row.totals.cost_ns)
        .with(SAMPLES, |row| row.totals.samples)
        .with(both("finding", "finding", Word).optional(6), |row| {
            let title = row.finding.as_ref().map(finding_title);
            Cell::worded(title, title.unwrap_or_default())
        })
        .order(COST_FIRST, &["function", "called at", "caller"])
        .hide_empty_columns(true)
        .finish()
}
