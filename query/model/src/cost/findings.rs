//! Names the cause of a costly site.

use super::SiteCost;
use super::stalls::{contention, exposed};
use crate::evidence::Evidence;
use crate::misses::{L1, LLC, conflicts, early_return};
use crate::pattern::source_stride;
use itertools::Itertools;
use memlens_rows::{Finding, LINE_BYTES, Pattern};

/// A finding needs memory to take this share of its stretch's time, and this long in all.
const LEAST_SHARE: f64 = 0.3;
const LEAST_COST_NS: f64 = 200_000.0;
/// Hits in L2 that overlap are as good as it gets for most data. In cycles for each access.
const LEAST_STALL: f64 = 0.25;
/// Such a stride leaves a page after four steps, which is too soon for the prefetchers.
const LARGE_STRIDE_BYTES: u64 = 1024;
/// Padding is enough for a sweep that takes at most one such part of L2.
const NEARBY_PARTS: u64 = 8;
/// Packing data that uses no more of each line would save well over half of the traffic.
const MOST_PARTIAL_BYTES: u32 = 24;
/// Memory is so much slower than the caches that this share of a stream makes most of the wait.
const LEAST_MEMORY_SHARE: f64 = 0.25;
/// With so many misses in flight, a prefetch has little left to hide.
const GOOD_OVERLAP: f64 = 4.0;

/// `neighbours` gives the sites of the same location.
pub fn finding(
    evidence: &Evidence,
    site: usize,
    cost: &SiteCost,
    neighbours: impl FnOnce() -> Vec<u32>,
) -> Option<Finding> {
    let (run, machine) = (evidence.run, &evidence.run.machine);
    let (stall, misses) = (cost.stall?, evidence.misses[site]?);
    let events = run.events(site) as f64;
    if cost.cost? < LEAST_COST_NS || stall < LEAST_STALL * machine.cycle_ns * events {
        return None;
    }
    if let Some(sharing) = evidence.sharing[site]
        && contention(evidence, site, sharing) * 2.0 > stall
    {
        let other = run.source.describe(run.sites[sharing.other as usize].location);
        return Some(if sharing.is_false {
            Finding::FalseSharing { other }
        } else {
            Finding::TrueSharing { other }
        });
    }

    // Sharing needs no such proof: it costs little in a run whose threads seldom ran at once.
    if cost.stretch_share < LEAST_SHARE {
        return None;
    }

    let (shape, footprint) = (evidence.shapes[site], &evidence.footprints[site]);
    if evidence.addresses[site].is_bisection() {
        return Some(Finding::BinarySearch);
    }
    // The advice is for the source's loop, however that was unrolled.
    let stride = source_stride(run, &evidence.shapes, &evidence.addresses, site, &neighbours());
    let copies = shape.stride.zip(stride).map_or(1, |(own, source)| own / source) as f64;
    let delays = evidence.timing.delays[site];
    if let (Some(sweep), Some(stride)) = (footprint.sweep, stride)
        && sweep.stride > LINE_BYTES
        && let Some(early) = early_return(sweep, None, LINE_BYTES as f64)
    {
        let caches = machine.caches();
        let conflict = caches.iter().any(|cache| conflicts(sweep.stride, early.steps, cache));
        let fits_nearby =
            early.steps * copies <= (machine.l2.bytes / LINE_BYTES / NEARBY_PARTS) as f64;
        if conflict && fits_nearby {
            return Some(Finding::SetConflicts { stride });
        }
        if sweep.shift > Some(0) {
            return Some(Finding::LargeStride { stride });
        }
    }
    let pages = footprint.blocks(run.page_bits(site)) as u64;
    if delays.walking > delays.fetching + delays.streaming && pages >= machine.tlb_entries.into() {
        return Some(Finding::TlbBound { pages });
    }
    if shape.pattern == Some(Pattern::Chase) || shape.follows_chase {
        return (delays.fetching >= delays.streaming).then_some(Finding::PointerChase);
    }
    let is_from_memory = misses[LLC] > LEAST_MEMORY_SHARE * misses[L1];
    if shape.pattern == Some(Pattern::Strided) && footprint.sweep.is_some() {
        return match (used_bytes(evidence, site), stride) {
            (_, Some(stride)) if stride.unsigned_abs() >= LARGE_STRIDE_BYTES => {
                Some(Finding::LargeStride { stride })
            }
            (used_bytes @ 1..=MOST_PARTIAL_BYTES, _) => Some(Finding::PartialLines { used_bytes }),
            _ => is_from_memory.then_some(Finding::BandwidthBound),
        };
    }
    // Nothing says that the addresses are scattered.
    if shape.pattern != Some(Pattern::Indirect) && evidence.addresses[site].is_orderly() {
        return None;
    }
    let exposed = exposed(evidence, site, misses);
    let in_memory = misses[LLC] * machine.memory_latency_ns;
    if in_memory * 2.0 < exposed || delays.fetching <= delays.streaming {
        return None;
    }
    let is_load = run.sites[site].loads > 0;
    Some(if is_load && delays.dependent * 2.0 > delays.fetching {
        Finding::DependentMisses
    } else if is_load && exposed / stall < GOOD_OVERLAP {
        Finding::ExposedMisses
    } else {
        Finding::ScatteredMisses
    })
}

/// How many bytes of the lines that a site touches are used by anything in the same burst.
fn used_bytes(evidence: &Evidence, site: usize) -> u32 {
    let samples = evidence.samples;
    let own = samples.by_site.get(site);
    let Some(&middle) = own.get(own.len() / 2) else { return 0 };
    let burst = &samples.bursts[samples.events[middle as usize].burst as usize];
    let mut lines: rustc_hash::FxHashMap<u32, (bool, u64)> = Default::default();
    for event in &samples.events[burst.events.clone()] {
        let (is_own, bytes) = lines.entry(event.line).or_default();
        *is_own |= event.site as usize == site;
        *bytes |= if event.lines() > 1 { !0 } else { event.bytes_of_line() };
    }
    let used = lines.values().filter(|it| it.0).map(|it| it.1.count_ones()).sorted().collect_vec();
    used.get(used.len() / 2).copied().unwrap_or(0)
}
