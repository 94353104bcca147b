//! Completes the stacks that lack their outer callers, from whole ones that were seen near in time.

use super::calls::{Calls, Chain};
use super::workers::{Sighting, nearest};
use memlens_rows::{CallId, LocationId};
use rustc_hash::FxHashMap;

/// By location: when a whole stack had a call there, and which.
pub struct SeenCalls(FxHashMap<LocationId, Vec<(u64, CallId)>>);

impl SeenCalls {
    pub fn of(calls: &Calls<'_, '_>, sightings: &[Sighting]) -> Self {
        let mut seen = FxHashMap::<LocationId, Vec<(u64, CallId)>>::default();
        let mut latest_sighting = vec![usize::MAX; calls.rows.len()];
        for (number, Sighting { time_ns, chains, .. }) in sightings.iter().enumerate() {
            for chain in chains.chunk_by(|a, b| a == b).map(|same| same[0]).filter(|it| !it.is_cut)
            {
                let is_new = |call: &CallId| {
                    std::mem::replace(&mut latest_sighting[call.index()], number) != number
                };
                for call in calls.outward(chain).take_while(is_new) {
                    seen.entry(calls.rows[call.index()].location)
                        .or_default()
                        .push((*time_ns, call));
                }
            }
        }
        seen.values_mut().for_each(|seen| seen.sort_unstable());
        Self(seen)
    }

    /// The chain under which the function at `location` was seen to call from there.
    pub fn outside(
        &self,
        calls: &Calls<'_, '_>,
        location: LocationId,
        time_ns: u64,
    ) -> Option<Chain> {
        let call = nearest(self.0.get(&location)?, time_ns)?;
        Some(Chain { call: calls.rows[call.index()].parent, is_cut: false })
    }
}

pub fn complete(calls: &mut Calls<'_, '_>, sightings: &mut [Sighting]) {
    if calls.facts.iter().all(|facts| !facts.is_cut) {
        return;
    }
    let (seen, mut moved) = (SeenCalls::of(calls, sightings), FxHashMap::default());
    for Sighting { time_ns, chains, .. } in sightings {
        for same in chains.chunk_by_mut(|a, b| a == b).filter(|same| same[0].is_cut) {
            let chain = same[0];
            let outermost = chain.call.map(|call| calls.facts[call.index()].outermost_location);
            if let Some(base) =
                outermost.and_then(|location| seen.outside(calls, location, *time_ns))
            {
                same.fill(
                    *moved.entry((chain, base)).or_insert_with(|| calls.rebased(chain, None, base)),
                );
            }
        }
    }
}
