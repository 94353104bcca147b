//! Reads what a run did over time, for drawing.

use super::RunFile;
use crate::Result;
use memlens_rows::row;
use memlens_rows::table::Columns;
use std::ops::Range;

/// All readings of one counter.
#[derive(Debug, Clone, PartialEq)]
pub struct Readings {
    pub name: String,
    pub unit: Option<String>,
    /// Nanoseconds and finite values, in order of time.
    pub points: Vec<(i64, f64)>,
}

row! {
    /// A thread, from its first event to its last.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct ThreadLife {
        pub thread: u32,
        pub span: Range<i64> as ["start_ns", "end_ns"],
    }

    /// A time that a thread was off the processor.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct Absence {
        pub thread: u32,
        pub span: Range<i64> as ["time_ns", "end_ns"],
        pub is_for_io: bool,
    }

    /// What happened in one of many equal parts of a run's time.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct Traffic {
        pub minor_faults: f64,
        pub major_faults: f64,
        /// Of the requests to storage.
        pub read_bytes: f64,
        pub written_bytes: f64,
    }
}

impl RunFile {
    /// In order of name.
    pub fn readings(&self) -> Result<Vec<Readings>> {
        let query = "SELECT name, unit, time_ns, value FROM stored.counters
                     WHERE abs(value) < 1e300 ORDER BY name, time_ns, value";
        let mut all: Vec<Readings> = Vec::new();
        self.select(query, |row| {
            let (name, point): (String, _) =
                (row.get("name")?, (row.get("time_ns")?, row.get("value")?));
            match all.last_mut().filter(|last| last.name == name) {
                Some(last) => last.points.push(point),
                None => all.push(Readings { name, unit: row.get("unit")?, points: vec![point] }),
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// In order of their starts.
    pub fn thread_lives(&self) -> Result<Vec<ThreadLife>> {
        let query = "SELECT thread, min(time_ns) AS start_ns,
                         max(time_ns + coalesce(duration_ns, 0)) AS end_ns FROM (
                         SELECT thread, time_ns, duration_ns FROM stored.faults
                         UNION ALL SELECT thread, time_ns, duration_ns FROM stored.waits
                         UNION ALL SELECT thread, time_ns, duration_ns FROM stored.syscalls)
                     WHERE thread IS NOT NULL AND time_ns IS NOT NULL GROUP BY thread ORDER BY 2, 1";
        self.rows(query)
    }

    /// In order of thread.
    pub fn absences(&self) -> Result<Vec<Absence>> {
        self.rows(
            "SELECT thread, time_ns, time_ns + duration_ns AS end_ns, reason = 'io' AS is_for_io
             FROM stored.waits ORDER BY thread",
        )
    }

    /// When each request to storage was under way.
    pub fn block_requests(&self) -> Result<Vec<Range<i64>>> {
        let query = "SELECT time_ns, time_ns + duration_ns AS end_ns FROM stored.io
                     WHERE kind = 'block' AND time_ns + duration_ns IS NOT NULL";
        self.select(query, |row| Ok(row.get("time_ns")?..row.get("end_ns")?))
    }

    pub fn traffic(&self, time_ns: Range<i64>, parts: usize) -> Result<Vec<Traffic>> {
        let Range { start, end } = time_ns;
        let query = format!(
            "SELECT floor((time_ns::DOUBLE - ({start})) * {parts} / ({end}::DOUBLE - ({start})))::BIGINT AS part,
                 sum(minor)::DOUBLE AS minor_faults, sum(major)::DOUBLE AS major_faults,
                 sum(inward)::DOUBLE AS read_bytes, sum(outward)::DOUBLE AS written_bytes
             FROM (SELECT time_ns, (major IS NOT TRUE)::INT AS minor, (major IS TRUE)::INT AS major,
                       0 AS inward, 0 AS outward FROM stored.faults
                   UNION ALL
                   SELECT time_ns, 0, 0, if(is_write, 0, bytes), if(is_write, bytes, 0) FROM stored.io
                   WHERE kind = 'block' AND bytes IS NOT NULL)
             WHERE time_ns >= {start} AND time_ns < {end} GROUP BY 1"
        );
        let mut all = vec![Traffic::default(); parts];
        self.select(&query, |row| {
            if let Some(part) = all.get_mut(row.get::<u32>("part")? as usize) {
                *part = Traffic::from_record(row)?;
            }
            Ok(())
        })?;
        Ok(all)
    }
}
