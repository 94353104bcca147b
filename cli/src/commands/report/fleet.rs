//! The report over a folder of Parquet: the rows of many runs, summed.

use super::{Args, By, limit};
use crate::commands::sql::write_stream;
use crate::describe::{self, UNKNOWN, counted, file_name, or_unknown};
use crate::render::{Fit, Heading, OutputArgs, Table};
use crate::sessions;
use anyhow::{Result, ensure};
use memlens_report::wording::{bytes, count, duration, percent};
use memlens_rows::Totals;
use memlens_rows::{Stat, StatCount};
use memlens_store::fleet::{FUNCTION_HOTSPOTS, FleetRun, Folder, HOTSPOTS};
use memlens_store::sql::{Column, Session, Value};
use std::collections::BTreeSet;

const PROVENANCE: &str = "Figures are sums over the runs, but a footprint is that of the largest. \
    Each is counted, measured or modelled as in its run, and cost is for that run's machine.";

const TOTALS: &str =
    "SELECT sum(loads), sum(stores), sum(time_ns), sum(cost_ns), count(*) FROM project_lines";
const STATS: &str = "SELECT name, sum(value) FROM stats GROUP BY name ORDER BY name";
const FINDINGS: &str = "
    SELECT concat(coalesce(parse_filename(file) || ':' || line, function, '?'), ': ', title, ', in ',
        count(DISTINCT run), ' of the runs. In the costliest: ', arg_max(advice, cost_ns))
    FROM findings GROUP BY file, line, function, title
    HAVING sum(cost_ns) > (SELECT sum(cost_ns) / 100 FROM project_lines)
    ORDER BY sum(cost_ns) DESC, file, line LIMIT 4";

/// Ranked, with the column names of the views.
fn query(by: By) -> String {
    let summed = |view: &str, keys: &str, figures: &str, order: &str| {
        format!(
            "SELECT {keys}, {figures}, count(DISTINCT run) AS runs FROM {view} GROUP BY {keys}
             ORDER BY {order} DESC NULLS LAST, {keys}"
        )
    };
    let sums = |columns: &str| {
        columns
            .split(' ')
            .map(|name| format!("sum({name}) AS {name}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let largest = "max(footprint_bytes) AS footprint_bytes";
    let tasks = sums("time_ns loads stores");
    match by {
        By::Line => HOTSPOTS.into(),
        By::Function => FUNCTION_HOTSPOTS.into(),
        By::Object => {
            let figures =
                format!("{}, {largest}, max(bytes) AS bytes", sums("cost_ns loads stores"));
            summed("objects", "kind, name, file, line", &figures, "cost_ns")
        }
        By::Context => {
            let figures =
                format!("{}, {largest}", sums("cost_ns self_cost_ns time_ns loads stores"));
            summed("contexts", "path", &figures, "cost_ns")
        }
        By::Thread => summed("threads", "process, name", &tasks, "time_ns DESC NULLS LAST, loads"),
        By::Process => summed("threads", "process", &tasks, "time_ns DESC NULLS LAST, loads"),
        By::Phase => {
            let figures = sums("duration_ns minor_faults major_faults read_bytes energy_j");
            summed("phases", "name", &figures, "duration_ns")
        }
        By::Zone => {
            let zones = "(FROM zones WHERE kind <> 'summary')";
            summed(zones, "kind, name", &sums("self_ns duration_ns calls"), "self_ns")
        }
        By::Op => {
            let order = "device_kernel_ns DESC NULLS LAST, self_ns";
            summed("ops", "name", &sums("device_kernel_ns self_ns host_ns calls"), order)
        }
    }
}

pub fn write(args: &Args, to: &OutputArgs, folder: &Folder) -> Result<()> {
    ensure!(
        args.filter.describe().is_none() && args.machine.is_none() && !args.calls,
        "over Parquet, a report takes no filter but --run, and neither --machine nor --calls. \
         Use `memlens sql`, or report in the run's own store"
    );
    let (session, runs) = sessions::over_folder(folder, args.run.as_slice(), None)?;
    let sums = session.stream(TOTALS)?.next().unwrap_or_default();
    let [loads, stores, time_ns, cost_ns, lines] =
        [0, 1, 2, 3, 4].map(|column| sums.get(column).and_then(Value::number::<u64>));
    let (loads, stores) = (loads.unwrap_or(0), stores.unwrap_or(0));
    let totals = Totals { loads, stores, time_ns, cost_ns, ..Totals::default() };
    let by = if args.by == By::Line && lines == Some(0) { By::Zone } else { args.by };

    let mut notes = Vec::new();
    if by == By::Line && !to.format.is_data() {
        notes.extend(session.stream(FINDINGS)?.flatten().map(|note| note.to_string()));
    }
    notes.extend(warnings(&session)?);
    let most = limit(args.limit, to.format);
    if to.format.is_data() {
        let limit = if most == usize::MAX { String::new() } else { format!(" LIMIT {most}") };
        let mut rows = session.stream(&(query(by) + &limit))?;
        return to.write(|output| {
            write_stream(output, &mut rows)?;
            notes.iter().try_for_each(|note| output.note(note))
        });
    }
    let mut stream = session.stream(&query(by))?;
    let shown: Vec<_> = stream.by_ref().take(most).collect();
    let more = stream.by_ref().count() as u64;
    stream.finish()?;
    if more > 0 {
        notes.insert(0, format!("{} more; --limit 0 prints all.", count(more)));
    }
    let mut heading = vec![title(folder, &runs)];
    heading.extend((lines != Some(0)).then(|| describe::totals(&totals)));
    heading.push(PROVENANCE.into());
    to.write(|output| {
        output.heading(&heading)?;
        match shown.is_empty() {
            true => output.prose("The runs have no such rows. Try another --by.")?,
            false => output.table(table(&stream.columns, &shown, &totals))?,
        }
        notes.iter().try_for_each(|note| output.note(note))
    })
}

fn title(folder: &Folder, runs: &[FleetRun]) -> String {
    let hosts: BTreeSet<_> = runs.iter().map(|run| &run.host).collect();
    let (runs, hosts) = (counted(runs.len() as u64, "run"), counted(hosts.len() as u64, "host"));
    format!("{runs} from {hosts}, in {}", folder.path().display())
}

fn warnings(session: &Session) -> Result<Vec<String>> {
    let stat = |row: Vec<Value>| {
        Some(StatCount { name: Stat::named(row[0].text()?), value: row[1].number()? })
    };
    Ok(describe::warnings(&session.stream(STATS)?.filter_map(stat).collect::<Vec<_>>()))
}

/// The figures that a table shows if its query has them: column, heading, and how long it stays on
/// a narrow terminal.
const FIGURES: [(&str, &str, u8); 17] = [
    ("cost_ns", "cost", 9),
    ("self_cost_ns", "self", 6),
    ("device_kernel_ns", "kernel", 9),
    ("self_ns", "self", 9),
    ("duration_ns", "total", 8),
    ("host_ns", "host", 5),
    ("time_ns", "time", 4),
    ("calls", "calls", 6),
    ("loads", "loads", 7),
    ("stores", "stores", 2),
    ("footprint_bytes", "footprint", 3),
    ("bytes", "size", 2),
    ("minor_faults", "minor", 2),
    ("major_faults", "major", 4),
    ("read_bytes", "read", 3),
    ("energy_j", "energy", 1),
    ("runs", "runs", 8),
];

fn table(columns: &[Column], rows: &[Vec<Value>], totals: &Totals) -> Table {
    let find = |name: &str| columns.iter().position(|column| column.name == name);
    let mut table = Table { headings: Vec::new(), rows: vec![Vec::new(); rows.len()] };
    let mut add = |heading: Heading, cell: &dyn Fn(&[Value]) -> String| {
        table.headings.push(heading);
        table.rows.iter_mut().zip(rows).for_each(|(cells, row)| cells.push(cell(row)));
    };
    for (name, title, rank) in FIGURES {
        let Some(at) = find(name) else { continue };
        add(Heading::new(title, Fit::Number).optional(rank), &|row| match name {
            "energy_j" => or_unknown(row[at].number::<f64>(), |joules| format!("{joules:.2} J")),
            _ if name.ends_with("_ns") => or_unknown(row[at].number(), duration),
            _ if name.ends_with("bytes") => or_unknown(row[at].number(), bytes),
            _ => or_unknown(row[at].number(), count),
        });
        if name == "cost_ns" {
            add(Heading::new("share", Fit::Number).optional(6), &|row| {
                or_unknown(row[at].number().zip(totals.cost_ns), |(part, all)| percent(part, all))
            });
        }
    }
    let text = |row: &[Value], name: &str| Some(row[find(name)?].text()?.to_owned());
    let module = |row: &[Value]| text(row, "module").map(|path| file_name(&path).to_owned());
    for name in ["pattern", "kind", "process", "name", "path", "line", "function", "module"] {
        let Some(at) = find(name) else { continue };
        let fit = if ["path", "line"].contains(&name) { Fit::TrimStart } else { Fit::TrimEnd };
        let cell = |row: &[Value]| match name {
            "line" => {
                text(row, "file").map(|file| format!("{file}:{}", row[at])).or_else(|| module(row))
            }
            "module" => module(row).filter(|_| find("line").is_none()),
            _ => text(row, name),
        };
        add(Heading::new(name, fit), &|row| cell(row).unwrap_or_else(|| UNKNOWN.into()));
    }
    table.without_columns_of(UNKNOWN)
}
