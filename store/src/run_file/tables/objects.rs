//! The tables of objects and calling contexts.

use super::{Columns, Table};
use memlens_rows::*;

pub(super) fn objects(rows: &[Object]) -> Table {
    Columns::of("objects", rows)
        .int("id", |row| Some(row.id.0))
        .text("kind", |row| Some(row.kind.as_str()))
        .text("name", |row| Some(&row.name))
        .text("type", |row| row.type_name.as_ref())
        .text("file", |row| row.file.as_ref())
        .int("line", |row| row.line)
        .text("function", |row| row.function.as_ref())
        .text("caller", |row| row.caller.as_ref())
        .wide("bytes", |row| row.bytes)
        .wide("blocks", |row| row.blocks)
        .wide("largest_bytes", |row| row.largest_bytes)
        .wide("peak_bytes", |row| row.usage.peak_bytes)
        .wide("end_bytes", |row| row.usage.end_bytes)
        .wide("read_bytes", |row| row.usage.read_bytes)
        .wide("written_bytes", |row| row.usage.written_bytes)
        .table
}

pub(super) fn object_measures(rows: &[ObjectMeasures]) -> Table {
    Columns::of("object_measures", rows)
        .int("object", |row| Some(row.object.0))
        .wide("loads", |row| row.loads)
        .wide("stores", |row| row.stores)
        .wide("footprint_bytes", |row| row.footprint_bytes)
        .wide("cost_ns", |row| row.cost_ns)
        .count("samples", |row| row.samples)
        .table
}

pub(super) fn contexts(rows: &[Context]) -> Table {
    Columns::of("contexts", rows)
        .int("id", |row| Some(row.id.0))
        .int("parent", |row| row.parent.map(|parent| parent.0))
        .text("function", |row| row.function.as_ref())
        .int("module", |row| row.module.map(|module| module.0))
        .text("file", |row| row.file.as_ref())
        .int("line", |row| row.line)
        .table
}

pub(super) fn context_spans(rows: &[ContextSpan]) -> Table {
    Columns::of("context_spans", rows)
        .id("burst", |row| row.burst)
        .id("seq", |row| row.first)
        .id("context", |row| row.context.0)
        .table
}

pub(super) fn context_measures(rows: &[ContextMeasures]) -> Table {
    Columns::of("context_measures", rows)
        .int("context", |row| Some(row.context.0))
        .count("loads", |row| row.loads)
        .count("stores", |row| row.stores)
        .wide("footprint_bytes", |row| row.footprint_bytes)
        .wide("time_ns", |row| row.time_ns)
        .wide("cost_ns", |row| row.cost_ns)
        .wide("self_cost_ns", |row| row.self_cost_ns)
        .count("samples", |row| row.samples)
        .table
}

pub(super) fn burst_shares(rows: &[BurstShare]) -> Table {
    Columns::of("burst_shares", rows)
        .id("burst", |row| row.burst)
        .int("object", |row| row.object.map(|object| object.0))
        .int("context", |row| row.context.map(|context| context.0))
        .real("loads", |row| Some(row.loads))
        .real("stores", |row| Some(row.stores))
        .real("time_ns", |row| Some(row.time_ns))
        .real("cost_ns", |row| Some(row.cost_ns))
        .id("samples", |row| row.samples)
        .table
}
