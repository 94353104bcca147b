//! The report by object.

use super::{Frame, Sheet};
use crate::describe::{Paths, UNKNOWN, or_unknown, share_of_cost};
use crate::render::{Fit, Heading, Table, number, string};
use anyhow::Result;
use memlens_model::attribution::objects_inside;
use memlens_report::wording::{bytes, count, duration, percent};
use memlens_rows::Totals;
use memlens_rows::{HeapUsage, Object, ObjectKind, ObjectMeasures};
use memlens_store::{Filter, RunFile};
use std::cmp::Reverse;

type Row = (Object, ObjectMeasures);

const COLUMNS: [&str; 15] = [
    "kind",
    "name",
    "file",
    "line",
    "bytes",
    "loads",
    "stores",
    "cost_ns",
    "footprint_bytes",
    "samples",
    "blocks",
    "largest_bytes",
    "type",
    "function",
    "caller",
];

const PROVENANCE: &str = "Bytes and blocks are counted. Each instruction's loads, stores and \
    modelled cost (the time saved if every access hit L1) are shared out by its sampled addresses.";

const HEAP_PROFILE: &str = "Bytes and blocks are counted by the tool that wrote the file. `at peak` \
    was live when the heap was largest, and `at end` when the program ended. Loads and cost are unknown.";

const IMPORTED: &str = "The objects are the mappings that the file names. Loads, stores and cost \
    are estimated from its samples.";

/// What only a heap profiler knows: each column's name, its title and its figure.
const USAGE: [(&str, &str, UsageFigure); 4] = [
    ("peak_bytes", "at peak", |usage| usage.peak_bytes),
    ("end_bytes", "at end", |usage| usage.end_bytes),
    ("read_bytes", "read", |usage| usage.read_bytes),
    ("written_bytes", "written", |usage| usage.written_bytes),
];

type UsageFigure = fn(&HeapUsage) -> Option<u64>;

pub fn write(frame: Frame<'_>, file: &RunFile, filter: &Filter) -> Result<()> {
    let mut rows = file.objects()?;
    let has_none = rows.is_empty();
    narrow(&mut rows, file, filter)?;
    let omission = match has_none {
        true => Some(
            "The run holds no objects. They come from `memlens record` with the tracer, and from DHAT's files.".into(),
        ),
        false => frame.omission(rows.len()),
    };
    frame.output.write(|output| {
        let Sheet { provenance, table, notes, .. } = sheet_of(&frame, &rows);
        if output.format.is_data() {
            let usage = &USAGE[..if is_heap_profile(&rows) { USAGE.len() } else { 0 }];
            let names = Vec::from_iter(COLUMNS.into_iter().chain(usage.iter().map(|it| it.0)));
            let all = |row: &Row| {
                let usage = usage.iter().map(|(_, _, figure)| number(figure(&row.0.usage)));
                values(row).into_iter().chain(usage).collect()
            };
            output.data(&names, rows.iter().take(frame.limit).map(all))?;
        } else {
            output.heading(&frame.heading(&rows.iter().map(totals).sum(), provenance))?;
            output.table(table)?;
        }
        omission.iter().chain(&notes).chain(&frame.notes).try_for_each(|note| output.note(note))
    })
}

pub fn sheet(frame: &Frame<'_>, file: &RunFile, filter: &Filter) -> Result<Sheet> {
    let mut rows = file.objects()?;
    narrow(&mut rows, file, filter)?;
    Ok(sheet_of(frame, &rows))
}

/// Keeps what lies inside the filter, costliest first.
fn narrow(rows: &mut Vec<Row>, file: &RunFile, filter: &Filter) -> Result<()> {
    if !filter.is_all() {
        objects_inside(rows, &file.burst_shares(filter)?);
    }
    rows.sort_by_key(|row| {
        Reverse((row.1.cost_ns.unwrap_or(0), totals(row).accesses(), row.0.bytes))
    });
    Ok(())
}

fn is_heap_profile(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.0.usage != HeapUsage::default())
}

fn sheet_of(frame: &Frame<'_>, rows: &[Row]) -> Sheet {
    let whole: Totals = rows.iter().map(totals).sum();
    let table = table(&rows[..rows.len().min(frame.limit)], &whole);
    let (provenance, table) = match frame.run.info.source == "trace" {
        true => (PROVENANCE, table),
        false if is_heap_profile(rows) => (HEAP_PROFILE, table.without_columns_of(UNKNOWN)),
        false => (IMPORTED, table),
    };
    let notes = Vec::from_iter(unknown(rows, &whole, frame));
    Sheet { provenance: provenance.into(), table, rows: rows.len(), notes }
}

fn totals((_, measures): &Row) -> Totals {
    let (loads, stores) = (measures.loads.unwrap_or(0), measures.stores.unwrap_or(0));
    Totals {
        loads,
        stores,
        cost_ns: measures.cost_ns,
        samples: measures.samples,
        ..Totals::default()
    }
}

fn unknown(rows: &[Row], whole: &Totals, frame: &Frame<'_>) -> Option<String> {
    let unknown = rows.iter().filter(|row| row.0.kind == ObjectKind::Unknown && row.1.samples > 0);
    let accesses = unknown.map(totals).sum::<Totals>().accesses();
    let advice = match frame.run.info.mode.as_deref() {
        Some("light") => {
            "--light and --pid do not see allocations. Record the command without them."
        }
        _ => {
            "It was allocated before the recording began, or by an allocator that memlens does not know: name that with `record --allocator`."
        }
    };
    (accesses > whole.accesses() / 10).then(|| {
        format!(
            "{} of the accesses go to memory of unknown origin. {advice}",
            percent(accesses, whole.accesses())
        )
    })
}

fn values((object, measures): &Row) -> Vec<memlens_store::sql::Value> {
    vec![
        string(Some(object.kind.as_str())),
        string(Some(&object.name)),
        string(object.file.as_ref()),
        number(object.line),
        number(object.bytes),
        number(measures.loads),
        number(measures.stores),
        number(measures.cost_ns),
        number(measures.footprint_bytes),
        number(Some(measures.samples)),
        number(object.blocks),
        number(object.largest_bytes),
        string(object.type_name.as_ref()),
        string(object.function.as_ref()),
        string(object.caller.as_ref()),
    ]
}

fn table(rows: &[Row], whole: &Totals) -> Table {
    let usage = &USAGE[..if is_heap_profile(rows) { USAGE.len() } else { 0 }];
    let mut headings = vec![
        Heading::new("cost", Fit::Number),
        Heading::new("share", Fit::Number).optional(7),
        Heading::new("loads", Fit::Number).optional(6),
        Heading::new("stores", Fit::Number).optional(4),
        Heading::new("bytes", Fit::Number).optional(9),
        Heading::new("blocks", Fit::Number).optional(3),
        Heading::new("footprint", Fit::Number).optional(1),
        Heading::new("kind", Fit::Whole).optional(8),
        Heading::new("name", Fit::TrimEnd),
        Heading::new("line", Fit::TrimStart),
        Heading::new("called from", Fit::TrimEnd).optional(2),
    ];
    // After `blocks`.
    const USAGE_AT: std::ops::Range<usize> = 6..6;
    headings.splice(USAGE_AT, usage.iter().map(|it| Heading::new(it.1, Fit::Number).optional(5)));
    let paths = Paths::new();
    let cells = |(object, measures): &Row| {
        let place = object.file.as_deref().zip(object.line);
        let mut cells = vec![
            or_unknown(measures.cost_ns, duration),
            share_of_cost(measures.cost_ns, whole),
            or_unknown(measures.loads, count),
            or_unknown(measures.stores, count),
            or_unknown(object.bytes, bytes),
            or_unknown(object.blocks, count),
            or_unknown(measures.footprint_bytes, bytes),
            object.kind.as_str().into(),
            paths.short(&object.name).into(),
            or_unknown(place, |(file, line)| format!("{}:{line}", paths.short(file))),
            object.caller.as_deref().unwrap_or(UNKNOWN).into(),
        ];
        cells.splice(USAGE_AT, usage.iter().map(|it| or_unknown(it.2(&object.usage), bytes)));
        cells
    };
    Table { headings, rows: rows.iter().map(cells).collect() }
}
