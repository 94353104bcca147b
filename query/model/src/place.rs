//! The keys of the rows that reports show.

use crate::source::Source;
use memlens_rows::{FileId, FunctionMeasures, LineMeasures, ModuleId, Site};

/// A row of `project_lines` or of `functions`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Line(FileId, u32),
    /// The code of a function that has no lines.
    Unlined(ModuleId, Option<String>),
    Function(ModuleId, Option<String>),
}

impl Place {
    pub fn of_line(row: &LineMeasures) -> Self {
        match row.file.zip(row.line) {
            Some((file, line)) => Self::Line(file, line),
            None => Self::Unlined(row.module, row.function.clone()),
        }
    }

    pub fn of_function(row: &FunctionMeasures) -> Self {
        Self::Function(row.module, row.function.clone())
    }

    /// The line and the function that a site is charged to.
    pub fn of_site(site: &Site, source: &Source) -> [Self; 2] {
        let function = source.function_name(site.location, None);
        let frame = source.project_frame(site.location);
        let line = match frame.and_then(|frame| frame.file.zip(frame.line)) {
            Some((file, line)) => Self::Line(file, line),
            None => Self::Unlined(site.module, function.clone()),
        };
        [line, Self::Function(site.module, function)]
    }
}
