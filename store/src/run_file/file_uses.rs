//! Reads what a run did with its files.

use super::RunFile;
use crate::Result;
use crate::database::quote;
use itertools::Itertools;
use memlens_rows::FileUse;

/// A burst's accesses to one page count as one.
const USES: &str = "
    SELECT path, 'fault' AS kind, time_ns, file_offset, 1 AS bytes, CASE WHEN major THEN duration_ns END AS wait
    FROM stored.faults
    UNION ALL
    SELECT path, kind, time_ns, file_offset, bytes, CASE kind WHEN 'read' THEN duration_ns END
    FROM stored.io WHERE kind IN ('read', 'readahead')
    UNION ALL
    SELECT DISTINCT m.path, 'access', b.time_ns, (a.addr - m.addr + m.file_offset) // 4096 * 4096, 1, NULL
    FROM stored.accesses a JOIN stored.bursts b ON a.burst = b.id
    JOIN stored.file_mappings m ON m.burst = b.id AND a.addr >= m.addr AND a.addr < m.addr + m.bytes";

impl RunFile {
    /// The files that the run read or mapped, and did not write.
    pub fn used_files(&self) -> Result<Vec<String>> {
        let query = format!(
            "SELECT path FROM ({USES}) WHERE path IS NOT NULL
             EXCEPT SELECT path FROM stored.io WHERE kind = 'write' ORDER BY path"
        );
        self.select(&query, |row| row.only())
    }

    /// In order of time.
    pub fn file_uses(&self, path: &str) -> Result<Vec<FileUse>> {
        self.rows(&format!(
            "SELECT kind, time_ns, file_offset, bytes, greatest(wait, 0) AS wait_ns FROM ({USES})
             WHERE path = {} AND time_ns IS NOT NULL AND file_offset >= 0 AND bytes > 0
             ORDER BY time_ns, file_offset",
            quote(path)
        ))
    }

    /// The most pages that one process touched outside any file, in bytes. Huge pages count as small.
    pub fn anonymous_bytes(&self) -> Result<u64> {
        let query = "SELECT count(DISTINCT addr // 4096) * 4096 FROM stored.faults
                     WHERE path IS NULL GROUP BY pid ORDER BY 1 DESC LIMIT 1";
        Ok(self.value(query)?.unwrap_or(0))
    }

    /// The start and the end of each wait for storage. If one thread alone used `paths`, also of
    /// the times that it waited for a processor.
    pub fn waits(&self, paths: &[&str]) -> Result<Vec<(i64, i64)>> {
        let paths = paths.iter().map(|path| quote(path)).chain(["NULL".into()]).join(", ");
        let query = format!(
            "WITH users AS (
                 SELECT thread FROM stored.faults WHERE path IN ({paths})
                 UNION SELECT thread FROM stored.io WHERE kind = 'read' AND path IN ({paths}))
             SELECT time_ns, time_ns + duration_ns AS end_ns FROM stored.waits
             WHERE thread IN (FROM users)
                 AND (reason = 'io' OR reason = 'preempted' AND (SELECT count(*) FROM users) = 1)"
        );
        self.select(&query, |row| Ok((row.get("time_ns")?, row.get("end_ns")?)))
    }

    /// Of a traced run: the CPU time outside major faults, and how much of that went to other faults
    /// and to system calls.
    pub fn traced_cpu(&self) -> Result<Option<(f64, f64)>> {
        let query = "WITH sums AS (SELECT
                (SELECT coalesce(sum(duration_ns), 0) FROM stored.faults WHERE major) AS major,
                (SELECT coalesce(sum(duration_ns), 0) FROM stored.faults WHERE NOT major) AS minor,
                (SELECT coalesce(sum(duration_ns), 0) FROM stored.syscalls) AS calls,
                (SELECT coalesce(sum(duration_ns), 0) FROM stored.waits WHERE reason = 'io') AS io,
                (SELECT coalesce(sum(duration_ns), 0) FROM stored.waits WHERE reason = 'sleep') AS sleep)
            SELECT (value - greatest(major - io, 0))::DOUBLE AS cpu_ns,
                greatest(minor + greatest(calls - sleep, 0) - greatest(io - major, 0), 0)::DOUBLE AS kernel_ns
            FROM stored.metrics, sums WHERE name = 'traced_cpu_ns'";
        Ok(self.select(query, |row| Ok((row.get("cpu_ns")?, row.get("kernel_ns")?)))?.pop())
    }

    /// When decoding began, and the program's own figure for the milliseconds of a token.
    pub fn decoding(&self) -> Result<(Option<i64>, Option<f64>)> {
        let query = "SELECT
            (SELECT min(start_ns) FROM stored.zones WHERE kind = 'phase' AND name ILIKE 'decod%') AS start_ns,
            (SELECT min(value) FROM stored.metrics WHERE name = 'tbt_ms' AND value > 0) AS token_ms";
        let mut rows =
            self.select(query, |row| Ok((row.get("start_ns")?, row.get("token_ms")?)))?;
        Ok(rows.pop().unwrap_or_default())
    }
}
