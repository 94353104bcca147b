//! Sums a run's sampled accesses by site and thread.

use super::RunFile;
use super::tables::{LOAD, STORE};
use crate::Result;
use crate::rows::SiteId;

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
}

impl Filter {
    pub fn is_all(&self) -> bool {
        *self == Self::default()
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
        let mut in_time = String::from("true");
        for (bound, comparison) in [(filter.from_ns, ">="), (filter.to_ns, "<")] {
            if let Some(bound) = bound {
                in_time += &format!(" AND time_ns {comparison} {bound}");
            }
        }
        let query = format!(
            "SELECT site, pid, thread, coalesce({in_time}, false), count(*), sum(weight)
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
