//! Reads phases back, and sums faults by place and by zone.

use super::{Filter, RunFile};
use crate::Result;
use crate::database::quote;
use memlens_rows::table::Columns;
use memlens_rows::{FaultGroup, ZoneKind};
use std::ops::Range;

/// The columns of a [`FaultGroup`].
const FAULT_SUMS: &str = "location, path, coalesce(major, false) AS major, count(*) AS count,
    sum(duration_ns)::BIGINT AS duration_ns";

/// The time in the zones of one kind, as `name, start, stop`. Spans of one name do not overlap.
pub(super) fn spans(kind: ZoneKind) -> String {
    format!(
        "SELECT name, start, stop FROM (
             SELECT name, stop, greatest(start_ns, max(stop) OVER earlier) AS start
             FROM (SELECT name, start_ns, coalesce(start_ns + duration_ns, {}) AS stop
                   FROM stored.zones WHERE kind = {} AND start_ns IS NOT NULL)
             WINDOW earlier AS (PARTITION BY name ORDER BY start_ns, stop ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
         ) WHERE start < stop",
        i64::MAX,
        quote(kind.as_str())
    )
}

impl RunFile {
    /// In order of their starts.
    pub fn phase_spans(&self) -> Result<Vec<(String, Range<u64>)>> {
        let query = format!(
            "SELECT name, greatest(start, 0) AS since, greatest(stop, 0) AS until FROM ({}) ORDER BY start",
            spans(ZoneKind::Phase)
        );
        self.select(&query, |row| Ok((row.get("name")?, row.get("since")?..row.get("until")?)))
    }

    pub fn fault_groups(&self, filter: &Filter) -> Result<Vec<FaultGroup>> {
        let query = format!(
            "SELECT {FAULT_SUMS}, coalesce(pid, 0) AS pid, coalesce(thread, 0) AS thread
             FROM stored.faults f WHERE {} GROUP BY ALL",
            filter.time_condition("f.time_ns")
        );
        let groups = self.select(&query, |row| {
            let is_inside = filter.has_thread(row.get("pid")?, row.get("thread")?);
            is_inside.then(|| FaultGroup::from_record(row)).transpose()
        })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// The faults, of any thread, during the zones of each name.
    pub fn faults_by_zone(&self, kind: ZoneKind) -> Result<Vec<(String, FaultGroup)>> {
        let query = format!(
            "SELECT {FAULT_SUMS}, name FROM stored.faults JOIN ({}) ON time_ns >= start AND time_ns < stop GROUP BY ALL",
            spans(kind)
        );
        self.select(&query, |row| Ok((row.get("name")?, FaultGroup::from_record(row)?)))
    }
}
