//! The tables of tensors and mapped files.

use super::{Columns, Table};
use memlens_rows::*;

pub(super) fn tensors(rows: &[Tensor]) -> Table {
    Columns::of("tensors", rows)
        .text("path", |row| Some(&row.path))
        .int("subgraph", |row| Some(row.subgraph))
        .int("tensor", |row| Some(row.index))
        .text("name", |row| Some(&row.name))
        .text("shape", |row| Some(row.shape_text()))
        .text("type", |row| Some(&row.data_type))
        .wide("bytes", |row| row.bytes)
        .text("storage", |row| Some(row.storage.as_str()))
        .wide("file_offset", |row| row.file_offset)
        .int("first_op", |row| row.lifetime.map(|life| life.0))
        .int("last_op", |row| row.lifetime.map(|life| life.1))
        .wide("arena_offset", |row| row.arena_offset)
        .wide("scales", |row| row.scales)
        .table
}

pub(super) fn file_mappings(rows: &[FileMapping]) -> Table {
    Columns::of("file_mappings", rows)
        .id("burst", |row| row.burst)
        .wide("addr", |row| Some(row.addr))
        .wide("bytes", |row| Some(row.bytes))
        .text("path", |row| Some(&row.path))
        .wide("file_offset", |row| Some(row.file_offset))
        .table
}
