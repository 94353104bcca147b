//! A unit's line table.

use super::units::text;
use crate::bytes::Reader;
use gimli::{ColumnType, FileEntry, LineProgramHeader, UnitRef};
use rangemap::RangeMap;
use std::{ops::Range, path::PathBuf};

/// Line and column are 0 where they are unknown.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub address: u64,
    pub position: Position,
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    files: Vec<Option<String>>,
    /// Runs of contiguous code, each with its rows in ascending order.
    sequences: Vec<Vec<Row>>,
    by_address: RangeMap<u64, usize>,
}

impl Lines {
    /// Leaves out what lies below `code_start`, where linkers put the code that they discard.
    pub fn parse(unit: UnitRef<'_, Reader>, code_start: u64) -> gimli::Result<Self> {
        let mut lines = Self::default();
        let Some(program) = unit.line_program.clone() else { return Ok(lines) };
        let mut program = program.rows();
        let mut rows = Vec::<Row>::new();
        while let Some((_, row)) = program.next_row()? {
            let address = row.address();
            if row.end_sequence() {
                let rows = std::mem::take(&mut rows);
                let code = rows.first().map_or(address, |first| first.address)..address;
                if code.start >= code_start && !code.is_empty() {
                    lines.by_address.insert(code, lines.sequences.len());
                    lines.sequences.push(rows);
                }
                continue;
            }
            // Of several rows at one address, only the last covers an instruction.
            rows.pop_if(|last| last.address == address);
            let position = Position {
                file: row.file_index().try_into().unwrap_or(u32::MAX),
                line: row.line().and_then(|line| line.get().try_into().ok()).unwrap_or(0),
                column: match row.column() {
                    ColumnType::LeftEdge => 0,
                    ColumnType::Column(column) => column.get().try_into().unwrap_or(0),
                },
            };
            rows.push(Row { address, position });
        }
        let header = program.header();
        lines.files = (0..=header.file_names().len() as u64)
            .map(|index| path(unit, header, header.file(index)?))
            .collect();
        Ok(lines)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.by_address.iter().map(|(range, _)| range.clone())
    }

    /// The rows of the sequence that holds `address`, and the index of its own row.
    pub fn rows_at(&self, address: u64) -> Option<(&[Row], usize)> {
        let rows = &self.sequences[*self.by_address.get(&address)?];
        Some((rows, rows.partition_point(|row| row.address <= address).checked_sub(1)?))
    }

    pub fn file(&self, index: u32) -> Option<&str> {
        self.files.get(index as usize)?.as_deref()
    }
}

/// The files that a unit's line table names.
pub(super) fn paths(unit: UnitRef<'_, Reader>) -> Vec<String> {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Vec::new();
    };
    header.file_names().iter().filter_map(|file| path(unit, header, file)).collect()
}

fn path(
    unit: UnitRef<'_, Reader>,
    header: &LineProgramHeader<Reader>,
    file: &FileEntry<Reader>,
) -> Option<String> {
    let mut path = PathBuf::from(unit.comp_dir.as_ref().map(text).unwrap_or_default());
    // Directory 0 is the compilation directory, and if that is relative it must not be doubled.
    if (file.directory_index() != 0 || unit.comp_dir.is_none())
        && let Some(directory) = file.directory(header)
    {
        path.push(text(&unit.attr_string(directory).ok()?));
    }
    path.push(text(&unit.attr_string(file.path_name()).ok()?));
    path.into_os_string().into_string().ok()
}
