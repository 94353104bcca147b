//! Sums a run's sampled accesses by site and thread.

use super::{Filter, RunFile};
use crate::Result;
use memlens_rows::table::Columns;
use memlens_rows::{SiteId, row};

/// The [kinds](memlens_rows::AccessKind) of access that are no prefetch.
pub(super) const LOADS_AND_STORES: &str = "(0, 1)";

row! {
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
}

impl RunFile {
    pub fn site_samples(&self, filter: &Filter) -> Result<Vec<SiteSamples>> {
        let in_time = filter.time_condition("time_ns");
        let query = format!(
            "SELECT site, pid, thread, coalesce({in_time}, false) AS inside,
                 count(*) AS samples, sum(weight) AS weight
             FROM (
                 SELECT a.site, a.kind, b.pid, b.thread, b.time_ns, b.weight
                 FROM stored.accesses a JOIN stored.bursts b ON a.burst = b.id
                 UNION ALL
                 -- Beside bursts, hardware samples would stand for the same accesses again.
                 SELECT site, kind, coalesce(pid, 0), coalesce(thread, 0), time_ns, weight
                 FROM stored.hardware_samples WHERE NOT EXISTS (FROM stored.bursts)
             )
             WHERE kind IN {LOADS_AND_STORES} GROUP BY ALL ORDER BY ALL"
        );
        self.select(&query, |row| {
            let sums = SiteSamples::from_record(row)?;
            let inside = sums.inside && filter.has_thread(sums.pid, sums.thread);
            Ok(SiteSamples { inside, ..sums })
        })
    }
}
