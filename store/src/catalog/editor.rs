//! The parts of the index that only editors read: they need one file's figures in milliseconds.

use super::{Catalog, TopLine};
use crate::{Result, RunId, Scope, ZoneSummary};
use memlens_rows::table::Columns;
use memlens_rows::*;
use rusqlite::params;
use std::cell::OnceCell;

/// A line whose measures are parsed only if they are asked for, as few of a long file's are.
#[derive(Debug)]
pub struct IndexedLine {
    pub line: u32,
    pub function: Option<String>,
    /// Only the counts and the cost, of its [charged](Measures::charged) measures.
    pub totals: Totals,
    /// As [`Measures::distinct_total_ns`].
    pub total_cost_ns: Option<u64>,
    json: Box<str>,
    measures: OnceCell<Box<Measures>>,
}

impl IndexedLine {
    pub fn measures(&self) -> &Measures {
        self.measures.get_or_init(|| Box::new(self.measures_once()))
    }

    /// Keeps nothing, for a caller that may come to every line of the file.
    pub fn measures_once(&self) -> Measures {
        let bare = |_| Measures { cost_ns: self.totals.cost_ns, ..Measures::default() };
        serde_json::from_str(&self.json).unwrap_or_else(bare)
    }

    pub fn has_finding(&self) -> bool {
        self.json.contains("\"finding\"") && self.measures().detail.finding.is_some()
    }
}

impl Catalog {
    /// A file's lines, in order.
    pub fn indexed_lines(
        &self,
        run: RunId,
        scope: Scope,
        file: FileId,
    ) -> Result<Vec<IndexedLine>> {
        let query =
            "SELECT line, function, loads, stores, cost_ns, other_ns, total_cost_ns, measures FROM lines
                     WHERE run = ? AND file = ? AND line > 0 AND scopes & ?
                     ORDER BY line";
        self.select(query, params![run.0, file.0, scope.bit()], |row| {
            let totals = Totals {
                loads: row.get("loads")?,
                stores: row.get("stores")?,
                cost_ns: row.get("cost_ns")?,
                other_ns: row.get("other_ns")?,
                ..Totals::default()
            };
            let (line, function) = (row.get("line")?, row.get("function")?);
            let json = row.get::<String>("measures")?.into();
            let total_cost_ns = row.get("total_cost_ns")?;
            Ok(IndexedLine {
                line,
                function,
                totals,
                total_cost_ns,
                json,
                measures: OnceCell::new(),
            })
        })
    }

    /// The project's costliest lines and those with the most accesses, in no order.
    pub fn top_lines(&self, run: RunId) -> Result<Vec<TopLine>> {
        self.list(run, "top_lines")
    }

    /// The parts of a project line, from left to right.
    pub fn columns(&self, run: RunId, file: FileId, line: u32) -> Result<Vec<ColumnMeasures>> {
        let query = "SELECT col, measures FROM columns
                     WHERE run = ? AND file = ? AND line = ? ORDER BY col";
        self.select(query, [run.0, file.0, line], |row| {
            let (column, measures) = (row.get("col")?, row.json("measures")?);
            Ok(ColumnMeasures { file, line, column, measures })
        })
    }

    /// The zones that were opened in a file, in order of line.
    pub fn zones(&self, run: RunId, file: FileId) -> Result<Vec<ZoneSummary>> {
        let query = "SELECT line, name, calls, total_ns, p99_ns FROM zones
                     WHERE run = ? AND file = ? ORDER BY line, name";
        self.select(query, [run.0, file.0], ZoneSummary::from_record)
    }
}
