//! The report over a folder of Parquet: the rows of many runs, summed.

use super::request::By;
use crate::error::{Error, Result};
use crate::measures::{COST, ENERGY, KERNEL_TIME, MAJOR_FAULTS, MEASURES};
use crate::measures::{COST_FIRST, MINOR_FAULTS, READ, SELF_COST, SHARE};
use crate::ranking::{MOST_FINDINGS, NOTABLE_PERCENT_WITH_FINDING};
use crate::sheet::Kind::{Bytes, Count, Nanoseconds, Path, Text};
use crate::sheet::{Cell, Column, Limit, Sheet, Table, both};
use crate::wording::{counted, file_name, short_path, totals_text, warnings};
use memlens_store::fleet::{FleetRun, Folder};
use memlens_store::queries::fleet::{self, Ranking, SharedFinding};
use memlens_store::sql::{self, Session, Stream, Value};
use std::collections::BTreeSet;

const PROVENANCE: &str = "Figures are sums over the runs, but a footprint is that of the largest. \
    Each is counted, measured or modelled as in its run, and cost is for that run's machine.";

/// What people see of a query's columns, beside those of [`MEASURES`].
const COLUMNS: [Column; 20] = [
    COST.optional(9),
    SELF_COST,
    KERNEL_TIME,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    READ,
    ENERGY,
    both("self_ns", "self", Nanoseconds).optional(9),
    both("duration_ns", "total", Nanoseconds).optional(8),
    both("host_ns", "host", Nanoseconds).optional(5),
    both("calls", "calls", Count).optional(6),
    both("bytes", "size", Bytes).optional(2),
    both("runs", "runs", Count).optional(8),
    both("kind", "kind", Text),
    both("process", "process", Text),
    both("name", "name", Text),
    both("path", "path", Path),
    both("line", "line", Path),
    both("function", "function", Text),
    both("module", "module", Text),
];
const LAST_TITLES: &[&str] =
    &["runs", "pattern", "kind", "process", "name", "path", "line", "function", "module"];

fn ranking(by: By, has_lines: bool) -> Result<Ranking> {
    let rankings = [
        (By::Line, if has_lines { Ranking::Lines } else { Ranking::Zones }),
        (By::Function, Ranking::Functions),
        (By::Object, Ranking::Objects),
        (By::Context, Ranking::Contexts),
        (By::Thread, Ranking::Threads),
        (By::Process, Ranking::Processes),
        (By::Phase, Ranking::Phases),
        (By::Zone, Ranking::Zones),
        (By::Op, Ranking::Operators),
    ];
    Ok(rankings.into_iter().find(|it| it.0 == by).ok_or(Error::NotOverFleets)?.1)
}

/// The rows for CSV and JSON, and the warnings. Unlike a sheet's, they need not fit in memory.
pub fn streamed(session: &Session, by: By) -> Result<(Stream<'_>, Vec<String>)> {
    let (totals, warnings) = (fleet::totals(session)?, warnings(&fleet::stats(session)?));
    Ok((fleet::ranking(session, ranking(by, totals.is_some())?)?, warnings))
}

/// For people.
pub fn sheet<'a>(
    session: &'a Session,
    folder: &Folder,
    runs: &[FleetRun],
    by: By,
    limit: Limit,
) -> Result<Sheet<'a>> {
    let (totals, warnings) = (fleet::totals(session)?, warnings(&fleet::stats(session)?));
    let ranking = ranking(by, totals.is_some())?;
    let mut stream = fleet::ranking(session, ranking)?;
    let rows = stream.by_ref().take(limit.rows()).collect();
    let mut table = table(&stream.columns, rows, totals.and_then(|totals| totals.cost_ns));
    table.left_out = stream.by_ref().count();
    stream.finish()?;

    let hosts = BTreeSet::from_iter(runs.iter().map(|run| &run.host));
    let (runs, hosts) = (counted(runs.len() as u64, "run"), counted(hosts.len() as u64, "host"));
    let mut heading = vec![format!("{runs} from {hosts}, in {}", folder.path().display())];
    heading.extend(totals.as_ref().map(totals_text));
    let none = (table.row_count == 0).then_some("The runs have no such rows. Try another --by.");
    let mut sheet = Sheet::new(heading, table).with_provenance(PROVENANCE);
    if ranking == Ranking::Lines {
        let cost = totals.and_then(|totals| totals.cost_ns).unwrap_or(0);
        sheet.costly_remarks = Some(Box::new(move || findings(session, cost)));
    }
    Ok(sheet.remarks(none).caveats(warnings))
}

fn findings(session: &Session, cost: u64) -> Result<Vec<String>> {
    let sentence = |SharedFinding { file, line, function, title, advice, runs }| {
        let line = file.zip(line).map(|(file, line)| format!("{}:{line}", file_name(&file)));
        let place = line.or(function).unwrap_or("?".into());
        format!("{place}: {title}, in {runs} of the runs. In the costliest: {advice}")
    };
    let least = cost / 100 * NOTABLE_PERCENT_WITH_FINDING;
    Ok(fleet::findings(session, least, MOST_FINDINGS)?.into_iter().map(sentence).collect())
}

fn table(columns: &[sql::Column], rows: Vec<Vec<Value>>, cost: Option<u64>) -> Table<'static> {
    let find = |name| columns.iter().position(|column| column.name == name);
    let [file, line, module, own_cost] = ["file", "line", "module", "cost_ns"].map(find);
    // The line, or the module for code that has none.
    let place = move |row: &Vec<Value>| {
        let line = || Some(format!("{}:{}", short_path(row[file?].text()?), row[line?]));
        line().or_else(|| Some(file_name(row[module?].text()?).into()))
    };
    let known = || COLUMNS.into_iter().chain(MEASURES.iter().map(|entry| entry.column().clone()));
    let mut table = Table::of(rows);
    for (at, sql::Column { name, .. }) in columns.iter().enumerate() {
        let Some(column) = known().find(|known| known.name == *name) else { continue };
        table = if Some(at) == line.or(module) {
            table.with(column, place)
        } else if name == "function" {
            table.with(column, move |row| Cell::function(row[at].text()))
        } else {
            table.with(column.shown_if(Some(at) != module), move |row| row[at].clone())
        };
    }
    table
        .with(SHARE, move |row| Cell::share(own_cost.and_then(|at| row[at].number()), cost))
        .order(COST_FIRST, LAST_TITLES)
        .hide_empty_columns(true)
        .finish()
}
