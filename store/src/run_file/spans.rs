//! Reads back all that has a place in time: zones, faults, transfers, marks and readings.

use super::{Filter, RunFile, ZoneFilter};
use crate::Result;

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

impl RunFile {
    /// The texts are borrowed, since a run may have many millions of rows and few names.
    pub fn each_span(&self, source: SpanSource<'_>, mut visit: impl FnMut(Span<'_>)) -> Result<()> {
        let (columns, table, condition) = match source {
            SpanSource::Zones(filter) => (
                "kind, name, track, parent, start_ns, duration_ns, self_ns",
                "zones",
                filter.condition(),
            ),
            SpanSource::Faults(filter) => (
                "CASE major WHEN true THEN 'major' WHEN false THEN 'minor' ELSE 'page' END AS kind,
                 path AS name, NULL AS track, NULL AS parent, time_ns AS start_ns, 0 AS duration_ns,
                 NULL AS self_ns",
                "faults",
                filter.event_condition(),
            ),
            SpanSource::Transfers(filter) => (
                "kind, path AS name, NULL AS track, NULL AS parent, time_ns AS start_ns,
                 coalesce(duration_ns, 0) AS duration_ns, NULL AS self_ns",
                "io",
                filter.event_condition(),
            ),
            SpanSource::Marks(filter) => (
                "kind, name, track, NULL AS parent, time_ns AS start_ns, 0 AS duration_ns, NULL AS self_ns",
                "marks",
                filter.time_condition("time_ns"),
            ),
        };
        self.select(&format!("SELECT {columns} FROM stored.{table} WHERE {condition}"), |row| {
            visit(Span {
                kind: &row.text("kind")?.unwrap_or_default(),
                name: &row.text("name")?.unwrap_or_default(),
                track: row.text("track")?.as_deref(),
                parent: row.text("parent")?.as_deref(),
                start_ns: row.get("start_ns")?,
                duration_ns: row.get("duration_ns")?,
                self_ns: row.get("self_ns")?,
            });
            Ok(())
        })?;
        Ok(())
    }

    /// Each counter's least and greatest reading in each of `steps` equal runs of its readings, so
    /// that no peak is lost. In order of name.
    pub fn counter_outlines(&self, filter: &Filter, steps: u64) -> Result<Vec<CounterOutline>> {
        let query = format!(
            "SELECT name, unit, count(*) AS readings, arg_min(time_ns, value) AS least_ns,
                 min(value) AS least, arg_max(time_ns, value) AS most_ns, max(value) AS most
             FROM (SELECT *, ntile({steps}) OVER (PARTITION BY name, unit ORDER BY time_ns) AS step
                   FROM stored.counters WHERE isfinite(value) AND {})
             GROUP BY name, unit, step ORDER BY name, unit, step",
            filter.time_condition("time_ns")
        );
        let mut outlines: Vec<CounterOutline> = Vec::new();
        self.select(&query, |row| {
            let (name, unit, readings) = (row.get("name")?, row.get("unit")?, row.get("readings")?);
            let mut points = vec![
                (row.get("least_ns")?, row.get("least")?),
                (row.get("most_ns")?, row.get("most")?),
            ];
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
