//! The keys of the rows that reports show.

use crate::source::{FrameOf, Source};
use memlens_rows::{FileId, FunctionMeasures, LineMeasures, Location, Measures, ModuleId};

/// A row of `project_lines` or of `functions`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Line(FileId, u32),
    /// The code of a function that has no lines.
    Unlined(ModuleId, Option<String>),
    Function(ModuleId, Option<String>, Option<FileId>),
}

impl Place {
    pub fn of_line(row: &LineMeasures) -> Self {
        match row.file.zip(row.line) {
            Some((file, line)) => Self::Line(file, line),
            None => Self::Unlined(row.module, row.function.clone()),
        }
    }

    pub fn of_function(row: &FunctionMeasures) -> Self {
        Self::Function(row.module, row.function.clone(), row.file)
    }

    /// The project line and the function that code at a location is charged to.
    pub fn of_location(location: &Location, source: &Source) -> [Self; 2] {
        let line = line_row(source, location, Source::project_frame);
        [Self::of_line(&line), Self::of_function(&function_row(location))]
    }
}

/// The row of a location's line, with no measures yet.
pub fn line_row(source: &Source, location: &Location, frame_of: FrameOf) -> LineMeasures {
    let frame = frame_of(source, location.id);
    let (file, line) = frame.and_then(|frame| frame.file.zip(frame.line)).unzip();
    let function = source.function_name(location.id, frame);
    LineMeasures { file, line, function, module: location.module, measures: Measures::default() }
}

pub fn function_row(location: &Location) -> FunctionMeasures {
    FunctionMeasures {
        file: location.function_file,
        function: location.function.as_deref().map(String::from),
        module: location.module,
        measures: Measures::default(),
    }
}
