//! Reads back what an analysis needs to go over a run again.

use super::RunFile;
use crate::Result;
use memlens_rows::table::Columns;
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// A burst takes as much memory as so many accesses.
const ACCESSES_FOR_A_BURST: u64 = 8;

/// Some or all of a run's bursts, in order.
#[derive(Debug, Clone, Default)]
pub struct StoredBursts {
    pub bursts: Vec<Burst>,
    /// One burst in so many was read, and the weights allow for that.
    pub one_in: u64,
}

impl RunFile {
    /// An even selection of the bursts, if all would have more than about `most` accesses. In a
    /// run without bursts, each hardware sample makes one.
    pub fn bursts(&self, most: u64) -> Result<StoredBursts> {
        let Some(one_in) = self.one_in("accesses", most)? else { return self.single_bursts(most) };
        // By a hash, so that the selection does not fall in step with the program.
        let chosen = |id: &str| format!("hash({id}::BIGINT) % {one_in} = 0");
        let query = format!("FROM stored.bursts WHERE {} ORDER BY id", chosen("id"));
        let mut bursts: Vec<Burst> = self.rows(&query)?;
        bursts.iter_mut().for_each(|burst| burst.weight *= one_in as f64);
        let places: FxHashMap<u32, usize> = bursts.iter().map(|burst| burst.id).zip(0..).collect();
        let query = format!(
            "SELECT * EXCLUDE (run, seq) FROM stored.accesses WHERE {}
             ORDER BY burst, seq",
            chosen("burst")
        );
        self.select(&query, |row| {
            if let Some(&place) = places.get(&row.get("burst")?) {
                bursts[place].accesses.push(Access::from_record(row)?);
            }
            Ok(())
        })?;
        Ok(StoredBursts { bursts, one_in })
    }

    /// `None` if the table is empty.
    fn one_in(&self, table: &str, most: u64) -> Result<Option<u64>> {
        let count = self.value::<u64>(&format!("SELECT count(*) FROM stored.{table}"))?;
        Ok(count.map(|count| count.div_ceil(most.max(1))).filter(|&ratio| ratio > 0))
    }

    fn single_bursts(&self, most: u64) -> Result<StoredBursts> {
        let one_in = self.one_in("hardware_samples", most / ACCESSES_FOR_A_BURST)?.unwrap_or(1);
        let query = format!(
            "SELECT coalesce(pid, 0) AS pid, coalesce(thread, 0) AS thread, cpu, weight, site, addr,
                 coalesce(size, 0) AS size, kind, 0 AS operand FROM stored.hardware_samples
             WHERE addr IS NOT NULL AND hash(time_ns, addr, site) % {one_in} = 0 ORDER BY time_ns, site, addr"
        );
        let mut ids = 0..;
        let bursts = self.select(&query, |row| {
            Ok(Burst {
                id: ids.next().unwrap_or_default(),
                pid: row.get("pid")?,
                thread: row.get("thread")?,
                cpu: row.get("cpu")?,
                time_ns: None,
                weight: row.get::<f64>("weight")? * one_in as f64,
                accesses: vec![Access::from_record(row)?],
            })
        })?;
        Ok(StoredBursts { bursts, one_in })
    }

    pub fn site_patterns(&self) -> Result<Vec<(SiteId, Pattern)>> {
        let query = "SELECT site, pattern FROM stored.site_outcomes m
                     JOIN stored.outcomes o ON o.id = m.outcome WHERE pattern IS NOT NULL";
        let rows =
            self.select(query, |row| Ok(Option::zip(row.get("site")?, row.get("pattern")?)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// The footprint of all sites together.
    pub fn footprint_bytes(&self) -> Result<Option<u64>> {
        self.value("SELECT bytes FROM stored.run_footprint")
    }
}
