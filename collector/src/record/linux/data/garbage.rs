//! Charges Go's garbage collector to the lines that allocate.
//!
//! Its threads have no frame of the project's. It runs whenever so many more bytes have been
//! allocated, so each of its samples goes to a line that is drawn by the bytes that it allocates.

use super::calls::{Calls, Chain};
use super::seen_calls::SeenCalls;
use super::workers::Sighting;
use memlens_rows::CallId;
use memlens_tracer::{BlockKind, Callers};
use rustc_hash::FxHashMap;

/// The callee of an allocating line, for its share.
const COLLECTOR: &str = "(garbage collector)";
/// Its multiples, less their whole parts, spread evenly between 0 and 1.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

pub fn is_collector(function: &str) -> bool {
    const STARTS: [&str; 8] =
        ["gc", "scan", "mark", "sweep", "wbBuf", "(*mheap)", "(*sweepLocked)", "(*scavengerState)"];
    function
        .strip_prefix("runtime.")
        .is_some_and(|name| STARTS.iter().any(|start| name.starts_with(start)))
}

pub fn attach(calls: &mut Calls<'_, '_>, sightings: &mut [Sighting]) {
    if calls.facts.iter().all(|facts| !facts.collects_garbage) {
        return;
    }
    let allocating = allocating_calls(calls);
    let Some(&(all_bytes, _)) = allocating.last() else { return };
    // An allocation's own stack ends after a few frames. These are whole.
    let seen = SeenCalls::of(calls, sightings);
    let (mut moved, mut draws) = (FxHashMap::default(), 0.0);
    for Sighting { time_ns, chains, .. } in sightings {
        let mut base = None;
        for same in chains.chunk_by_mut(|a, b| a == b) {
            let (chain, facts) = (same[0], same[0].call.map(|call| calls.facts[call.index()]));
            if facts.is_none_or(|facts| !facts.collects_garbage || facts.project_call.is_some()) {
                continue;
            }
            let base = *base.get_or_insert_with(|| {
                draws += GOLDEN_RATIO;
                let drawn =
                    allocating[allocating.partition_point(|it| it.0 < draws.fract() * all_bytes)].1;
                let location = calls.rows[drawn.index()].location;
                let own = Chain { call: calls.rows[drawn.index()].parent, is_cut: true };
                let outside = seen.outside(calls, location, *time_ns).unwrap_or(own);
                calls.extend(outside, location, Some(COLLECTOR.into()))
            });
            same.fill(
                *moved.entry((chain, base)).or_insert_with(|| calls.rebased(chain, None, base)),
            );
        }
    }
}

/// The project's calls that allocate, each with the bytes of itself and of those before it.
fn allocating_calls(calls: &mut Calls<'_, '_>) -> Vec<(f64, CallId)> {
    let (data, mut bytes, mut allocating) = (calls.data, 0.0, Vec::new());
    for allocation in
        data.allocations.iter().filter(|it| it.kind == BlockKind::Heap && it.bytes > 0)
    {
        let innermost = calls.places.locate(data.calls[allocation.call.0 as usize].place);
        let chain = calls.chain(Callers::Some(allocation.call), innermost);
        if let Some(call) = chain.call.and_then(|call| calls.facts[call.index()].project_call) {
            bytes += allocation.bytes as f64;
            allocating.push((bytes, call));
        }
    }
    allocating
}
