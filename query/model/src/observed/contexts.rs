//! The measures of the calling contexts of a profile.

use super::Observed;
use crate::run::Run;
use memlens_rows::{ContextId, ContextMeasures};

impl Observed {
    /// A site's cost is shared among its contexts as its accesses are.
    pub fn contexts(&self, run: &Run) -> Vec<ContextMeasures> {
        let blank = |id| ContextMeasures {
            context: ContextId(id),
            time_ns: self.is_timed.then_some(0),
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
            let (loads, stores, samples) = (share.loads, share.stores, share.samples);
            add(
                row,
                &ContextMeasures { loads, stores, time_ns, cost_ns, samples, ..Default::default() },
            );
            row.self_cost_ns = row.cost_ns;
        }
        for (child, parent) in self.parents.iter().enumerate().rev() {
            let (earlier, rest) = rows.split_at_mut(child);
            if let Some(parent) = parent.and_then(|parent| earlier.get_mut(parent.index())) {
                add(parent, &rest[0]);
            }
        }
        rows
    }
}

fn add(sum: &mut ContextMeasures, part: &ContextMeasures) {
    let known = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
    sum.loads = sum.loads.saturating_add(part.loads);
    sum.stores = sum.stores.saturating_add(part.stores);
    sum.samples = sum.samples.saturating_add(part.samples);
    sum.time_ns = known(sum.time_ns, part.time_ns);
    sum.cost_ns = known(sum.cost_ns, part.cost_ns);
}
