//! The measures of the calling contexts of a profile.

use super::Observed;
use crate::run::Run;
use memlens_rows::{ContextId, ContextMeasures, ContextShare, Totals};

impl Observed {
    /// A site's cost is shared among its contexts as its accesses are.
    pub fn contexts(&self, run: &Run) -> Vec<ContextMeasures> {
        let blank = |id| ContextMeasures {
            context: ContextId(id),
            totals: Totals { time_ns: self.is_timed.then_some(0), ..Totals::default() },
            ..Default::default()
        };
        let mut rows: Vec<_> = (0..self.parents.len() as u32).map(blank).collect();
        for share in &self.shares {
            let cost = self.cost_ns.value(share.site);
            let all = run.numbers.get(share.site).map_or(0, |site| run.accesses(site as usize));
            let part = (share.loads as f64 + share.stores as f64) / all.max(1) as f64;
            let cost_ns = cost.map(|cost| (cost * part).round() as u64);
            let Some(row) = rows.get_mut(share.context.index()) else { continue };
            let time_ns = self.is_timed.then_some(share.time_ns);
            let ContextShare { loads, stores, samples, .. } = *share;
            row.totals += Totals { loads, stores, time_ns, cost_ns, samples, ..Totals::default() };
            row.self_cost_ns = row.totals.cost_ns;
        }
        for (child, parent) in self.parents.iter().enumerate().rev() {
            let (earlier, rest) = rows.split_at_mut(child);
            if let Some(parent) = parent.and_then(|parent| earlier.get_mut(parent.index())) {
                parent.totals += rest[0].totals;
            }
        }
        rows
    }
}
