//! The tables of spans, instants and readings.

use super::{Columns, Table};
use memlens_rows::*;

pub(super) fn zones(rows: &[Zone]) -> Table {
    Columns::of("zones", rows)
        .text("kind", |row| Some(row.kind.name()))
        .text("name", |row| Some(&row.name))
        .text("track", |row| row.track.as_ref())
        .int("start_ns", |row| row.start_ns)
        .wide("duration_ns", |row| row.duration_ns)
        .wide("self_ns", |row| row.self_ns)
        .text("parent", |row| row.parent.as_ref())
        .text("file", |row| row.file.as_ref())
        .int("line", |row| row.line)
        .text("args", |row| row.args.as_ref())
        .wide("calls", |row| row.calls)
        .table
}

pub(super) fn zone_measures(rows: &[ZoneMeasures]) -> Table {
    Columns::of("zone_measures", rows)
        .text("name", |row| Some(&row.name))
        .measures(|row| &row.measures)
        .table
}

pub(super) fn marks(rows: &[Mark]) -> Table {
    Columns::of("marks", rows)
        .text("kind", |row| Some(&row.kind))
        .text("name", |row| Some(&row.name))
        .text("track", |row| row.track.as_ref())
        .int("time_ns", |row| row.time_ns)
        .table
}

pub(super) fn counters(rows: &[Counter]) -> Table {
    Columns::of("counters", rows)
        .text("name", |row| Some(&row.name))
        .int("time_ns", |row| Some(row.time_ns))
        .real("value", |row| Some(row.value))
        .text("unit", |row| row.unit.as_ref())
        .table
}

pub(super) fn metrics(rows: &[Metric]) -> Table {
    Columns::of("metrics", rows)
        .text("name", |row| Some(&row.name))
        .real("value", |row| Some(row.value))
        .text("unit", |row| row.unit.as_ref())
        .table
}

pub(super) fn phases(rows: &[Phase]) -> Table {
    Columns::of("phases", rows)
        .text("name", |row| Some(&row.name))
        .wide("duration_ns", |row| row.duration_ns)
        .wide("cpu_ns", |row| row.cpu_ns)
        .wide("io_wait_ns", |row| row.io_wait_ns)
        .wide("minor_faults", |row| row.minor_faults)
        .wide("major_faults", |row| row.major_faults)
        .wide("read_bytes", |row| row.read_bytes)
        .wide("syscalls", |row| row.syscalls)
        .real("energy_j", |row| row.energy_j)
        .table
}
