//! Reads objects and calling contexts back.

use super::{Filter, RunFile};
use crate::Result;
use memlens_rows::table::Columns;
use memlens_rows::*;

impl RunFile {
    pub fn objects(&self) -> Result<Vec<(Object, ObjectMeasures)>> {
        let query = "SELECT * REPLACE (id AS object)
                     FROM stored.objects LEFT JOIN stored.object_measures m ON m.object = id ORDER BY id";
        self.select(query, |row| Ok((Object::from_record(row)?, ObjectMeasures::from_record(row)?)))
    }

    /// In order of id, so parents come before their children.
    pub fn contexts(&self) -> Result<Vec<(Context, ContextMeasures)>> {
        let query = "SELECT * REPLACE (id AS context)
                     FROM stored.contexts LEFT JOIN stored.context_measures m ON m.context = id ORDER BY id";
        self.select(query, |row| {
            Ok((Context::from_record(row)?, ContextMeasures::from_record(row)?))
        })
    }

    pub fn context_spans(&self) -> Result<Vec<ContextSpan>> {
        self.rows("FROM stored.context_spans ORDER BY burst, seq, context")
    }

    /// For a run of format 1: the shares of the bursts that lie inside the filter.
    pub fn burst_shares(&self, filter: &Filter) -> Result<Vec<BurstShare>> {
        let later = "l1_misses l2_misses llc_misses tlb_misses time_samples"
            .split(' ')
            .chain(super::cells::LATER_FIGURES);
        let zeroes = Vec::from_iter(later.map(|name| format!("0::DOUBLE AS {name}"))).join(", ");
        let query = &format!(
            "SELECT s.* REPLACE ({zeroes}), b.pid, b.thread, b.time_ns AS burst_ns
             FROM stored.burst_shares s JOIN stored.bursts b ON b.id = s.burst"
        );
        let shares = self.select(query, |row| {
            let is_inside = filter.has_thread(row.get("pid")?, row.get("thread")?)
                && filter.has_time(row.get("burst_ns")?);
            is_inside.then(|| BurstShare::from_record(row)).transpose()
        })?;
        Ok(shares.into_iter().flatten().collect())
    }
}
