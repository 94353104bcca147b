//! Reads a run file back into the rows that were written.

use super::{RunPath, attach};
use crate::database::{self, connect};
use crate::index::Index;
use crate::pending_views::PendingViews;
use crate::zone_times::ZoneTimes;
use crate::{Error, Result, RunId, Store};
use duckdb::Connection;
use memlens_rows::table::{ColumnError, Columns, FromDatum, Record, TableRow};
use memlens_rows::*;
use std::collections::HashMap;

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
        let mut rows = self.select("SELECT info FROM stored.run", |row| row.json("info"))?;
        rows.pop().ok_or_else(|| self.file.damaged("it describes no run"))
    }

    pub fn sites(&self) -> Result<Vec<Site>> {
        self.rows(
            "SELECT s.*, module, instruction, basis
             FROM stored.sites s JOIN stored.forms f ON f.id = s.form ORDER BY module, ip, s.id",
        )
    }

    pub fn locations(&self) -> Result<Vec<Location>> {
        let mut chains: HashMap<LocationId, Vec<Frame>> = HashMap::new();
        self.select("FROM stored.frames ORDER BY depth", |row| {
            chains.entry(row.get("location")?).or_default().push(Frame::from_record(row)?);
            Ok(())
        })?;
        let mut locations: Vec<Location> = self.table()?;
        locations
            .iter_mut()
            .for_each(|row| row.frames = chains.remove(&row.id).unwrap_or_default());
        Ok(locations)
    }

    pub(crate) fn index(&self) -> Result<Index> {
        let mut index = Index::default();
        index.zones = self.zone_times()?;
        let mut add =
            |batch: Batch<'_>| index.add(batch).map_err(Error::io("index", &self.file.path));
        add(Batch::Modules(&self.table()?))?;
        add(Batch::Files(&self.table()?))?;
        add(Batch::Threads(&self.table()?))?;
        add(Batch::Stats(&self.table()?))?;
        add(Batch::Lines(&self.table()?))?;
        add(Batch::ProjectLines(&self.rows("FROM stored.project_lines")?))?;
        add(Batch::Columns(&self.table()?))?;
        add(Batch::Functions(&self.table()?))?;
        Ok(index)
    }

    fn zone_times(&self) -> Result<ZoneTimes> {
        let query = "SELECT file, line, name, duration_ns, calls FROM stored.zones
                     WHERE file IS NOT NULL AND line > 0 AND duration_ns IS NOT NULL";
        let mut times = ZoneTimes::default();
        self.select(query, |row| {
            let (file, name, calls) = (row.get("file")?, row.get("name")?, row.get("calls")?);
            let calls = Option::unwrap_or(calls, 1);
            times.add_calls(&file, row.get("line")?, &name, row.get("duration_ns")?, calls);
            Ok(())
        })?;
        Ok(times)
    }

    /// All the rows of a table.
    pub fn table<R: TableRow>(&self) -> Result<Vec<R>> {
        self.rows(&format!("FROM stored.{}", R::TABLE))
    }

    /// The query must have each of the row's columns.
    pub(crate) fn rows<R: Columns>(&self, query: &str) -> Result<Vec<R>> {
        self.select(query, R::from_record)
    }

    /// For a query with one column and at most one row.
    pub(crate) fn value<T: FromDatum>(&self, query: &str) -> Result<Option<T>> {
        Ok(self.select(query, |row| row.only())?.pop())
    }

    pub(crate) fn select<T>(
        &self,
        query: &str,
        convert: impl FnMut(&Record<'_>) -> Result<T, ColumnError>,
    ) -> Result<Vec<T>> {
        (self.views.define_for(&self.database, query))
            .and_then(|()| database::select(&self.database, query, convert))
            .map_err(|cause| self.file.explain(&cause))
    }
}
