//! The questions that the catalog answers.

use super::connection::{self, explain};
use super::update::file_name;
use super::{Catalog, Run};
use crate::{Result, RunId, Scope};
use memlens_rows::table::{ColumnError, Columns, Record};
use memlens_rows::*;
use rusqlite::{Params, params};
use serde::de::DeserializeOwned;

row! {
    /// A [`SourceFile`] of some run, without its text.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct IndexedFile {
        pub run: RunId,
        pub id: FileId,
        pub path: String,
        pub is_project: bool,
        pub has_text: bool,
    }
}

const RUNS: &str = "SELECT id, info, totals FROM runs";
const LINES: &str =
    "SELECT file, line, function, module, measures FROM lines WHERE run = ? AND scopes & ?";
const FUNCTIONS: &str = "SELECT file, function, module, measures FROM functions WHERE run = ?";

impl Catalog {
    /// Oldest first, without those that are [unreadable](Catalog::unreadable).
    pub fn runs(&self) -> Result<Vec<Run>> {
        let mut runs = self.select(&format!("{RUNS} ORDER BY id"), [], |row| self.run_of(row))?;
        runs.retain(|run| !self.unreadable.contains_key(&run.id));
        Ok(runs)
    }

    pub fn run_by_id(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.select(&format!("{RUNS} WHERE id = ?"), [id.0], |row| self.run_of(row))?.pop())
    }

    fn run_of(&self, row: &Record<'_>) -> Result<Run, ColumnError> {
        let info: RunInfo = row.json("info")?;
        let info = if self.hides_arguments { info.without_arguments() } else { info };
        Ok(Run { id: row.get("id")?, info, totals: row.json("totals")? })
    }

    pub fn files(&self, run: RunId) -> Result<Vec<IndexedFile>> {
        self.files_where("run = ? ORDER BY id", [run.0])
    }

    pub fn file(&self, run: RunId, id: FileId) -> Result<Option<IndexedFile>> {
        Ok(self.files_where("run = ? AND id = ?", [run.0, id.0])?.pop())
    }

    /// The file with exactly this path in each run that has it, latest run first.
    pub fn files_at(&self, path: &str) -> Result<Vec<IndexedFile>> {
        self.files_where("path = ? ORDER BY run DESC", [path])
    }

    /// The files whose paths end with these whole components, such as `src/main.c`, latest run
    /// first.
    pub fn files_ending_with(&self, suffix: &str) -> Result<Vec<IndexedFile>> {
        let condition =
            "name = ?2 AND (path = ?1 OR substr(path, -length(?1) - 1, 1) IN ('/', '\\')
                             AND substr(path, -length(?1)) = ?1) ORDER BY run DESC, id";
        self.files_where(condition, [suffix, file_name(suffix)])
    }

    fn files_where(&self, condition: &str, parameters: impl Params) -> Result<Vec<IndexedFile>> {
        let query =
            format!("SELECT run, id, path, is_project, has_text FROM files WHERE {condition}");
        self.select(&query, parameters, IndexedFile::from_record)
    }

    /// A file's text at the time of recording.
    pub fn source_text(&self, run: RunId, file: FileId) -> Result<Option<String>> {
        let query = "SELECT text FROM files WHERE run = ? AND id = ?";
        Ok(self.select(query, [run.0, file.0], |row| row.only())?.pop().flatten())
    }

    pub fn line(
        &self,
        run: RunId,
        scope: Scope,
        file: FileId,
        number: u32,
    ) -> Result<Option<LineMeasures>> {
        let query = format!("{LINES} AND file = ? AND line = ?");
        Ok(self.select(&query, params![run.0, scope.bit(), file.0, number], line)?.pop())
    }

    /// In order of line.
    pub fn file_lines(&self, run: RunId, scope: Scope, file: FileId) -> Result<Vec<LineMeasures>> {
        let query = format!("{LINES} AND file = ? ORDER BY line");
        self.select(&query, params![run.0, scope.bit(), file.0], line)
    }

    /// In order of file and line.
    pub fn lines(&self, run: RunId, scope: Scope) -> Result<Vec<LineMeasures>> {
        self.select(&format!("{LINES} ORDER BY file, line"), params![run.0, scope.bit()], line)
    }

    /// In order of name.
    pub fn functions(&self, run: RunId) -> Result<Vec<FunctionMeasures>> {
        self.select(&format!("{FUNCTIONS} ORDER BY function, file"), [run.0], function)
    }

    pub fn function(
        &self,
        run: RunId,
        module: ModuleId,
        name: &str,
    ) -> Result<Option<FunctionMeasures>> {
        let query = format!("{FUNCTIONS} AND function = ? AND module = ?");
        Ok(self.select(&query, params![run.0, name, module.0], function)?.pop())
    }

    pub fn modules(&self, run: RunId) -> Result<Vec<Module>> {
        self.list(run, "modules")
    }

    pub fn threads(&self, run: RunId) -> Result<Vec<Thread>> {
        self.list(run, "threads")
    }

    pub fn stats(&self, run: RunId) -> Result<Vec<StatCount>> {
        self.list(run, "stats")
    }

    pub(super) fn list<T: DeserializeOwned>(&self, run: RunId, name: &str) -> Result<Vec<T>> {
        let query = "SELECT rows FROM lists WHERE run = ? AND name = ?";
        let mut lists = self.select(query, params![run.0, name], |row| row.json("rows"))?;
        Ok(lists.pop().unwrap_or_default())
    }

    pub(super) fn select<T>(
        &self,
        query: &str,
        parameters: impl Params,
        convert: impl FnMut(&Record<'_>) -> Result<T, ColumnError>,
    ) -> Result<Vec<T>> {
        connection::select(&self.connection, query, parameters, convert)
            .map_err(explain(&self.path))
    }
}

fn line(row: &Record<'_>) -> Result<LineMeasures, ColumnError> {
    let FunctionMeasures { file, function, module, measures } = function(row)?;
    Ok(LineMeasures { file, line: row.get("line")?, function, module, measures })
}

fn function(row: &Record<'_>) -> Result<FunctionMeasures, ColumnError> {
    let (file, function, module) = (row.get("file")?, row.get("function")?, row.get("module")?);
    Ok(FunctionMeasures { file, function, module, measures: row.json("measures")? })
}
