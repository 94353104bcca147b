//! Joins the misses that windows have measured with those that bursts give.

use super::{L1, L2, LLC, Misses, TLB};
use crate::footprint::SiteFootprint;
use memlens_rows::{LINE_BYTES, Machine};

/// By site. Where no window met a site, its estimate is taken to be as far too high as those of the
/// other sites are. Unless the windows `know_last_level`, bursts say which misses of L2 go on.
pub fn correct(
    estimates: &mut [Option<Misses>],
    mut measured: Vec<Option<Misses>>,
    know_last_level: bool,
    footprints: &[SiteFootprint],
    machine: &Machine,
) {
    let [l1, l2, llc] = machine.caches().map(|cache| (cache.bytes / LINE_BYTES) as f64);
    let capacities = [l1, l2, llc, f64::from(machine.tlb_entries)];
    let units = |footprint: &SiteFootprint, level: usize| match level {
        TLB => footprint.blocks(machine.page_bytes.ilog2()),
        _ => footprint.lines(),
    };
    // It then misses on every pass, which its loops tell better than windows that meet its parts in
    // no order.
    let sweeps_through = |footprint: &SiteFootprint, level: usize| {
        footprint.sweep.is_some() && units(footprint, level) > capacities[level]
    };
    let mut sums = [[0.0; 2]; 4];
    for ((estimated, measured), footprint) in estimates.iter().zip(&mut measured).zip(footprints) {
        let (Some(estimated), Some(measured)) = (estimated, measured) else { continue };
        if !know_last_level || footprint.is_swept_whole() && sweeps_through(footprint, LLC) {
            measured[LLC] = measured[L2] * (estimated[LLC] / estimated[L2].max(1.0)).min(1.0);
        }
        for (level, [before, after]) in sums.iter_mut().enumerate() {
            (*before, *after) = (*before + estimated[level], *after + measured[level]);
        }
    }
    let ratios = sums.map(|[before, after]| if after < before { after / before } else { 1.0 });
    let scaled = |estimated: Misses, footprint: &SiteFootprint| {
        let mut misses: Misses = std::array::from_fn(|level| {
            let ratio = if sweeps_through(footprint, level) { 1.0 } else { ratios[level] };
            // Each line or page misses once.
            (estimated[level] * ratio).max(estimated[level].min(units(footprint, level)))
        });
        misses[L2] = misses[L2].min(misses[L1]);
        misses[LLC] = misses[LLC].min(misses[L2]);
        misses
    };
    for ((misses, measured), footprint) in estimates.iter_mut().zip(measured).zip(footprints) {
        *misses = measured.or(misses.map(|estimated| scaled(estimated, footprint)));
    }
}
