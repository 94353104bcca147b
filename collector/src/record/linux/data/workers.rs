//! Gives OpenMP's workers the stack of the thread that they work for.
//!
//! That thread runs the same body, and only its stack has the line that began the parallel region.

use super::calls::{Calls, Chain};
use memlens_rows::{CallId, Text};
use rustc_hash::FxHashMap;

/// The chains that one burst or one timer sample has.
pub struct Sighting {
    pub pid: u32,
    pub time_ns: u64,
    pub chains: Vec<Chain>,
}

pub fn attach(calls: &mut Calls<'_, '_>, sightings: &mut [Sighting]) {
    if calls.facts.iter().all(|facts| facts.body_entry.is_none()) {
        return;
    }
    let entry_of = |calls: &Calls, chain: &Chain| {
        let entry = calls.facts[chain.call?.index()].body_entry?;
        let body = calls.rows[entry.index()].callee.clone()?;
        Some((entry, body, calls.facts[entry.index()].project_call.is_some()))
    };
    // By process and body: when the project was seen to enter it, and through which call.
    let mut entries = FxHashMap::<(u32, Text), Vec<(u64, CallId)>>::default();
    for Sighting { pid, time_ns, chains } in &*sightings {
        for chain in chains.chunk_by(|a, b| a == b).map(|same| &same[0]) {
            if let Some((entry, body, true)) = entry_of(calls, chain) {
                entries.entry((*pid, body)).or_default().push((*time_ns, entry));
            }
        }
    }
    entries.values_mut().for_each(|seen| seen.sort_unstable());
    let mut moved = FxHashMap::default();
    for Sighting { pid, time_ns, chains } in sightings {
        for same in chains.chunk_by_mut(|a, b| a == b) {
            let Some((entry, body, false)) = entry_of(calls, &same[0]) else { continue };
            let Some(own) = entries.get(&(*pid, body)).and_then(|seen| nearest(seen, *time_ns))
            else {
                continue;
            };
            let chain = same[0];
            same.fill(
                *moved
                    .entry((chain, own))
                    .or_insert_with(|| calls.rebased(chain, Some(entry), calls.chain_of(own))),
            );
        }
    }
}

/// Of calls that are in order of time.
pub fn nearest(seen: &[(u64, CallId)], time_ns: u64) -> Option<CallId> {
    let later = seen.partition_point(|it| it.0 < time_ns);
    let around = seen[later.saturating_sub(1)..].iter().take(2);
    around.min_by_key(|it| it.0.abs_diff(time_ns)).map(|it| it.1)
}
