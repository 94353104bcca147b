//! The plain report of a run that has no accesses: its zones, results and readings.

use super::request::Request;
use super::zones::Zones;
use crate::error::Result;
use crate::sheet::Kind::{Count, Real, Text};
use crate::sheet::{Audience, Cell, Sheet, Table, both};
use crate::wording::{counted, run_title};
use memlens_rows::Metric;
use memlens_store::{RunFile, ZoneFilter};

/// `None` if the run has none of these.
pub(super) fn sheet<'a>(
    request: &Request<'a>,
    file: &RunFile,
    filter: ZoneFilter,
) -> Result<Option<Sheet<'a>>> {
    let source = &*request.run.info.source;
    let operators = ["tt-metal", "litert"].contains(&source);
    let mut zones = Zones::read(file, ZoneFilter { operators, ..filter.clone() })?;
    if operators && zones.is_empty() {
        zones = Zones::read(file, filter)?;
    }
    let (mut results, counters, marks) = (results(file)?, counters(file)?, file.mark_count()?);
    if zones.is_empty() && results.row_count + counters.row_count == 0 && marks == 0 {
        return Ok(None);
    }
    let mut sheet = Sheet { heading: vec![run_title(request.run)], ..Sheet::default() };
    if !zones.is_empty() {
        sheet = zones.sheet(request);
    }
    // A file holds one kind of row: the zones, or else the readings, or else the results.
    if counters.row_count > 0 {
        results.audience = Audience::People;
    }
    sheet.tables.extend([results, counters].map(|table| table.limited(request.limit.rows())));
    let marks = (marks > 0)
        .then(|| format!("`memlens sql 'from marks'` lists the run's {}.", counted(marks, "mark")));
    let objects = "`memlens report --by object` lists what each place allocated.";
    Ok(Some(sheet.remarks(marks).remarks((source == "dhat").then_some(objects))))
}

pub fn results(file: &RunFile) -> Result<Table<'static>> {
    Ok(Table::of(file.table::<Metric>()?)
        .with(both("name", "result", Text), |it| it.name.clone())
        .with(both("value", "value", Real(figure)), |it| it.value)
        .with(both("unit", "unit", Text), |it| unit(&it.unit))
        .order(&[], &["result"])
        .hide_empty_columns(true)
        .finish())
}

pub fn counters(file: &RunFile) -> Result<Table<'static>> {
    let mut table = Table::of(file.counter_summaries()?)
        .with(both("name", "counter", Text), |it| it.name.clone())
        .with(both("unit", "unit", Text), |it| unit(&it.unit))
        .with(both("readings", "readings", Count).optional(1), |it| it.readings);
    for (at, name) in ["first", "last", "min", "mean", "max"].into_iter().enumerate() {
        table = table.with(both(name, name, Real(figure)), move |it| it.values[at]);
    }
    Ok(table.order(&[], &["unit", "readings", "counter"]).finish())
}

fn unit(unit: &Option<String>) -> Cell {
    Cell::worded(unit.clone(), unit.clone().unwrap_or_default())
}

/// Four digits, or all those before the point.
fn figure(value: f64) -> String {
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{value:.*}", if value.fract() == 0.0 { 0 } else { decimals })
}
