//! The private tables of a run file, each defined by how rows become its columns.
//!
//! Files stay readable for ever. Tables and columns may be added here, but never renamed, removed
//! or given another meaning.

use super::FORMAT_VERSION;
use crate::rows::*;
use crate::{Batch, Result};
use duckdb::arrow::array::*;
use duckdb::arrow::datatypes::DataType;
use serde::Serialize;
use std::sync::Arc;

/// Bounds the memory of rows on their way to DuckDB, and keeps text within Arrow's 32-bit offsets.
const CHUNK_ROWS: usize = 16 * 1024;

pub(crate) const LOAD: u8 = 0;
pub(crate) const STORE: u8 = 1;
const PREFETCH: u8 = 2;

/// Some rows of one table.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: Vec<(&'static str, ArrayRef)>,
}

impl Table {
    /// Each column's name and SQL type.
    pub fn schema(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.columns.iter().map(|(name, values)| {
            let sql_type = match values.data_type() {
                DataType::Boolean => "BOOLEAN",
                DataType::UInt8 => "UTINYINT",
                DataType::UInt32 => "UINTEGER",
                DataType::Int64 => "BIGINT",
                DataType::Float64 => "DOUBLE",
                _ => "VARCHAR",
            };
            (*name, sql_type)
        })
    }
}

/// Every table, with no rows.
pub(crate) fn all() -> Vec<Table> {
    vec![
        run(None),
        modules(&[]),
        files(&[]),
        locations(&[]),
        frames(&[]),
        sites(&[]),
        threads(&[]),
        bursts(&[]),
        accesses(&[]),
        stats(&[]),
        site_measures(&[]),
        lines("lines", &[]),
        lines("project_lines", &[]),
        functions(&[]),
    ]
}

pub(crate) fn convert(batch: Batch<'_>, emit: &mut dyn FnMut(Table) -> Result<()>) -> Result<()> {
    match batch {
        Batch::Modules(rows) => emit(modules(rows)),
        Batch::Files(rows) => rows.chunks(16).map(files).try_for_each(emit),
        Batch::Locations(rows) => rows
            .chunks(CHUNK_ROWS)
            .flat_map(|rows| [locations(rows), frames(rows)])
            .try_for_each(emit),
        Batch::Sites(rows) => rows.chunks(CHUNK_ROWS).map(sites).try_for_each(emit),
        Batch::Threads(rows) => emit(threads(rows)),
        Batch::Bursts(mut rows) => {
            emit(bursts(rows))?;
            while !rows.is_empty() {
                let mut count = 0;
                let fitting = rows.iter().take_while(|burst| {
                    count += burst.accesses.len();
                    count <= CHUNK_ROWS
                });
                let (chunk, rest) = rows.split_at(fitting.count().max(1));
                emit(accesses(chunk))?;
                rows = rest;
            }
            Ok(())
        }
        Batch::Stats(rows) => emit(stats(rows)),
        Batch::SiteMeasures(rows) => rows.chunks(CHUNK_ROWS).map(site_measures).try_for_each(emit),
        Batch::Lines(rows) => {
            rows.chunks(CHUNK_ROWS).map(|rows| lines("lines", rows)).try_for_each(emit)
        }
        Batch::ProjectLines(rows) => {
            rows.chunks(CHUNK_ROWS).map(|rows| lines("project_lines", rows)).try_for_each(emit)
        }
        Batch::Functions(rows) => rows.chunks(CHUNK_ROWS).map(functions).try_for_each(emit),
        Batch::Instructions(_) | Batch::Stream { .. } => Ok(()),
    }
}

/// Collects the columns of one table.
struct Columns<'a, Row> {
    rows: &'a [Row],
    table: Table,
}

impl<'a, Row> Columns<'a, Row> {
    fn of(name: &'static str, rows: &'a [Row]) -> Self {
        Self { rows, table: Table { name, columns: Vec::new() } }
    }

    fn column<A, V>(mut self, name: &'static str, value: impl Fn(&'a Row) -> Option<V>) -> Self
    where
        A: Array + FromIterator<Option<V>> + 'static,
    {
        self.table.columns.push((name, Arc::new(self.rows.iter().map(value).collect::<A>())));
        self
    }

    fn int<V: Into<i64>>(self, name: &'static str, value: impl Fn(&Row) -> Option<V>) -> Self {
        self.column::<Int64Array, i64>(name, |row| value(row).map(Into::into))
    }

    /// Signed, so that users can subtract in SQL. The rare value above 2^63 wraps.
    fn wide(self, name: &'static str, value: impl Fn(&Row) -> Option<u64>) -> Self {
        self.int(name, |row| value(row).map(u64::cast_signed))
    }

    fn text<V: AsRef<str>>(self, name: &'static str, value: impl Fn(&'a Row) -> Option<V>) -> Self {
        self.column::<StringArray, V>(name, value)
    }

    fn flag(self, name: &'static str, value: impl Fn(&Row) -> bool) -> Self {
        self.column::<BooleanArray, bool>(name, |row| Some(value(row)))
    }

    fn measures(self, of: impl Fn(&Row) -> &Measures) -> Self {
        self.wide("loads", |row| Some(of(row).loads))
            .wide("stores", |row| Some(of(row).stores))
            .text("pattern", |row| of(row).pattern.map(Pattern::as_str))
            .int("stride", |row| of(row).stride)
            .wide("footprint_bytes", |row| of(row).footprint_bytes)
            .wide("l1_misses", |row| of(row).l1_misses)
            .wide("l2_misses", |row| of(row).l2_misses)
            .wide("llc_misses", |row| of(row).llc_misses)
            .wide("tlb_misses", |row| of(row).tlb_misses)
            .wide("time_ns", |row| of(row).time_ns)
            .wide("cost_ns", |row| of(row).cost_ns)
            .wide("samples", |row| Some(of(row).samples))
            .text("basis", |row| Some(of(row).basis.as_str()))
            .text("detail", |row| json(&of(row).detail))
    }
}

fn json(value: &impl Serialize) -> Option<String> {
    serde_json::to_string(value).ok()
}

pub(crate) fn run(info: Option<&RunInfo>) -> Table {
    Columns::of("run", info.as_slice())
        .int("format", |_| Some(FORMAT_VERSION))
        .text("writer", |_| Some(env!("CARGO_PKG_VERSION")))
        .text("info", json)
        .table
}

fn modules(rows: &[Module]) -> Table {
    Columns::of("modules", rows)
        .int("id", |row| Some(row.id.0))
        .text("path", |row| Some(&row.path))
        .text("build_id", |row| row.build_id.as_ref())
        .flag("has_lines", |row| row.has_lines)
        .table
}

fn files(rows: &[SourceFile]) -> Table {
    Columns::of("files", rows)
        .int("id", |row| Some(row.id.0))
        .text("path", |row| Some(&row.path))
        .flag("is_project", |row| row.is_project)
        .text("text", |row| row.text.as_ref())
        .table
}

fn locations(rows: &[Location]) -> Table {
    Columns::of("locations", rows)
        .int("id", |row| Some(row.id.0))
        .int("module", |row| Some(row.module.0))
        .text("function", |row| row.function.as_ref())
        .table
}

fn frames(locations: &[Location]) -> Table {
    let rows: Vec<(LocationId, u32, &Frame)> = locations
        .iter()
        .flat_map(|place| (0..).zip(&place.frames).map(|(depth, frame)| (place.id, depth, frame)))
        .collect();
    Columns::of("frames", &rows)
        .int("location", |row| Some(row.0.0))
        .int("depth", |row| Some(row.1))
        .text("function", |row| row.2.function.as_ref())
        .int("file", |row| row.2.file.map(|file| file.0))
        .int("line", |row| row.2.line)
        .int("col", |row| row.2.column)
        .table
}

fn sites(rows: &[Site]) -> Table {
    Columns::of("sites", rows)
        .int("id", |row| Some(row.id.0))
        .int("module", |row| Some(row.module.0))
        .wide("ip", |row| Some(row.ip))
        .text("instruction", |row| Some(&row.instruction))
        .int("location", |row| Some(row.location.0))
        .wide("loads", |row| Some(row.loads))
        .wide("stores", |row| Some(row.stores))
        .text("basis", |row| Some(row.basis.as_str()))
        .table
}

fn threads(rows: &[Thread]) -> Table {
    Columns::of("threads", rows)
        .int("pid", |row| Some(row.pid))
        .int("thread", |row| Some(row.thread))
        .text("process", |row| row.process.as_ref())
        .text("name", |row| row.name.as_ref())
        .wide("loads", |row| row.loads)
        .wide("stores", |row| row.stores)
        .wide("time_ns", |row| row.time_ns)
        .table
}

fn bursts(rows: &[Burst]) -> Table {
    Columns::of("bursts", rows)
        .int("id", |row| Some(row.id))
        .int("pid", |row| Some(row.pid))
        .int("thread", |row| Some(row.thread))
        .int("cpu", |row| row.cpu)
        .wide("time_ns", |row| row.time_ns)
        .column::<Float64Array, f64>("weight", |row| Some(row.weight))
        .table
}

/// By far the largest table, so its columns are narrow and have no null masks.
fn accesses(bursts: &[Burst]) -> Table {
    let all = || bursts.iter().flat_map(|burst| &burst.accesses);
    let burst = bursts.iter().flat_map(|burst| burst.accesses.iter().map(|_| burst.id));
    let seq = bursts.iter().flat_map(|burst| 0..burst.accesses.len() as u32);
    let addr = all().map(|access| access.addr.cast_signed());
    let kind = all().map(|access| match access.kind {
        AccessKind::Load => LOAD,
        AccessKind::Store => STORE,
        AccessKind::Prefetch => PREFETCH,
    });
    let columns: Vec<(_, ArrayRef)> = vec![
        ("burst", Arc::new(UInt32Array::from_iter_values(burst))),
        ("seq", Arc::new(UInt32Array::from_iter_values(seq))),
        ("site", Arc::new(UInt32Array::from_iter_values(all().map(|access| access.site.0)))),
        ("addr", Arc::new(Int64Array::from_iter_values(addr))),
        ("size", Arc::new(UInt32Array::from_iter_values(all().map(|access| access.size)))),
        ("kind", Arc::new(UInt8Array::from_iter_values(kind))),
        ("operand", Arc::new(UInt8Array::from_iter_values(all().map(|access| access.operand)))),
    ];
    Table { name: "accesses", columns }
}

fn stats(rows: &[Stat]) -> Table {
    Columns::of("stats", rows)
        .text("name", |row| Some(&row.name))
        .wide("value", |row| Some(row.value))
        .table
}

fn site_measures(rows: &[SiteMeasures]) -> Table {
    Columns::of("site_measures", rows)
        .int("site", |row| Some(row.site.0))
        .measures(|row| &row.measures)
        .table
}

fn lines(name: &'static str, rows: &[LineMeasures]) -> Table {
    Columns::of(name, rows)
        .int("file", |row| row.file.map(|file| file.0))
        .int("line", |row| row.line)
        .text("function", |row| row.function.as_ref())
        .int("module", |row| Some(row.module.0))
        .measures(|row| &row.measures)
        .table
}

fn functions(rows: &[FunctionMeasures]) -> Table {
    Columns::of("functions", rows)
        .text("function", |row| row.function.as_ref())
        .int("module", |row| Some(row.module.0))
        .measures(|row| &row.measures)
        .table
}
