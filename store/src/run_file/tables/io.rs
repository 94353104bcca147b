//! The tables of page faults and transfers.

use super::{Columns, Table};
use duckdb::arrow::array::BooleanArray;
use memlens_rows::*;

pub(super) fn faults(rows: &[Fault]) -> Table {
    Columns::of("faults", rows)
        .int("time_ns", |row| row.time_ns)
        .int("pid", |row| row.pid)
        .int("thread", |row| row.thread)
        .wide("addr", |row| row.addr)
        .column::<BooleanArray, bool>("major", |row| row.major)
        .text("path", |row| row.path.as_ref())
        .wide("file_offset", |row| row.file_offset)
        .int("location", |row| row.location.map(|location| location.0))
        .wide("duration_ns", |row| row.duration_ns)
        .table
}

pub(super) fn transfers(rows: &[Io]) -> Table {
    Columns::of("io", rows)
        .text("kind", |row| Some(&row.kind))
        .int("time_ns", |row| row.time_ns)
        .int("thread", |row| row.thread)
        .text("path", |row| row.path.as_ref())
        .wide("file_offset", |row| row.file_offset)
        .wide("bytes", |row| row.bytes)
        .column::<BooleanArray, bool>("is_write", |row| row.is_write)
        .wide("duration_ns", |row| row.duration_ns)
        .table
}

pub(super) fn syscalls(rows: &[Syscall]) -> Table {
    Columns::of("syscalls", rows)
        .int("time_ns", |row| Some(row.time_ns))
        .int("thread", |row| Some(row.thread))
        .text("name", |row| Some(&row.name))
        .wide("duration_ns", |row| row.duration_ns)
        .int("errno", |row| row.errno)
        .table
}

pub(super) fn waits(rows: &[Wait]) -> Table {
    Columns::of("waits", rows)
        .int("time_ns", |row| Some(row.time_ns))
        .int("thread", |row| Some(row.thread))
        .text("reason", |row| Some(&row.reason))
        .count("duration_ns", |row| row.duration_ns)
        .table
}
