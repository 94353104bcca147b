//! Objects and contexts in a part of a run. Footprints do not add up, so those are unknown.

use super::contexts::parent;
use memlens_rows::*;

fn sums(
    count: usize,
    shares: &[BurstShare],
    index: impl Fn(&BurstShare) -> Option<usize>,
) -> Vec<Amount> {
    let mut sums = vec![Amount::default(); count];
    for share in shares {
        if let Some(sum) = index(share).and_then(|index| sums.get_mut(index)) {
            *sum += share.amount;
        }
    }
    sums
}

/// Narrows rows that are in order of id to `shares`, and drops those that have none.
pub fn objects_inside(rows: &mut Vec<(Object, ObjectMeasures)>, shares: &[BurstShare]) {
    let count = rows.last().map_or(0, |row| row.0.id.index() + 1);
    let sums = sums(count, shares, |share| share.object.map(ObjectId::index));
    for (object, measures) in rows.iter_mut() {
        let sum = sums[object.id.index()];
        *measures = ObjectMeasures {
            object: object.id,
            loads: Some(sum.loads.round() as u64),
            stores: Some(sum.stores.round() as u64),
            footprint_bytes: None,
            cost_ns: measures.cost_ns.and(Some(sum.cost_ns.round() as u64)),
            samples: sum.samples,
        };
    }
    rows.retain(|row| row.1.samples > 0 || row.1.cost_ns > Some(0));
}

/// Like [`objects_inside`].
pub fn contexts_inside(rows: &mut Vec<(Context, ContextMeasures)>, shares: &[BurstShare]) {
    let count = rows.last().map_or(0, |row| row.0.id.index() + 1);
    let own = sums(count, shares, |share| share.context.map(ContextId::index));
    let mut all = own.clone();
    for (context, measures) in rows.iter_mut().rev() {
        let (own, sum) = (own[context.id.index()], all[context.id.index()]);
        if let Some(parent) = parent(context) {
            all[parent] += sum;
        }
        measures.self_cost_ns = own.rounded(&measures.totals).cost_ns;
        measures.totals = sum.rounded(&measures.totals);
        measures.footprint_bytes = None;
    }
    rows.retain(|row| row.1.totals.samples > 0 || row.1.totals.time_ns > Some(0));
}
