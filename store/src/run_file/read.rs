//! Reads a run file back into the rows that were written.

use super::{RunPath, attach, connect};
use crate::index::Index;
use crate::pending_views::PendingViews;
use crate::zone_times::ZoneTimes;
use crate::{Error, Result, RunId, Store};
use duckdb::types::Type;
use duckdb::{Connection, Row};
use memlens_rows::Batch;
use memlens_rows::*;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use std::collections::HashMap;

pub(super) const MEASURES: &str = "loads, stores, pattern, stride, footprint_bytes, l1_misses, l2_misses, \
                        llc_misses, tlb_misses, time_ns, cost_ns, samples, basis, detail";

/// An open run file. Opening one starts DuckDB, so prefer the catalog where it has the answer.
pub struct RunFile {
    database: Connection,
    views: PendingViews,
    file: RunPath,
}

impl RunFile {
    pub fn open(store: &Store, run: RunId) -> Result<Self> {
        let (database, file) = (connect(&[("temp_directory", "")])?, RunPath::of(store, run));
        let views = attach(&database, std::slice::from_ref(&file))?;
        Ok(Self { database, views, file })
    }

    pub fn info(&self) -> Result<RunInfo> {
        let mut rows = self.select("SELECT info FROM stored.run", |row| json(row, 0))?;
        rows.pop().ok_or_else(|| self.file.damaged("it describes no run"))
    }

    pub fn sites(&self) -> Result<Vec<Site>> {
        let query = "SELECT s.id, module, ip, instruction, location, loads, stores, basis
                     FROM stored.sites s JOIN stored.forms f ON f.id = s.form ORDER BY module, ip, s.id";
        self.select(query, |row| {
            Ok(Site {
                id: SiteId(row.get(0)?),
                module: ModuleId(row.get(1)?),
                ip: wide(row, 2)?.unwrap_or_default(),
                instruction: row.get(3)?,
                location: LocationId(row.get(4)?),
                loads: wide(row, 5)?.unwrap_or_default(),
                stores: wide(row, 6)?.unwrap_or_default(),
                basis: word(row, 7)?.unwrap_or_default(),
            })
        })
    }

    pub fn site_measures(&self) -> Result<Vec<SiteMeasures>> {
        let query = format!(
            "SELECT site, {MEASURES} FROM stored.site_outcomes m
             JOIN stored.outcomes o ON o.id = m.outcome LEFT JOIN stored.sites s ON s.id = m.site
             ORDER BY site"
        );
        self.select(&query, |row| {
            Ok(SiteMeasures { site: SiteId(row.get(0)?), measures: measures(row, 1)? })
        })
    }

    pub fn locations(&self) -> Result<Vec<Location>> {
        let query = "SELECT location, function, file, line, col FROM stored.frames ORDER BY depth";
        let mut chains: HashMap<u32, Vec<Frame>> = HashMap::new();
        self.select(query, |row| {
            chains.entry(row.get(0)?).or_default().push(Frame {
                function: row.get::<_, Option<String>>(1)?.map(Text::from),
                file: row.get::<_, Option<u32>>(2)?.map(FileId),
                line: row.get(3)?,
                column: row.get(4)?,
            });
            Ok(())
        })?;
        self.select("SELECT id, module, function FROM stored.locations", |row| {
            let id = row.get(0)?;
            Ok(Location {
                id: LocationId(id),
                module: ModuleId(row.get(1)?),
                function: row.get::<_, Option<String>>(2)?.map(Text::from),
                frames: chains.remove(&id).unwrap_or_default(),
            })
        })
    }

    pub(crate) fn index(&self) -> Result<Index> {
        let mut index = Index::default();
        index.zones = self.zone_times()?;
        let mut add =
            |batch: Batch<'_>| index.add(batch).map_err(Error::io("index", &self.file.path));
        add(Batch::Modules(&self.modules()?))?;
        add(Batch::Files(&self.files()?))?;
        add(Batch::Threads(&self.threads()?))?;
        add(Batch::Stats(&self.stats()?))?;
        add(Batch::Lines(&self.lines("lines")?))?;
        add(Batch::ProjectLines(&self.lines("project_lines")?))?;
        add(Batch::Columns(&self.columns()?))?;
        add(Batch::Functions(&self.functions()?))?;
        Ok(index)
    }

    fn modules(&self) -> Result<Vec<Module>> {
        self.select("SELECT id, path, build_id, has_lines FROM stored.modules", |row| {
            Ok(Module {
                id: ModuleId(row.get(0)?),
                path: row.get(1)?,
                build_id: row.get(2)?,
                has_lines: row.get(3)?,
            })
        })
    }

    fn files(&self) -> Result<Vec<SourceFile>> {
        self.select("SELECT id, path, is_project, text FROM stored.files", |row| {
            Ok(SourceFile {
                id: FileId(row.get(0)?),
                path: row.get(1)?,
                is_project: row.get(2)?,
                text: row.get(3)?,
            })
        })
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let query = "SELECT pid, thread, process, name, loads, stores, time_ns FROM stored.threads";
        self.select(query, |row| {
            Ok(Thread {
                pid: row.get(0)?,
                thread: row.get(1)?,
                process: row.get(2)?,
                name: row.get(3)?,
                loads: wide(row, 4)?,
                stores: wide(row, 5)?,
                time_ns: wide(row, 6)?,
            })
        })
    }

    fn stats(&self) -> Result<Vec<StatCount>> {
        self.select("SELECT name, value FROM stored.stats", |row| {
            Ok(StatCount {
                name: Stat::named(&row.get::<_, String>(0)?),
                value: wide(row, 1)?.unwrap_or_default(),
            })
        })
    }

    fn lines(&self, table: &str) -> Result<Vec<LineMeasures>> {
        let query = format!("SELECT file, line, function, module, {MEASURES} FROM stored.{table}");
        self.select(&query, |row| {
            Ok(LineMeasures {
                file: row.get::<_, Option<u32>>(0)?.map(FileId),
                line: row.get(1)?,
                function: row.get(2)?,
                module: ModuleId(row.get(3)?),
                measures: measures(row, 4)?,
            })
        })
    }

    fn columns(&self) -> Result<Vec<ColumnMeasures>> {
        self.select(
            &format!("SELECT file, line, col, {MEASURES} FROM stored.line_columns"),
            |row| {
                let (file, line, column) = (FileId(row.get(0)?), row.get(1)?, row.get(2)?);
                Ok(ColumnMeasures { file, line, column, measures: measures(row, 3)? })
            },
        )
    }

    fn zone_times(&self) -> Result<ZoneTimes> {
        let query = "SELECT file, line, name, duration_ns, calls FROM stored.zones
                     WHERE file IS NOT NULL AND line > 0 AND duration_ns IS NOT NULL";
        let mut times = ZoneTimes::default();
        self.select(query, |row| {
            let text = |column| row.get::<_, String>(column).map(Text::from);
            let (duration_ns, calls) = (wide(row, 3)?.unwrap_or(0), wide(row, 4)?.unwrap_or(1));
            times.add(&text(0)?, row.get(1)?, &text(2)?, duration_ns, calls);
            Ok(())
        })?;
        Ok(times)
    }

    fn functions(&self) -> Result<Vec<FunctionMeasures>> {
        self.select(&format!("SELECT function, module, {MEASURES} FROM stored.functions"), |row| {
            Ok(FunctionMeasures {
                function: row.get(0)?,
                module: ModuleId(row.get(1)?),
                measures: measures(row, 2)?,
            })
        })
    }

    pub(super) fn select<T>(
        &self,
        query: &str,
        convert: impl FnMut(&Row<'_>) -> duckdb::Result<T>,
    ) -> Result<Vec<T>> {
        (self.views.define_for(&self.database, query))
            .and_then(|()| self.database.prepare(query))
            .and_then(|mut statement| statement.query_map([], convert)?.collect())
            .map_err(|cause| self.file.explain(&cause))
    }
}

pub(super) fn measures(row: &Row<'_>, first: usize) -> duckdb::Result<Measures> {
    Ok(Measures {
        loads: wide(row, first)?.unwrap_or_default(),
        stores: wide(row, first + 1)?.unwrap_or_default(),
        pattern: word(row, first + 2)?,
        stride: row.get(first + 3)?,
        footprint_bytes: wide(row, first + 4)?,
        l1_misses: wide(row, first + 5)?,
        l2_misses: wide(row, first + 6)?,
        llc_misses: wide(row, first + 7)?,
        tlb_misses: wide(row, first + 8)?,
        time_ns: wide(row, first + 9)?,
        cost_ns: wide(row, first + 10)?,
        samples: wide(row, first + 11)?.unwrap_or_default(),
        basis: word(row, first + 12)?.unwrap_or_default(),
        // The public measures stand without their evidence, if its shape has changed since.
        detail: json(row, first + 13).unwrap_or_default(),
    })
}

pub(super) fn wide(row: &Row<'_>, column: usize) -> duckdb::Result<Option<u64>> {
    Ok(row.get::<_, Option<i64>>(column)?.map(i64::cast_unsigned))
}

/// A variant of an enum. One that a newer memlens added reads as unknown.
pub(super) fn word<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> duckdb::Result<Option<T>> {
    let parse = |text: String| {
        T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(text)).ok()
    };
    Ok(row.get::<_, Option<String>>(column)?.and_then(parse))
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> duckdb::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?)
        .map_err(|cause| duckdb::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}
