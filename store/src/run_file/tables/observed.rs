//! The tables of hardware samples and of other tools' counts.

use super::{Columns, Table, kind_code};
use duckdb::arrow::array::{BooleanArray, UInt8Array, UInt32Array};
use memlens_rows::*;

/// Stored by their place in this list, which may only grow. The `accesses` view repeats it.
const LEVELS: [Level; 13] = [
    Level::L1,
    Level::FillBuffer,
    Level::L2,
    Level::L3,
    Level::L4,
    Level::Dram,
    Level::RemoteCache,
    Level::RemoteDram,
    Level::FarMemory,
    Level::Uncached,
    Level::L1Miss,
    Level::L2Miss,
    Level::L3Miss,
];

pub(super) fn hardware_samples(rows: &[HardwareSample]) -> Table {
    let level = |level| LEVELS.iter().position(|&each| each == level).map(|code| code as u8);
    Columns::of("hardware_samples", rows)
        .id("site", |row| row.site.0)
        .column::<UInt32Array, u32>("pid", |row| row.pid)
        .column::<UInt32Array, u32>("thread", |row| row.thread)
        .column::<UInt32Array, u32>("cpu", |row| row.cpu)
        .int("time_ns", |row| row.time_ns)
        .count("weight", |row| row.weight)
        .column::<UInt8Array, u8>("kind", |row| Some(kind_code(row.access.kind)))
        .wide("addr", |row| row.access.addr)
        .column::<UInt32Array, u32>("size", |row| row.access.size)
        .column::<UInt32Array, u32>("latency_cycles", |row| row.access.latency_cycles)
        .column::<UInt8Array, u8>("level", |row| row.access.level.and_then(level))
        .column::<BooleanArray, bool>("tlb_miss", |row| row.access.tlb_miss)
        .column::<BooleanArray, bool>("is_locked", |row| row.access.is_locked)
        .table
}

pub(super) fn events(rows: &[EventCount]) -> Table {
    Columns::of("events", rows)
        .id("site", |row| row.site.0)
        .text("name", |row| Some(&row.name))
        .count("value", |row| row.value.cast_unsigned())
        .table
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_view_names_the_levels_in_their_stored_order() {
        let names = super::LEVELS.map(|level| format!("'{}'", level.as_str())).join(", ");
        let view = include_str!("../../sql/views/accesses.sql");
        assert!(view.split_whitespace().collect::<Vec<_>>().join(" ").contains(&names));
    }
}
