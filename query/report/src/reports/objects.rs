//! The report by object.

use super::request::Request;
use crate::error::Result;
use crate::measures::{FOOTPRINT, LOADS, SAMPLES, STORES};
use crate::sheet::Kind::{Bytes, Count, Path, Text, Word};
use crate::sheet::{Cell, Note, Sheet, Table, both, data, people};
use crate::wording::{file_and_line, percent, short_path};
use memlens_model::attribution::objects_inside;
use memlens_rows::{HeapUsage, Object, ObjectKind, ObjectMeasures, Totals};
use memlens_store::{Filter, RunFile};
use std::cmp::Reverse;

type Row = (Object, ObjectMeasures);

const TRACED: &str = "Bytes and blocks are counted. Each instruction's loads, stores and \
    modelled cost (the time saved if every access hit L1) are shared out by its sampled addresses.";
const HEAP_PROFILE: &str = "Bytes and blocks are counted by the tool that wrote the file. `at peak` \
    was live when the heap was largest, and `at end` when the program ended. Loads and cost are unknown.";
const IMPORTED: &str = "The objects are the mappings that the file names. Loads, stores and cost \
    are estimated from its samples.";
const NO_OBJECTS: &str = "The run holds no objects. They come from `memlens record` with the \
    tracer, and from DHAT's files.";

/// Memory of unknown origin gets a note above one such part of the accesses.
const UNKNOWN_PARTS: u64 = 10;

pub fn sheet(request: &Request<'_>, file: &RunFile, filter: &Filter) -> Result<Sheet<'static>> {
    let mut rows = file.objects()?;
    let has_none = rows.is_empty();
    if !filter.is_all() {
        objects_inside(&mut rows, &crate::slice::shares(file, filter)?);
    }
    rows.sort_by_key(|it| Reverse((it.1.cost_ns.unwrap_or(0), totals(it).accesses(), it.0.bytes)));
    let whole: Totals = rows.iter().map(totals).sum();
    let is_heap_profile = rows.iter().any(|row| row.0.usage != HeapUsage::default());
    let imported = if is_heap_profile { HEAP_PROFILE } else { IMPORTED };
    let provenance = if request.run.info.source == "trace" { TRACED } else { imported };
    let unknown = unknown_origin(&rows, &whole, request);

    let usage = |name, title| both(name, title, Bytes).optional(5).only_if(is_heap_profile);
    let mut table = Table::of(rows)
        .with(both("kind", "kind", Word).optional(8), |row| row.0.kind.as_str())
        .with(both("name", "name", Text), |(it, _)| {
            let is_function = it.function.as_ref() == Some(&it.name);
            if is_function {
                Cell::function(Some(&it.name))
            } else {
                Cell::worded(&*it.name, short_path(&it.name))
            }
        })
        .with(data("file"), |row| row.0.file.clone())
        .with(data("line"), |row| row.0.line)
        .with(people("line", Path), |row| file_and_line(row.0.file.as_deref(), row.0.line))
        .with(both("bytes", "bytes", Bytes).optional(9), |row| row.0.bytes)
        .with(LOADS.optional(6), |row| row.1.loads)
        .with(STORES.optional(4), |row| row.1.stores)
        .with_cost(whole.cost_ns, |row| row.1.cost_ns)
        .with(FOOTPRINT.optional(1), |row| row.1.footprint_bytes)
        .with(SAMPLES, |row| row.1.samples)
        .with(both("blocks", "blocks", Count).optional(3), |row| row.0.blocks)
        .with(data("largest_bytes"), |row| row.0.largest_bytes)
        .with(data("type"), |row| row.0.type_name.clone())
        .with(data("function"), |row| row.0.function.clone())
        .with(both("caller", "called from", Text).optional(2), |row| row.0.caller.clone())
        .with(usage("peak_bytes", "at peak"), |row| row.0.usage.peak_bytes)
        .with(usage("end_bytes", "at end"), |row| row.0.usage.end_bytes)
        .with(usage("read_bytes", "read"), |row| row.0.usage.read_bytes)
        .with(usage("written_bytes", "written"), |row| row.0.usage.written_bytes)
        .order(
            &["cost", "share", "loads", "stores"],
            &["footprint", "kind", "name", "line", "called from"],
        )
        .hide_empty_columns(provenance == HEAP_PROFILE)
        .finish();
    table.notes.extend(unknown.map(Note::caveat));
    let mut sheet = request.ranking(table, &whole).with_provenance(provenance);
    if has_none {
        sheet.notes = vec![Note::caveat(NO_OBJECTS)];
    }
    Ok(sheet)
}

fn totals((_, measures): &Row) -> Totals {
    let (loads, stores) = (measures.loads.unwrap_or(0), measures.stores.unwrap_or(0));
    Totals { loads, stores, cost_ns: measures.cost_ns, ..Totals::default() }
}

fn unknown_origin(rows: &[Row], whole: &Totals, request: &Request<'_>) -> Option<String> {
    let unknown = rows.iter().filter(|row| row.0.kind == ObjectKind::Unknown && row.1.samples > 0);
    let accesses = unknown.map(totals).sum::<Totals>().accesses();
    let advice = if request.run.info.mode.as_deref() == Some("light") {
        "--light and --pid do not see allocations. Record the command without them."
    } else {
        "It was allocated before the recording began, or by an allocator that memlens does not know: name that with `record --allocator`."
    };
    let share = percent(accesses, whole.accesses());
    (accesses > whole.accesses() / UNKNOWN_PARTS)
        .then(|| format!("{share} of the accesses go to memory of unknown origin. {advice}"))
}
