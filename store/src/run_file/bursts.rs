//! Reads back what an analysis needs to go over a run again.

use super::RunFile;
use super::packed_semantics::unpack;
use super::read::word;
use super::tables::{LOAD, SEMANTICS, STORE};
use crate::Result;
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// Some or all of a run's bursts, in order.
#[derive(Debug, Clone, Default)]
pub struct StoredBursts {
    pub bursts: Vec<Burst>,
    /// One burst in so many was read, and the weights allow for that.
    pub one_in: u64,
}

fn kind(code: u8) -> AccessKind {
    match code {
        LOAD => AccessKind::Load,
        STORE => AccessKind::Store,
        _ => AccessKind::Prefetch,
    }
}

impl RunFile {
    /// An even selection of the bursts, if all would have more than about `most` accesses. In a
    /// run without bursts, each hardware sample makes one.
    pub fn bursts(&self, most: u64) -> Result<StoredBursts> {
        let Some(one_in) = self.one_in("accesses", most)? else { return self.single_bursts(most) };
        // By a hash, so that the selection does not fall in step with the program.
        let chosen = |id: &str| format!("hash({id}::BIGINT) % {one_in} = 0");
        let query = format!(
            "SELECT id, pid, thread, cpu, time_ns, weight FROM stored.bursts WHERE {} ORDER BY id",
            chosen("id")
        );
        let mut bursts = self.select(&query, |row| {
            Ok(Burst {
                id: row.get(0)?,
                pid: row.get(1)?,
                thread: row.get(2)?,
                cpu: row.get(3)?,
                time_ns: row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned),
                weight: row.get::<_, f64>(5)? * one_in as f64,
                accesses: Vec::new(),
            })
        })?;
        let places: FxHashMap<u32, usize> = bursts.iter().map(|burst| burst.id).zip(0..).collect();
        let query = format!(
            "SELECT burst, site, addr, size, kind, operand FROM stored.accesses WHERE {}
             ORDER BY burst, seq",
            chosen("burst")
        );
        self.select(&query, |row| {
            let access = Access {
                site: SiteId(row.get(1)?),
                addr: row.get::<_, i64>(2)?.cast_unsigned(),
                size: row.get(3)?,
                kind: kind(row.get(4)?),
                operand: row.get(5)?,
            };
            if let Some(&place) = places.get(&row.get(0)?) {
                bursts[place].accesses.push(access);
            }
            Ok(())
        })?;
        Ok(StoredBursts { bursts, one_in })
    }

    /// `None` if the table is empty.
    fn one_in(&self, table: &str, most: u64) -> Result<Option<u64>> {
        let count = self
            .select(&format!("SELECT count(*) FROM stored.{table}"), |row| row.get::<_, u64>(0))?;
        Ok(Some(count.into_iter().sum::<u64>().div_ceil(most.max(1))).filter(|&ratio| ratio > 0))
    }

    fn single_bursts(&self, most: u64) -> Result<StoredBursts> {
        // A burst takes as much memory as several accesses.
        let one_in = self.one_in("hardware_samples", most / 8)?.unwrap_or(1);
        let query = format!(
            "SELECT pid, thread, cpu, weight, site, addr, size, kind FROM stored.hardware_samples
             WHERE addr IS NOT NULL AND hash(time_ns, addr, site) % {one_in} = 0 ORDER BY time_ns, site, addr"
        );
        let mut ids = 0..;
        let bursts = self.select(&query, |row| {
            let number = |column| row.get::<_, Option<u32>>(column).map(Option::unwrap_or_default);
            let (site, addr) = (SiteId(row.get(4)?), row.get::<_, i64>(5)?.cast_unsigned());
            Ok(Burst {
                id: ids.next().unwrap_or_default(),
                pid: number(0)?,
                thread: number(1)?,
                cpu: row.get(2)?,
                time_ns: None,
                weight: row.get::<_, i64>(3)? as f64 * one_in as f64,
                accesses: vec![Access {
                    addr,
                    site,
                    size: number(6)?,
                    kind: kind(row.get(7)?),
                    operand: 0,
                }],
            })
        })?;
        Ok(StoredBursts { bursts, one_in })
    }

    pub fn site_classes(&self) -> Result<Vec<SiteClass>> {
        self.select("SELECT site, class, skipped FROM stored.site_classes", |row| {
            Ok(SiteClass {
                site: SiteId(row.get(0)?),
                class: word(row, 1)?.unwrap_or_default(),
                skipped: row.get(2)?,
            })
        })
    }

    pub fn site_patterns(&self) -> Result<Vec<(SiteId, Pattern)>> {
        let query = "SELECT site, pattern FROM stored.site_outcomes m
                     JOIN stored.outcomes o ON o.id = m.outcome WHERE pattern IS NOT NULL";
        let rows = self.select(query, |row| Ok(Some(SiteId(row.get(0)?)).zip(word(row, 1)?)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub fn huge_pages(&self) -> Result<Vec<HugePages>> {
        let query = "SELECT pid, start_addr, end_addr, from_ns, until_ns FROM stored.huge_pages";
        self.select(query, |row| {
            let unsigned = |column: usize| row.get::<_, i64>(column).map(i64::cast_unsigned);
            Ok(HugePages {
                pid: row.get(0)?,
                addresses: unsigned(1)?..unsigned(2)?,
                times_ns: unsigned(3)?..unsigned(4)?,
            })
        })
    }

    /// The footprint of all sites together.
    pub fn footprint_bytes(&self) -> Result<Option<u64>> {
        Ok(self.select("SELECT bytes FROM stored.run_footprint", |row| row.get(0))?.pop())
    }

    /// The instructions of the busiest functions, without their times.
    pub fn hot_code(&self) -> Result<Vec<Instruction>> {
        let query = format!(
            "SELECT module, ip, length, executions, site, location, {} FROM stored.hot_code",
            SEMANTICS.join(", ")
        );
        self.select(&query, |row| {
            let unsigned = |column: usize| row.get::<_, i64>(column).map(i64::cast_unsigned);
            let mut words = [0; SEMANTICS.len()];
            for (column, word) in (6..).zip(&mut words) {
                *word = unsigned(column)?;
            }
            Ok(Instruction {
                module: ModuleId(row.get(0)?),
                ip: unsigned(1)?,
                length: row.get(2)?,
                executions: unsigned(3)?,
                time_ns: None,
                time_samples: 0,
                site: row.get::<_, Option<u32>>(4)?.map(SiteId),
                location: row.get::<_, Option<u32>>(5)?.map(LocationId),
                semantics: unpack(words),
            })
        })
    }
}
