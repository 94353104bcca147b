//! Reads phases back, and sums faults and samples by place and by zone.

use super::read::wide;
use super::tables::{LOAD, STORE};
use super::{Filter, RunFile, SiteSamples, quote};
use crate::Result;
use duckdb::Row;
use memlens_rows::{FaultGroup, LocationId, Phase, SiteId, Text};
use std::ops::Range;

const FAULT_SUMS: &str =
    "location, path, coalesce(major, false), count(*), sum(duration_ns)::BIGINT";

fn fault_group(row: &Row<'_>) -> duckdb::Result<FaultGroup> {
    Ok(FaultGroup {
        location: row.get::<_, Option<u32>>(0)?.map(LocationId),
        path: row.get::<_, Option<String>>(1)?.map(Text::from),
        major: row.get(2)?,
        count: row.get(3)?,
        duration_ns: wide(row, 4)?,
    })
}

/// The time in the zones of one kind, as `name, start, stop`. Spans of one name do not overlap.
fn spans(kind: &str) -> String {
    format!(
        "SELECT name, start, stop FROM (
             SELECT name, stop, greatest(start_ns, max(stop) OVER earlier) AS start
             FROM (SELECT name, start_ns, coalesce(start_ns + duration_ns, {}) AS stop
                   FROM stored.zones WHERE kind = {} AND start_ns IS NOT NULL)
             WINDOW earlier AS (PARTITION BY name ORDER BY start_ns, stop ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
         ) WHERE start < stop",
        i64::MAX,
        quote(kind)
    )
}

impl RunFile {
    pub fn phases(&self) -> Result<Vec<Phase>> {
        let query = "SELECT name, duration_ns, cpu_ns, io_wait_ns, minor_faults, major_faults,
                         read_bytes, syscalls, energy_j FROM stored.phases";
        self.select(query, |row| {
            Ok(Phase {
                name: row.get(0)?,
                duration_ns: wide(row, 1)?,
                cpu_ns: wide(row, 2)?,
                io_wait_ns: wide(row, 3)?,
                minor_faults: wide(row, 4)?,
                major_faults: wide(row, 5)?,
                read_bytes: wide(row, 6)?,
                syscalls: wide(row, 7)?,
                energy_j: row.get(8)?,
            })
        })
    }

    /// In order of their starts.
    pub fn phase_spans(&self) -> Result<Vec<(String, Range<u64>)>> {
        let query = format!(
            "SELECT name, greatest(start, 0), greatest(stop, 0) FROM ({}) ORDER BY start",
            spans("phase")
        );
        self.select(&query, |row| Ok((row.get(0)?, row.get(1)?..row.get(2)?)))
    }

    pub fn fault_groups(&self, filter: &Filter) -> Result<Vec<FaultGroup>> {
        let query = format!(
            "SELECT {FAULT_SUMS}, coalesce(pid, 0), coalesce(thread, 0) FROM stored.faults f WHERE {} GROUP BY ALL",
            filter.time_condition("f.time_ns")
        );
        let inside = |row: &Row<'_>| {
            Ok(filter.has_thread(row.get(5)?, row.get(6)?).then_some(fault_group(row)?))
        };
        Ok(self.select(&query, inside)?.into_iter().flatten().collect())
    }

    /// The faults, of any thread, during the zones of each name.
    pub fn faults_by_zone(&self, kind: &str) -> Result<Vec<(String, FaultGroup)>> {
        let query = format!(
            "SELECT {FAULT_SUMS}, name FROM stored.faults JOIN ({}) ON time_ns >= start AND time_ns < stop GROUP BY ALL",
            spans(kind)
        );
        self.select(&query, |row| Ok((row.get(5)?, fault_group(row)?)))
    }

    pub fn samples_by_zone(&self, kind: &str) -> Result<Vec<(String, SiteSamples)>> {
        let query = format!(
            "SELECT name, a.site, b.pid, b.thread, count(*), sum(b.weight) FROM stored.accesses a
             JOIN (FROM stored.bursts JOIN ({}) ON time_ns >= start AND time_ns < stop) b ON a.burst = b.id
             WHERE a.kind IN ({LOAD}, {STORE}) GROUP BY ALL",
            spans(kind)
        );
        self.select(&query, |row| {
            let (site, pid, thread) = (SiteId(row.get(1)?), row.get(2)?, row.get(3)?);
            Ok((
                row.get(0)?,
                SiteSamples {
                    site,
                    pid,
                    thread,
                    inside: true,
                    samples: row.get(4)?,
                    weight: row.get(5)?,
                },
            ))
        })
    }
}
