//! The rows of a run that the catalog keeps a copy of.

use crate::packed_rows::PackedRows;
use crate::zone_times::ZoneTimes;
use memlens_rows::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

/// Which line is charged for code that was inlined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The innermost frame, as in the `lines` view. Only the files of libraries are indexed so.
    Innermost,
    /// The user's own line, as in the `project_lines` view.
    Project,
}

impl Scope {
    pub(crate) fn bit(self) -> u8 {
        match self {
            Self::Innermost => 1,
            Self::Project => 2,
        }
    }
}

#[derive(Default)]
pub(crate) struct Index {
    pub modules: Vec<Module>,
    pub files: Vec<SourceFile>,
    pub threads: Vec<Thread>,
    pub stats: Vec<StatCount>,
    /// A line that is the same in both scopes is there once.
    pub lines: PackedRows,
    /// For each of `lines`: the bits of its scopes.
    pub scopes: Vec<u8>,
    /// By the hash of a line: its place in `lines`.
    line_numbers: FxHashMap<u64, usize>,
    pub totals: Totals,
    pub columns: Vec<ColumnMeasures>,
    pub functions: PackedRows,
    pub zones: ZoneTimes,
}

impl Index {
    pub fn add(&mut self, batch: Batch<'_>) -> io::Result<()> {
        match batch {
            Batch::Modules(rows) => self.modules.extend_from_slice(rows),
            Batch::Files(rows) => self.files.extend_from_slice(rows),
            Batch::Threads(rows) => self.threads.extend_from_slice(rows),
            Batch::Stats(rows) => self.stats.extend_from_slice(rows),
            Batch::Lines(rows) => self.add_lines(rows, Scope::Innermost)?,
            Batch::ProjectLines(rows) => {
                self.totals += Totals::of(rows.iter().map(|row| &row.measures));
                self.add_lines(rows, Scope::Project)?;
            }
            Batch::Functions(rows) => {
                for FunctionMeasures { file, function, module, measures } in rows {
                    self.functions.push(*file, None, function.as_deref(), *module, measures)?;
                }
            }
            Batch::Columns(rows) => self.columns.extend_from_slice(rows),
            Batch::Zones(rows) => rows.iter().for_each(|zone| self.zones.add(zone)),
            _ => {}
        }
        Ok(())
    }

    fn add_lines(&mut self, rows: &[LineMeasures], scope: Scope) -> io::Result<()> {
        let project =
            FxHashSet::from_iter(self.files.iter().filter(|it| it.is_project).map(|it| it.id));
        for row @ LineMeasures { file, line, function, module, measures } in rows {
            if scope == Scope::Innermost && file.is_some_and(|file| project.contains(&file)) {
                continue;
            }
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(row);
            let number = *self.line_numbers.entry(hash).or_insert(self.scopes.len());
            if number == self.scopes.len() {
                self.lines.push(*file, *line, function.as_deref(), *module, measures)?;
                self.scopes.push(0);
            }
            self.scopes[number] |= scope.bit();
        }
        Ok(())
    }
}
