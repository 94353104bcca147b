//! The parts of the index that only editors read: they need one file's figures in milliseconds.

use super::lookup::json as parse;
use super::update::json;
use super::{Catalog, RunId, Scope};
use crate::index::Index;
use crate::{Result, ZoneSummary};
use memlens_rows::Totals;
use memlens_rows::*;
use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// How many lines of a run [`Catalog::top_lines`] has for each ranking.
pub const TOP_LINES: usize = 100;

/// A line whose measures are parsed only if they are asked for, as few of a long file's are.
#[derive(Debug)]
pub struct IndexedLine {
    pub line: u32,
    pub function: Option<String>,
    /// Only the counts and the cost.
    pub totals: Totals,
    json: Box<str>,
    measures: OnceCell<Box<Measures>>,
}

impl IndexedLine {
    pub fn measures(&self) -> &Measures {
        self.measures.get_or_init(|| Box::new(self.measures_once()))
    }

    /// Keeps nothing, for a caller that may come to every line of the file.
    pub fn measures_once(&self) -> Measures {
        let Totals { loads, stores, cost_ns, .. } = self.totals;
        let bare = |_| Measures { loads, stores, cost_ns, ..Measures::default() };
        serde_json::from_str(&self.json).unwrap_or_else(bare)
    }

    pub fn has_finding(&self) -> bool {
        self.json.contains("\"finding\"") && self.measures().detail.finding.is_some()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopLine {
    pub file: FileId,
    pub line: u32,
    pub totals: Totals,
}

impl Catalog {
    /// A file's lines, in order.
    pub fn indexed_lines(
        &self,
        run: RunId,
        scope: Scope,
        file: FileId,
    ) -> Result<Vec<IndexedLine>> {
        let query = "SELECT line, function, loads, stores, cost_ns, measures FROM lines
                     WHERE run = ? AND file = ? AND line > 0 AND scopes & ?
                     ORDER BY line";
        self.select(query, params![run.0, file.0, scope.bit()], |row| {
            let totals = Totals {
                loads: row.get::<_, i64>(2)?.cast_unsigned(),
                stores: row.get::<_, i64>(3)?.cast_unsigned(),
                cost_ns: row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned),
                ..Totals::default()
            };
            let (line, function, json) = (row.get(0)?, row.get(1)?, row.get(5)?);
            Ok(IndexedLine { line, function, totals, json, measures: OnceCell::new() })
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
            Ok(ColumnMeasures { file, line, column: row.get(0)?, measures: parse(row, 1)? })
        })
    }

    /// The zones that were opened in a file, in order of line.
    pub fn zones(&self, run: RunId, file: FileId) -> Result<Vec<ZoneSummary>> {
        let query = "SELECT line, name, calls, total_ns, p99_ns FROM zones
                     WHERE run = ? AND file = ? ORDER BY line, name";
        self.select(query, [run.0, file.0], |row| {
            let wide = |column| row.get(column).map(i64::cast_unsigned);
            let (calls, total_ns) = (wide(2)?, wide(3)?);
            let p99_ns = row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned);
            Ok(ZoneSummary { line: row.get(0)?, name: row.get(1)?, calls, total_ns, p99_ns })
        })
    }
}

pub(super) fn insert(
    catalog: &Transaction<'_>,
    run: RunId,
    index: &Index,
    top: TopLines,
) -> rusqlite::Result<()> {
    let top = json(&top.finish())?;
    catalog.execute("INSERT INTO lists VALUES (?, 'top_lines', ?)", params![run.0, top])?;
    let mut add = catalog.prepare("INSERT INTO columns VALUES (?, ?, ?, ?, ?)")?;
    for row in &index.columns {
        add.execute(params![run.0, row.file.0, row.line, row.column, json(&row.measures)?])?;
    }
    insert_zones(catalog, run, index)
}

/// Zones name their files by path. One that the run has no row for gets a row without text.
fn insert_zones(catalog: &Transaction<'_>, run: RunId, index: &Index) -> rusqlite::Result<()> {
    let mut ids: HashMap<_, _> = index.files.iter().map(|file| (&*file.path, file.id.0)).collect();
    let mut unused = index.files.iter().map(|file| file.id.0 + 1).max().unwrap_or(0);
    let mut add_file = catalog.prepare("INSERT INTO files VALUES (?, ?, ?, ?, 1, 0, NULL)")?;
    let mut add = catalog.prepare("INSERT INTO zones VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (path, zone) in index.zones.summaries() {
        let file = *ids.entry(path).or_insert(unused);
        if file == unused {
            add_file.execute(params![run.0, file, path, file_name(path)])?;
            unused += 1;
        }
        let [calls, total] = [zone.calls, zone.total_ns].map(u64::cast_signed);
        let p99 = zone.p99_ns.map(u64::cast_signed);
        add.execute(params![run.0, file, zone.line, zone.name, calls, total, p99])?;
    }
    Ok(())
}

/// A trace may come from Windows.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Picks the project's costliest lines, and then its busiest.
pub(super) struct TopLines {
    project: HashSet<FileId>,
    lines: Vec<TopLine>,
}

impl TopLines {
    pub fn new(index: &Index) -> Self {
        let project = index.files.iter().filter(|file| file.is_project).map(|file| file.id);
        Self { project: project.collect(), lines: Vec::new() }
    }

    pub fn consider(&mut self, file: Option<u32>, line: Option<u32>, totals: Totals) {
        let place = file.map(FileId).filter(|file| self.project.contains(file)).zip(line);
        self.lines.extend(place.map(|(file, line)| TopLine { file, line, totals }));
    }

    fn finish(self) -> Vec<TopLine> {
        let rankings: [fn(&TopLine) -> Reverse<u64>; 2] =
            [|top| Reverse(top.totals.cost_ns.unwrap_or(0)), |top| Reverse(top.totals.accesses())];
        let (mut rest, mut top) = (self.lines, Vec::new());
        for rank in rankings {
            if rest.len() > TOP_LINES {
                rest.select_nth_unstable_by_key(TOP_LINES, rank);
            }
            top.extend(rest.drain(..rest.len().min(TOP_LINES)));
        }
        top
    }
}
