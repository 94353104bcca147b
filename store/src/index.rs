//! The rows of a run that the catalog keeps a copy of.

use crate::Scope;
use crate::packed_rows::{IndexRow, PackedRows};
use crate::zone_times::ZoneTimes;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

#[derive(Debug, Clone, Default, PartialEq)]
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
    totals: Totals,
    pub columns: Vec<ColumnMeasures>,
    pub functions: PackedRows,
    pub zones: ZoneTimes,
}

fn pack(
    rows: &mut PackedRows,
    (file, line): (Option<FileId>, Option<u32>),
    function: Option<&str>,
    ModuleId(module): ModuleId,
    measures: &Measures,
) -> io::Result<()> {
    let (file, totals) = (file.map(|file| file.0), Totals::of([measures]));
    let measures = &serde_json::to_string(measures)?;
    rows.push(IndexRow { file, line, function, module, totals, measures })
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
                self.totals = [self.totals, Totals::of(rows.iter().map(|row| &row.measures))]
                    .into_iter()
                    .sum();
                self.add_lines(rows, Scope::Project)?;
            }
            Batch::Functions(rows) => {
                for FunctionMeasures { function, module, measures } in rows {
                    pack(
                        &mut self.functions,
                        (None, None),
                        function.as_deref(),
                        *module,
                        measures,
                    )?;
                }
            }
            Batch::Columns(rows) => self.columns.extend_from_slice(rows),
            Batch::Zones(rows) => {
                for zone in rows {
                    if let (Some(file), Some(line @ 1..), Some(duration_ns)) =
                        (&zone.file, zone.line, zone.duration_ns)
                    {
                        self.zones.add(
                            file,
                            line,
                            &zone.name,
                            duration_ns,
                            zone.calls.unwrap_or(1),
                        );
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_lines(&mut self, rows: &[LineMeasures], scope: Scope) -> io::Result<()> {
        for row @ LineMeasures { file, line, function, module, measures } in rows {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(row);
            let number = *self.line_numbers.entry(hash).or_insert(self.scopes.len());
            if number == self.scopes.len() {
                pack(&mut self.lines, (*file, *line), function.as_deref(), *module, measures)?;
                self.scopes.push(0);
            }
            self.scopes[number] |= scope.bit();
        }
        Ok(())
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }
}
