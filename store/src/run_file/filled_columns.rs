//! Leaves a large table's columns out of the file until they have a value. DuckDB takes as long to
//! compress a column of NULLs as any other, and [`attach`](super::attach) reads a missing one as NULL.

use super::tables::Table;
use duckdb::arrow::array::Array;
use std::collections::HashMap;

/// Only imports make these large.
const TABLES: [&str; 2] = ["zone_times", "hardware_samples"];
/// If a table's first rows are fewer, not many more will come.
const LEAST_ROWS: usize = 4096;

/// By table, the columns that the file has, in its order.
#[derive(Default)]
pub(super) struct FilledColumns(HashMap<&'static str, Vec<&'static str>>);

impl FilledColumns {
    /// Fits the rows to the file's table, once that has been changed by the script that it returns.
    pub fn fit(&mut self, rows: &mut Table) -> String {
        let (table, mut script) = (rows.name, String::new());
        if !TABLES.contains(&table) {
            return script;
        }
        let is_first = !self.0.contains_key(table);
        let present = self.0.entry(table).or_default();
        for ((name, values), (_, kind)) in rows.columns.iter().zip(rows.schema()) {
            let is_empty = values.null_count() == values.len();
            if is_first && is_empty && values.len() >= LEAST_ROWS {
                script += &format!("ALTER TABLE {table} DROP COLUMN {name};");
            } else if is_first {
                present.push(name);
            } else if !is_empty && !present.contains(name) {
                script += &format!("ALTER TABLE {table} ADD COLUMN {name} {kind};");
                present.push(name);
            }
        }
        rows.columns.retain(|(name, _)| present.contains(name));
        rows.columns.sort_by_key(|(name, _)| present.iter().position(|own| own == name));
        script
    }
}
