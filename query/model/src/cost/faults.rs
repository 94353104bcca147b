//! Time in page faults, which the timer does not show as the program's and `cost_ns` leaves out.

use crate::evidence::Evidence;
use std::collections::BTreeMap;

const PAGE_BITS: u32 = 12;
/// Smaller regions are likely to be memory that the allocator has used before.
const FRESH_BYTES: f64 = (1 << 20) as f64;

/// By site, in nanoseconds: the faults of the large regions that it is the first to be seen writing.
pub fn faults(evidence: &Evidence) -> Vec<Option<f64>> {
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
            *found[site].get_or_insert(0.0) += region.blocks(PAGE_BITS) * run.machine.fault_ns;
        }
    }
    found
}
