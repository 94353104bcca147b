//! Memory that the program has put on huge pages itself. Misses are worked out for the machine's
//! usual pages, and those of a site are then scaled by its share of accesses to such memory.

use crate::footprint::SiteFootprint;
use crate::run::{HUGE_PAGE_BITS, Run, SiteNumbers};
use memlens_rows::{Burst, HugePages, union};

const SMALL_PAGES_IN_HUGE: f64 = 512.0;

/// By site; empty if there is no such memory.
pub fn shares(
    ranges: &[HugePages],
    bursts: &[Burst],
    numbers: &SiteNumbers,
    sites: usize,
) -> Vec<f32> {
    let mut counts = vec![(0u32, 0u32); if ranges.is_empty() { 0 } else { sites }];
    for burst in bursts.iter().take_while(|_| !ranges.is_empty()) {
        let applies = |range: &&HugePages| {
            range.pid == burst.pid
                && burst.time_ns.is_none_or(|time| range.times_ns.contains(&time))
        };
        let current = union(ranges.iter().filter(applies).map(|it| it.addresses.clone()).collect());
        for access in &burst.accesses {
            let Some(site) = numbers.get(access.site) else { continue };
            let (huge, all) = &mut counts[site as usize];
            let range = current.get(current.partition_point(|range| range.end <= access.addr));
            *huge += u32::from(range.is_some_and(|range| range.contains(&access.addr)));
            *all += 1;
        }
    }
    counts.into_iter().map(|(huge, all)| huge as f32 / all.max(1) as f32).collect()
}

/// What is left of a site's TLB `misses`.
pub fn tlb_misses(run: &Run, site: usize, footprint: &SiteFootprint, misses: f64) -> f64 {
    let share = run.huge_share(site);
    if share == 0.0 || run.machine.page_bytes >> HUGE_PAGE_BITS > 0 {
        return misses;
    }
    let pages = footprint.blocks(HUGE_PAGE_BITS);
    let beyond_reach = (1.0 - f64::from(run.machine.tlb_entries) / pages.max(1.0)).max(0.0);
    // Even so, a sweep misses only once on each.
    let are_swept = footprint.sweep.is_some_and(|sweep| sweep.stride >> HUGE_PAGE_BITS == 0);
    let on_huge =
        if are_swept { misses * beyond_reach / SMALL_PAGES_IN_HUGE } else { misses * beyond_reach };
    misses * (1.0 - share) + on_huge.max(pages.min(misses)) * share
}
