//! Sums a run's sampled accesses by site and thread.

use super::RunFile;
use super::tables::{LOAD, STORE};
use crate::Result;
use memlens_rows::SiteId;

/// A part of a run. The default is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// Thread ids; empty for all.
    pub threads: Vec<u32>,
    /// Process ids; empty for all.
    pub pids: Vec<u32>,
    pub from_ns: Option<u64>,
    /// Exclusive.
    pub to_ns: Option<u64>,
    /// Sorted spans of time that do not overlap, such as those of a phase; empty for all.
    pub spans: Vec<std::ops::Range<u64>>,
}

impl Filter {
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_all_times(&self) -> bool {
        self.from_ns.is_none() && self.to_ns.is_none() && self.spans.is_empty()
    }

    /// An unknown time lies only in the whole run.
    pub fn has_time(&self, time: Option<u64>) -> bool {
        let Some(time) = time else { return self.has_all_times() };
        let span = self.spans.get(self.spans.partition_point(|span| span.end <= time));
        self.from_ns.is_none_or(|from| time >= from)
            && self.to_ns.is_none_or(|to| time < to)
            && (self.spans.is_empty() || span.is_some_and(|span| span.contains(&time)))
    }

    /// [`Self::has_time`] in SQL.
    pub(super) fn time_condition(&self, column: &str) -> String {
        let mut parts = vec!["true".to_owned()];
        parts.extend(self.from_ns.map(|time| format!("{column} >= {time}")));
        parts.extend(self.to_ns.map(|time| format!("{column} < {time}")));
        let spans = self.spans.iter().map(|span| format!("({}, {})", span.start, span.end));
        parts.extend(spans.reduce(|all, span| all + ", " + &span).map(|spans| {
            format!("EXISTS (FROM (VALUES {spans}) spans(start, stop) WHERE {column} >= start AND {column} < stop)")
        }));
        parts.join(" AND ")
    }

    pub fn has_thread(&self, pid: u32, thread: u32) -> bool {
        (self.pids.is_empty() || self.pids.contains(&pid))
            && (self.threads.is_empty() || self.threads.contains(&thread))
    }
}

/// The sampled accesses of one site in one thread, on one side of a [`Filter`].
#[derive(Debug, Clone, PartialEq)]
pub struct SiteSamples {
    pub site: SiteId,
    pub pid: u32,
    pub thread: u32,
    pub inside: bool,
    pub samples: u64,
    /// The sum of the samples' weights.
    pub weight: f64,
}

impl RunFile {
    pub fn site_samples(&self, filter: &Filter) -> Result<Vec<SiteSamples>> {
        let in_time = filter.time_condition("time_ns");
        let query = format!(
            "SELECT site, pid, thread, coalesce({in_time}, false) AS inside, count(*), sum(weight)
             FROM (
                 SELECT a.site, a.kind, b.pid, b.thread, b.time_ns, b.weight
                 FROM stored.accesses a JOIN stored.bursts b ON a.burst = b.id
                 UNION ALL
                 -- Beside bursts, hardware samples would stand for the same accesses again.
                 SELECT site, kind, coalesce(pid, 0), coalesce(thread, 0), time_ns, weight
                 FROM stored.hardware_samples WHERE NOT EXISTS (FROM stored.bursts)
             )
             WHERE kind IN ({LOAD}, {STORE}) GROUP BY ALL ORDER BY ALL"
        );
        self.select(&query, |row| {
            let (pid, thread) = (row.get(1)?, row.get(2)?);
            Ok(SiteSamples {
                site: SiteId(row.get(0)?),
                pid,
                thread,
                inside: row.get::<_, bool>(3)? && filter.has_thread(pid, thread),
                samples: row.get(4)?,
                weight: row.get(5)?,
            })
        })
    }
}
