//! Reads a bounded share of a run's sites and accesses, however many it has.

use super::cells::LOADS_AND_STORES;
use super::{Filter, RunFile};
use crate::Result;
use itertools::Itertools;
use memlens_rows::{LocationId, Measures, ModuleAddress, RuntimeAddress, SiteId, row};

row! {
    #[derive(Debug, Clone, PartialEq)]
    pub struct MeasuredSite {
        pub location: LocationId,
        pub ip: ModuleAddress,
        pub instruction: String,
        pub measures: Measures,
        /// The sites of its location, with those that were not read.
        pub peers: u64,
    }

    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct SampledAddress {
        pub pid: u32,
        pub addr: RuntimeAddress,
        pub site: SiteId,
        pub time_ns: Option<i64>,
        /// Of its burst, or of the hardware sample, among the others.
        pub order: i64 as ["turn"],
        /// The accesses of the run that it stands for.
        pub weight: f64,
    }
}

impl RunFile {
    /// The `most` costliest sites of each location, of those whose instruction is known.
    pub fn sites_at(&self, locations: &[LocationId], most: usize) -> Result<Vec<MeasuredSite>> {
        if locations.is_empty() {
            return Ok(Vec::new());
        }
        let ids = locations.iter().map(|id| id.0).join(", ");
        let query = format!(
            "SELECT location, ip, instruction, loads, stores, o.*,
                 count(*) OVER (PARTITION BY location) AS peers
             FROM (SELECT s.*, f.instruction FROM stored.sites s JOIN stored.forms f ON f.id = s.form) s
             JOIN stored.site_outcomes m ON m.site = s.id JOIN stored.outcomes o ON o.id = m.outcome
             WHERE location IN (SELECT unnest([{ids}])) AND instruction <> ''
             QUALIFY row_number() OVER (
                 PARTITION BY location ORDER BY cost_ns DESC NULLS LAST, greatest(loads, stores) DESC, ip
             ) <= {most}"
        );
        self.rows(&query)
    }

    pub fn function_of(&self, site: SiteId) -> Result<Option<String>> {
        let query = format!(
            "SELECT function FROM stored.sites s JOIN stored.locations l ON l.id = s.location
             WHERE s.id = {}",
            site.0
        );
        Ok(self.value(&query)?.flatten())
    }

    /// An even selection, if the filter has more than about `most`. The weights allow for that.
    pub fn sampled_addresses(&self, filter: &Filter, most: u64) -> Result<Vec<SampledAddress>> {
        let rows = format!(
            "FROM (
                 SELECT b.pid, b.thread, a.addr, a.site, a.kind, b.time_ns, b.id AS turn, a.seq, b.weight
                 FROM stored.accesses a JOIN stored.bursts b ON a.burst = b.id
                 UNION ALL
                 -- Beside bursts, hardware samples would stand for the same accesses again.
                 SELECT pid, thread, addr, site, kind, time_ns, row_number() OVER (), 0, weight
                 FROM stored.hardware_samples WHERE addr IS NOT NULL AND NOT EXISTS (FROM stored.bursts)
             ) WHERE kind IN {LOADS_AND_STORES} AND {}",
            filter.event_condition()
        );
        let count = self.value::<u64>(&format!("SELECT count(*) {rows}"))?.unwrap_or(0);
        let one_in = count.div_ceil(most.max(1)).max(1);
        self.rows(&format!(
            "SELECT coalesce(pid, 0) AS pid, addr, site, time_ns, turn,
                 greatest(weight, 1)::DOUBLE * {one_in} AS weight
             {rows} AND hash(turn * 1000003 + seq) % {one_in} = 0"
        ))
    }
}
