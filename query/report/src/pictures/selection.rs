//! A run, or the part of it that a filter keeps.

use crate::slice::Slice;
use crate::wording::file_and_line;
use memlens_rows::names::short_name;
use memlens_rows::{FileId, FunctionMeasures, LineMeasures, ModuleId, Totals};
use memlens_store::{Catalog, Filter, IndexedFile, Result, RunFile, RunId, Scope, ZoneFilter};
use std::collections::HashMap;

pub struct Selection {
    pub file: RunFile,
    pub filter: Filter,
    /// `None` if the filter cannot be applied to zones, which are then left out.
    pub zones: Option<ZoneFilter>,
    /// Those of the project.
    pub lines: Vec<LineMeasures>,
    pub functions: Vec<FunctionMeasures>,
    pub files: HashMap<FileId, IndexedFile>,
    pub totals: Totals,
    /// Set if there is a filter.
    pub slice: Option<Slice>,
    modules: HashMap<ModuleId, String>,
}

impl Selection {
    pub fn read(
        catalog: &Catalog,
        run: RunId,
        filter: Filter,
        zones: Option<ZoneFilter>,
    ) -> Result<Self> {
        let slice =
            (!filter.is_all()).then(|| Slice::read(catalog, run, filter.clone())).transpose()?;
        let (lines, functions) = match &slice {
            Some(slice) => (slice.lines(), slice.functions()),
            None => (catalog.lines(run, Scope::Project)?, catalog.functions(run)?),
        };
        Ok(Self {
            file: RunFile::open(catalog.store(), run)?,
            files: catalog.files(run)?.into_iter().map(|file| (file.id, file)).collect(),
            modules: catalog.modules(run)?.into_iter().map(|row| (row.id, row.path)).collect(),
            totals: Totals::of(lines.iter().map(|row| &row.measures)),
            filter,
            zones,
            lines,
            functions,
            slice,
        })
    }

    /// The path and the number of a line that has them.
    pub fn place(&self, row: &LineMeasures) -> Option<(&str, u32)> {
        Some((&self.files.get(&row.file?)?.path, row.line?))
    }

    /// As the tables name a line: by its place, or else by its function.
    pub fn line_name(&self, row: &LineMeasures) -> String {
        let (path, line) = self.place(row).unzip();
        let function =
            || short_name(&self.function_name(row.function.as_deref(), Some(row.module)));
        file_and_line(path, line).unwrap_or_else(function)
    }

    /// Without its directory.
    pub fn module_name(&self, module: ModuleId) -> &str {
        self.modules.get(&module).map_or("?", |path| last_name(path))
    }

    /// A function that has no name goes by its module's.
    pub fn function_name(&self, function: Option<&str>, module: Option<ModuleId>) -> String {
        let nameless = || format!("? in {}", module.map_or("?", |id| self.module_name(id)));
        function.map_or_else(nameless, Into::into)
    }
}

pub(super) fn last_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
