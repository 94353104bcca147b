//! Joins the misses that windows have measured with those that bursts give.

use super::{L1, L2, LLC, Misses, TLB};
use crate::footprint::SiteFootprint;
use memlens_rows::{LINE_BYTES, Machine};

const PAGE_BITS: u32 = 12;

/// All are by site. Where no window met a site, its estimate is taken to be as far too high as those
/// of the other sites are.
pub fn correct(
    estimates: &mut [Option<Misses>],
    measured: Vec<Option<Misses>>,
    footprints: &[SiteFootprint],
    machine: &Machine,
) {
    let mut sums = [[0.0; 2]; 4];
    for (estimated, measured) in estimates.iter().zip(&measured).filter_map(|(a, b)| a.zip(*b)) {
        for (level, [before, after]) in sums.iter_mut().enumerate() {
            (*before, *after) = (*before + estimated[level], *after + measured[level]);
        }
    }
    let ratios = sums.map(|[before, after]| if after < before { after / before } else { 1.0 });
    let llc_lines = (machine.llc.bytes / LINE_BYTES) as f64;
    for ((misses, measured), footprint) in estimates.iter_mut().zip(measured).zip(footprints) {
        *misses = match (measured, *misses) {
            // A sweep through more than the cache holds always misses. Windows meet its parts in no
            // order, and so would find some still there.
            (Some(measured), Some(estimated))
                if footprint.is_swept_whole()
                    && footprint.lines() > llc_lines
                    && estimated[L2] > 0.0 =>
            {
                let [l1, l2, _, tlb] = measured;
                Some([l1, l2, l2 * estimated[LLC] / estimated[L2], tlb])
            }
            (None, Some(estimated)) => Some(scaled(estimated, ratios, footprint)),
            _ => measured,
        };
    }
}

/// No lower than one miss for each line or page.
fn scaled(estimated: Misses, ratios: [f64; 4], footprint: &SiteFootprint) -> Misses {
    let mut misses: Misses = std::array::from_fn(|level| {
        let units = if level == TLB { footprint.blocks(PAGE_BITS) } else { footprint.lines() };
        (estimated[level] * ratios[level]).max(estimated[level].min(units))
    });
    misses[L2] = misses[L2].min(misses[L1]);
    misses[LLC] = misses[LLC].min(misses[L2]);
    misses
}
