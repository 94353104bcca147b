//! Reads back all that has a place in time: zones, faults, transfers, marks and readings.

use super::read::wide;
use super::{Filter, RunFile, ZoneFilter};
use crate::Result;
use duckdb::types::ValueRef;

/// DuckDB's crate panics on a NULL that has no type.
const NO_TEXT: &str = "NULL::VARCHAR";

#[derive(Debug, Clone, Copy)]
pub enum SpanSource<'a> {
    Zones(&'a ZoneFilter),
    /// Of the kinds `major` and `minor`, or `page` if that is unknown, and named after their file.
    Faults(&'a Filter),
    /// Named after their file.
    Transfers(&'a Filter),
    /// They know no thread id, so only the filter's times apply.
    Marks(&'a Filter),
}

/// A zone, or another event in the shape of one. An instant lasts 0 ns.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub track: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub start_ns: Option<i64>,
    pub duration_ns: Option<u64>,
    pub self_ns: Option<u64>,
}

/// A counter over time.
#[derive(Debug, Clone, PartialEq)]
pub struct CounterOutline {
    pub name: String,
    pub unit: Option<String>,
    pub readings: u64,
    /// Times and values, in order of time.
    pub points: Vec<(i64, f64)>,
}

impl Filter {
    /// For a table with `time_ns` and `thread`.
    pub(super) fn event_condition(&self) -> String {
        let mut parts = vec![self.time_condition("time_ns")];
        parts.extend(list(&self.threads).map(|ids| format!("thread IN ({ids})")));
        parts.extend(list(&self.pids).map(|ids| {
            format!("thread IN (SELECT thread FROM stored.threads WHERE pid IN ({ids}))")
        }));
        parts.join(" AND ")
    }
}

/// `None` for no ids.
pub(super) fn list(ids: &[u32]) -> Option<String> {
    (!ids.is_empty()).then(|| Vec::from_iter(ids.iter().map(u32::to_string)).join(", "))
}

impl RunFile {
    /// The texts are borrowed, since a run may have many millions of rows and few names.
    pub fn each_span(&self, source: SpanSource<'_>, mut visit: impl FnMut(Span<'_>)) -> Result<()> {
        let query = match source {
            SpanSource::Zones(filter) => format!(
                "SELECT kind, name, track, parent, start_ns, duration_ns, self_ns
                 FROM stored.zones WHERE {}",
                filter.condition()
            ),
            SpanSource::Faults(filter) => format!(
                "SELECT CASE major WHEN true THEN 'major' WHEN false THEN 'minor' ELSE 'page' END,
                     path, {NO_TEXT}, {NO_TEXT}, time_ns, 0::BIGINT, NULL::BIGINT
                 FROM stored.faults WHERE {}",
                filter.event_condition()
            ),
            SpanSource::Transfers(filter) => format!(
                "SELECT kind, path, {NO_TEXT}, {NO_TEXT}, time_ns, coalesce(duration_ns, 0), NULL::BIGINT
                 FROM stored.io WHERE {}",
                filter.event_condition()
            ),
            SpanSource::Marks(filter) => format!(
                "SELECT kind, name, track, {NO_TEXT}, time_ns, 0::BIGINT, NULL::BIGINT
                 FROM stored.marks WHERE {}",
                filter.time_condition("time_ns")
            ),
        };
        self.select(&query, |row| {
            let text = |column: usize| match row.get_ref(column) {
                Ok(ValueRef::Text(bytes)) => std::str::from_utf8(bytes).ok(),
                _ => None,
            };
            visit(Span {
                kind: text(0).unwrap_or_default(),
                name: text(1).unwrap_or_default(),
                track: text(2),
                parent: text(3),
                start_ns: row.get(4)?,
                duration_ns: wide(row, 5)?,
                self_ns: wide(row, 6)?,
            });
            Ok(())
        })?;
        Ok(())
    }

    /// Each counter's least and greatest reading in each of `steps` equal runs of its readings, so
    /// that no peak is lost. In order of name.
    pub fn counter_outlines(&self, filter: &Filter, steps: u64) -> Result<Vec<CounterOutline>> {
        let query = format!(
            "SELECT name, unit, count(*), arg_min(time_ns, value), min(value), arg_max(time_ns, value), max(value)
             FROM (SELECT *, ntile({steps}) OVER (PARTITION BY name, unit ORDER BY time_ns) AS step
                   FROM stored.counters WHERE isfinite(value) AND {})
             GROUP BY name, unit, step ORDER BY name, unit, step",
            filter.time_condition("time_ns")
        );
        let mut outlines: Vec<CounterOutline> = Vec::new();
        self.select(&query, |row| {
            let (name, unit, readings) = (row.get(0)?, row.get(1)?, row.get(2)?);
            let mut points = vec![(row.get(3)?, row.get(4)?), (row.get(5)?, row.get(6)?)];
            points.sort_by_key(|point: &(i64, f64)| point.0);
            points.dedup();
            match outlines.last_mut().filter(|last| last.name == name && last.unit == unit) {
                Some(last) => {
                    last.readings += readings;
                    last.points.append(&mut points);
                }
                None => outlines.push(CounterOutline { name, unit, readings, points }),
            }
            Ok(())
        })?;
        Ok(outlines)
    }
}
