//! The private tables of a run file, each defined by how rows become its columns.
//!
//! Files stay readable for ever. Tables and columns may be added here, but never renamed, removed
//! or given another meaning.

mod columns;
mod io;
mod locality;
pub(super) mod many_zones;
mod objects;
mod observed;
mod tensors;
mod timeline;

use super::FORMAT_VERSION;
use super::shared::{Form, Outcome, Shared};
use crate::Result;
use columns::Columns;
use duckdb::arrow::array::*;
use duckdb::arrow::datatypes::DataType;
use memlens_rows::Batch;
use memlens_rows::*;
use serde::Serialize;
use std::sync::Arc;

pub(crate) use locality::SEMANTICS;

/// Bounds the memory of rows on their way to DuckDB, and keeps text within Arrow's 32-bit offsets.
const CHUNK_ROWS: usize = 16 * 1024;

pub(crate) const LOAD: u8 = 0;
pub(crate) const STORE: u8 = 1;
const PREFETCH: u8 = 2;

fn kind_code(kind: AccessKind) -> u8 {
    match kind {
        AccessKind::Load => LOAD,
        AccessKind::Store => STORE,
        AccessKind::Prefetch => PREFETCH,
    }
}

/// Some rows of one table.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: Vec<(&'static str, ArrayRef)>,
}

impl Table {
    pub fn cells(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.len()).sum()
    }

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
        sites(&[], Vec::new()),
        forms(&[]),
        threads(&[]),
        bursts(&[]),
        accesses(&[]),
        objects::objects(&[]),
        objects::object_measures(&[]),
        objects::contexts(&[]),
        objects::context_spans(&[]),
        objects::context_measures(&[]),
        objects::burst_shares(&[]),
        observed::hardware_samples(&[]),
        observed::events(&[]),
        many_zones::forms(&[]),
        many_zones::times(&[], Vec::new()),
        timeline::zones(&[]),
        timeline::zone_measures(&[]),
        timeline::marks(&[]),
        timeline::counters(&[]),
        timeline::metrics(&[]),
        timeline::phases(&[]),
        tensors::tensors(&[]),
        tensors::file_mappings(&[]),
        io::faults(&[]),
        io::transfers(&[]),
        io::syscalls(&[]),
        io::waits(&[]),
        stats(&[]),
        locality::site_classes(&[]),
        locality::hot_code(&[]),
        locality::huge_pages(&[]),
        locality::run_footprint(&[]),
        site_outcomes(&[], Vec::new()),
        outcomes(&[]),
        lines("lines", &[]),
        lines("project_lines", &[]),
        line_columns(&[]),
        functions(&[]),
        finding_texts(&[]),
    ]
}

pub(crate) fn convert(
    batch: Batch<'_>,
    shared: &mut Shared,
    emit: &mut dyn FnMut(Table) -> Result<()>,
) -> Result<()> {
    match batch {
        Batch::Modules(rows) => emit(modules(rows)),
        Batch::Files(rows) => rows.chunks(16).map(files).try_for_each(emit),
        Batch::Locations(rows) => rows
            .chunks(CHUNK_ROWS)
            .flat_map(|rows| [locations(rows), frames(rows)])
            .try_for_each(emit),
        Batch::Sites(rows) => rows.chunks(CHUNK_ROWS).try_for_each(|rows| {
            let (ids, new) = shared.forms(rows);
            emit(sites(rows, ids))?;
            emit(forms(&new))
        }),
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
        Batch::Objects(rows) => rows.chunks(CHUNK_ROWS).map(objects::objects).try_for_each(emit),
        Batch::ObjectMeasures(rows) => {
            rows.chunks(CHUNK_ROWS).map(objects::object_measures).try_for_each(emit)
        }
        Batch::Contexts(rows) => rows.chunks(CHUNK_ROWS).map(objects::contexts).try_for_each(emit),
        Batch::ContextSpans(rows) => {
            rows.chunks(CHUNK_ROWS).map(objects::context_spans).try_for_each(emit)
        }
        Batch::ContextMeasures(rows) => {
            rows.chunks(CHUNK_ROWS).map(objects::context_measures).try_for_each(emit)
        }
        Batch::BurstShares(rows) => {
            rows.chunks(CHUNK_ROWS).map(objects::burst_shares).try_for_each(emit)
        }
        Batch::BurstObjects(_) | Batch::SiteObjects(_) | Batch::Expressions(_) => Ok(()),
        Batch::HardwareSamples(rows) => {
            rows.chunks(CHUNK_ROWS).map(observed::hardware_samples).try_for_each(emit)
        }
        Batch::Events(rows) => rows.chunks(CHUNK_ROWS).map(observed::events).try_for_each(emit),
        Batch::Tallies(_) | Batch::CallTree { .. } => Ok(()),
        Batch::Zones(rows) => {
            rows.chunks(CHUNK_ROWS).flat_map(|rows| shared.zones.tables(rows)).try_for_each(emit)
        }
        Batch::ZoneMeasures(rows) => emit(timeline::zone_measures(rows)),
        Batch::Marks(rows) => rows.chunks(CHUNK_ROWS).map(timeline::marks).try_for_each(emit),
        Batch::Counters(rows) => rows.chunks(CHUNK_ROWS).map(timeline::counters).try_for_each(emit),
        Batch::Metrics(rows) => rows.chunks(CHUNK_ROWS).map(timeline::metrics).try_for_each(emit),
        Batch::Phases(rows) => rows.chunks(CHUNK_ROWS).map(timeline::phases).try_for_each(emit),
        Batch::Tensors(rows) => rows.chunks(CHUNK_ROWS).map(tensors::tensors).try_for_each(emit),
        Batch::FileMappings(rows) => {
            rows.chunks(CHUNK_ROWS).map(tensors::file_mappings).try_for_each(emit)
        }
        Batch::Faults(rows) => rows.chunks(CHUNK_ROWS).map(io::faults).try_for_each(emit),
        Batch::Io(rows) => rows.chunks(CHUNK_ROWS).map(io::transfers).try_for_each(emit),
        Batch::Syscalls(rows) => rows.chunks(CHUNK_ROWS).map(io::syscalls).try_for_each(emit),
        Batch::Waits(rows) => rows.chunks(CHUNK_ROWS).map(io::waits).try_for_each(emit),
        Batch::Stats(rows) => emit(stats(rows)),
        Batch::SiteClasses(rows) => {
            rows.chunks(CHUNK_ROWS).map(locality::site_classes).try_for_each(emit)
        }
        Batch::HotCode(rows) => rows.chunks(CHUNK_ROWS).map(locality::hot_code).try_for_each(emit),
        Batch::HugePages(rows) => emit(locality::huge_pages(rows)),
        Batch::RunFootprint(bytes) => emit(locality::run_footprint(&[bytes])),
        Batch::SiteMeasures(rows) => rows.chunks(CHUNK_ROWS).try_for_each(|rows| {
            let (ids, new) = shared.outcomes(rows);
            emit(site_outcomes(rows, ids))?;
            emit(outcomes(&new))
        }),
        Batch::Lines(rows) => {
            // The sites' measures are over, and the lines need the room.
            shared.forget_outcomes();
            rows.chunks(CHUNK_ROWS).map(|rows| lines("lines", rows)).try_for_each(emit)
        }
        Batch::ProjectLines(rows) => {
            rows.chunks(CHUNK_ROWS).map(|rows| lines("project_lines", rows)).try_for_each(emit)
        }
        Batch::Columns(rows) => rows.chunks(CHUNK_ROWS).map(line_columns).try_for_each(emit),
        Batch::Functions(rows) => rows.chunks(CHUNK_ROWS).map(functions).try_for_each(emit),
        Batch::FindingTexts(rows) => emit(finding_texts(rows)),
        Batch::Instructions(_) | Batch::Stream { .. } => Ok(()),
    }
}

fn json(value: &impl Serialize) -> Option<String> {
    serde_json::to_string(value).ok()
}

pub(crate) fn run(info: Option<&RunInfo>) -> Table {
    let info = info.and_then(json);
    Columns::of("run", info.as_slice())
        .int("format", |_| Some(FORMAT_VERSION))
        .text("writer", |_| Some(env!("CARGO_PKG_VERSION")))
        .text("info", Some)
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

fn sites(rows: &[Site], forms: Vec<u32>) -> Table {
    Columns::of("sites", rows)
        .id("id", |row| row.id.0)
        .ids("form", forms)
        .count("ip", |row| row.ip)
        .id("location", |row| row.location.0)
        .count("loads", |row| row.loads)
        .count("stores", |row| row.stores)
        .table
}

fn forms(rows: &[Form<'_>]) -> Table {
    Columns::of("forms", rows)
        .id("id", |row| row.id)
        .int("module", |row| Some(row.site.module.0))
        .text("instruction", |row| Some(&row.site.instruction))
        .text("basis", |row| Some(row.site.basis.as_str()))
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
        .real("weight", |row| Some(row.weight))
        .table
}

/// By far the largest table, so its columns are narrow and have no null masks.
fn accesses(bursts: &[Burst]) -> Table {
    /// Burst by burst, because a flattened iterator neither knows its length nor vectorizes.
    fn column<T>(bursts: &[Burst], value: impl Fn(&Burst, u32, &Access) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(bursts.iter().map(|burst| burst.accesses.len()).sum());
        for burst in bursts {
            let accesses = burst.accesses.iter().enumerate();
            values.extend(accesses.map(|(seq, access)| value(burst, seq as u32, access)));
        }
        values
    }
    let addr = column(bursts, |_, _, access| access.addr.cast_signed());
    let kind = column(bursts, |_, _, access| kind_code(access.kind));
    let columns: Vec<(_, ArrayRef)> = vec![
        ("burst", Arc::new(UInt32Array::from(column(bursts, |burst, _, _| burst.id)))),
        ("seq", Arc::new(UInt32Array::from(column(bursts, |_, seq, _| seq)))),
        ("site", Arc::new(UInt32Array::from(column(bursts, |_, _, access| access.site.0)))),
        ("addr", Arc::new(Int64Array::from(addr))),
        ("size", Arc::new(UInt32Array::from(column(bursts, |_, _, access| access.size)))),
        ("kind", Arc::new(UInt8Array::from(kind))),
        ("operand", Arc::new(UInt8Array::from(column(bursts, |_, _, access| access.operand)))),
    ];
    Table { name: "accesses", columns }
}

fn stats(rows: &[StatCount]) -> Table {
    Columns::of("stats", rows)
        .text("name", |row| Some(row.name.name()))
        .wide("value", |row| Some(row.value))
        .table
}

fn site_outcomes(rows: &[SiteMeasures], outcomes: Vec<u32>) -> Table {
    Columns::of("site_outcomes", rows).id("site", |row| row.site.0).ids("outcome", outcomes).table
}

fn outcomes(rows: &[Outcome<'_>]) -> Table {
    Columns::of("outcomes", rows).id("id", |row| row.id).outcome(|row| row.measures).table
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

fn line_columns(rows: &[ColumnMeasures]) -> Table {
    Columns::of("line_columns", rows)
        .id("file", |row| row.file.0)
        .id("line", |row| row.line)
        .id("col", |row| row.column)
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

fn finding_texts(rows: &[FindingText]) -> Table {
    Columns::of("finding_texts", rows)
        .text("finding", |row| json(&row.finding))
        .text("title", |row| Some(&row.title))
        .text("advice", |row| Some(&row.advice))
        .table
}
