//! The tables from which footprints and prices are worked out again after a recording.

use super::{Columns, Table};
use crate::run_file::packed_semantics::pack;
use memlens_rows::*;

pub(super) fn site_classes(rows: &[SiteClass]) -> Table {
    Columns::of("site_classes", rows)
        .id("site", |row| row.site.0)
        .text("class", |row| Some(row.class.as_str()))
        .id("skipped", |row| row.skipped)
        .table
}

pub(super) fn run_footprint(bytes: &[u64]) -> Table {
    Columns::of("run_footprint", bytes).count("bytes", |&bytes| bytes).table
}

pub(super) fn huge_pages(rows: &[HugePages]) -> Table {
    Columns::of("huge_pages", rows)
        .id("pid", |row| row.pid)
        .count("start_addr", |row| row.addresses.start)
        .count("end_addr", |row| row.addresses.end)
        .count("from_ns", |row| row.times_ns.start)
        .count("until_ns", |row| row.times_ns.end)
        .table
}

pub(crate) const SEMANTICS: [&str; 9] =
    ["reads", "writes", "form", "first", "second", "target", "factors", "inputs", "addend"];

pub(super) fn hot_code(rows: &[Instruction]) -> Table {
    let rows: Vec<_> = rows.iter().map(|row| (row, pack(&row.semantics))).collect();
    let mut columns = Columns::of("hot_code", &rows)
        .id("module", |row| row.0.module.0)
        .count("ip", |row| row.0.ip)
        .id("length", |row| row.0.length.into())
        .count("executions", |row| row.0.executions)
        .int("site", |row| row.0.site.map(|site| site.0))
        .int("location", |row| row.0.location.map(|location| location.0));
    for (word, name) in SEMANTICS.into_iter().enumerate() {
        columns = columns.count(name, |row| row.1[word]);
    }
    columns.table
}
