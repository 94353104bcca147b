//! Turns rows into Arrow columns.

use super::{Table, json};
use duckdb::arrow::array::*;
use memlens_rows::{Measures, Pattern};
use std::sync::Arc;

/// Collects the columns of one table.
pub(super) struct Columns<'a, Row> {
    rows: &'a [Row],
    pub table: Table,
}

impl<'a, Row> Columns<'a, Row> {
    pub fn of(name: &'static str, rows: &'a [Row]) -> Self {
        Self { rows, table: Table { name, columns: Vec::new() } }
    }

    pub fn column<A, V>(mut self, name: &'static str, value: impl Fn(&'a Row) -> Option<V>) -> Self
    where
        A: Array + FromIterator<Option<V>> + 'static,
    {
        self.table.columns.push((name, Arc::new(self.rows.iter().map(value).collect::<A>())));
        self
    }

    /// For the columns of large tables: narrow, and with no null mask.
    pub fn ids(mut self, name: &'static str, ids: Vec<u32>) -> Self {
        self.table.columns.push((name, Arc::new(UInt32Array::from(ids))));
        self
    }

    pub fn id(self, name: &'static str, value: impl Fn(&Row) -> u32) -> Self {
        let ids = self.rows.iter().map(value).collect();
        self.ids(name, ids)
    }

    pub fn count(mut self, name: &'static str, value: impl Fn(&Row) -> u64) -> Self {
        let values = self.rows.iter().map(|row| value(row).cast_signed());
        self.table.columns.push((name, Arc::new(Int64Array::from_iter_values(values))));
        self
    }

    pub fn int<V: Into<i64>>(self, name: &'static str, value: impl Fn(&Row) -> Option<V>) -> Self {
        self.column::<Int64Array, i64>(name, |row| value(row).map(Into::into))
    }

    /// Signed, so that users can subtract in SQL. The rare value above 2^63 wraps.
    pub fn wide(self, name: &'static str, value: impl Fn(&Row) -> Option<u64>) -> Self {
        self.int(name, |row| value(row).map(u64::cast_signed))
    }

    pub fn real(self, name: &'static str, value: impl Fn(&Row) -> Option<f64>) -> Self {
        self.column::<Float64Array, f64>(name, value)
    }

    pub fn text<V: AsRef<str>>(
        self,
        name: &'static str,
        value: impl Fn(&'a Row) -> Option<V>,
    ) -> Self {
        self.column::<StringArray, V>(name, value)
    }

    pub fn flag(self, name: &'static str, value: impl Fn(&Row) -> bool) -> Self {
        self.column::<BooleanArray, bool>(name, |row| Some(value(row)))
    }

    pub fn measures(self, of: impl Fn(&Row) -> &Measures) -> Self {
        self.count("loads", |row| of(row).loads).count("stores", |row| of(row).stores).outcome(of)
    }

    pub fn outcome(self, of: impl Fn(&Row) -> &Measures) -> Self {
        self.text("pattern", |row| of(row).pattern.map(Pattern::as_str))
            .int("stride", |row| of(row).stride)
            .wide("footprint_bytes", |row| of(row).footprint_bytes)
            .wide("l1_misses", |row| of(row).l1_misses)
            .wide("l2_misses", |row| of(row).l2_misses)
            .wide("llc_misses", |row| of(row).llc_misses)
            .wide("tlb_misses", |row| of(row).tlb_misses)
            .wide("time_ns", |row| of(row).time_ns)
            .wide("cost_ns", |row| of(row).cost_ns)
            .count("samples", |row| of(row).samples)
            .text("basis", |row| Some(of(row).basis.as_str()))
            .flag("unknown_counts", |row| of(row).detail.unknown_counts)
            .wide("cost_low_ns", |row| Some(of(row).detail.cost_interval_ns?.0))
            .wide("cost_high_ns", |row| Some(of(row).detail.cost_interval_ns?.1))
            .wide("time_samples", |row| of(row).detail.time_samples)
            .wide("fault_ns", |row| of(row).detail.fault_ns)
            .text("finding", |row| json(of(row).detail.finding.as_ref()?))
            .text("finding_kind", |row| {
                let finding = serde_json::to_value(of(row).detail.finding.as_ref()?).ok()?;
                finding["kind"].as_str().map(str::to_owned)
            })
            .text("detail", |row| json(&of(row).detail))
    }
}
