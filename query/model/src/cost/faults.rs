//! The page faults of each site: from samples of them, or else from the first touches in bursts.

use crate::evidence::Evidence;
use crate::misses::LLC;
use std::collections::BTreeMap;

/// Decides among callers of which none is expected to miss.
const LEAST_RATE: f64 = 1e-9;
const PAGE_BITS: u32 = 12;
/// Smaller regions are likely to be memory that the allocator has used before.
const FRESH_BYTES: f64 = (1 << 20) as f64;

/// By site. Also says whether they were sampled, in which case the timer left their time out.
pub fn faults(evidence: &Evidence) -> (Vec<Option<f64>>, bool) {
    let run = evidence.run;
    if run.code.instructions.first().is_none_or(|it| it.page_faults.is_none()) {
        return (first_touches(evidence), false);
    }
    let of_site = |site| Some(f64::from(run.instruction(site)?.page_faults?));
    let mut faults = Vec::from_iter((0..run.sites.len()).map(of_site));
    for parts in run.split.all_parts() {
        // A first touch is a miss of every cache.
        let weight = |&part: &u32| {
            evidence.misses[part as usize].map_or(0.0, |misses| misses[LLC])
                + LEAST_RATE * run.events(part as usize) as f64
        };
        let all = parts.iter().map(weight).sum::<f64>().max(LEAST_RATE);
        parts.iter().for_each(|part| {
            faults[*part as usize].iter_mut().for_each(|count| *count *= weight(part) / all)
        });
    }
    (faults, true)
}

/// By site: the pages of the large regions that it is the first to be seen writing.
fn first_touches(evidence: &Evidence) -> Vec<Option<f64>> {
    let run = evidence.run;
    let mut found = vec![None; run.sites.len()];
    if run.machine.page_bytes != 1 << PAGE_BITS {
        return found;
    }
    let mut regions: Vec<_> = (evidence.footprints.iter().enumerate())
        .flat_map(|(site, footprint)| footprint.regions.iter().map(move |region| (site, region)))
        .filter(|(_, region)| region.extent >= FRESH_BYTES && region.pieces >= 2)
        .collect();
    regions.sort_by_key(|&(site, region)| (region.first_burst, run.sites[site].stores == 0));
    // The starts and ends of the regions claimed so far, which never overlap.
    let mut claimed = BTreeMap::new();
    for (site, region) in regions {
        let before = claimed.range(..region.seen.end).next_back();
        if before.is_some_and(|(_, &end)| end > region.seen.start) {
            continue;
        }
        claimed.insert(region.seen.start, region.seen.end);
        if run.sites[site].stores > 0 && run.page_bits(site) == PAGE_BITS {
            *found[site].get_or_insert(0.0) += region.blocks(PAGE_BITS);
        }
    }
    found
}
