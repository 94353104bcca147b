//! When a sweep comes back to a line. A burst is too short to show it, but the loops tell.

use super::cache::geometry;
use crate::footprint::SiteFootprint;
use crate::regions::{Sweep, gcd};
use crate::run::Run;
use crate::samples::Addresses;
use memlens_rows::{Cache, LINE_BYTES};

/// The share of a sweep's visits that meet a unit again soon, and after how many of its steps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Return {
    pub share: f64,
    pub steps: f64,
}

/// By site: how many steps it is behind another site of its loop that sweeps the same array, as the
/// rows of a stencil are.
pub fn lags(run: &Run, addresses: &[Addresses], footprints: &[SiteFootprint]) -> Vec<Option<f64>> {
    let mut sweeps: Vec<_> = (0..run.sites.len())
        .filter(|&site| footprints[site].sweep.is_some())
        .filter_map(|site| {
            let (stride, (burst, address)) = (addresses[site].stride?, addresses[site].anchor?);
            Some(((run.loop_of(site)?, stride, burst), address as i64 * stride.signum(), site))
        })
        .collect();
    sweeps.sort_unstable();
    let mut found = vec![None; run.sites.len()];
    for group in sweeps.chunk_by(|a, b| a.0 == b.0) {
        let stride = group[0].0.1.abs();
        // Sites within a few steps of each other move as one, and follow whichever comes next.
        let mut leader = None;
        for pair in group.windows(2).rev() {
            let ((_, own, site), (_, ahead, _)) = (pair[0], pair[1]);
            if ahead - own > (4 * stride).max(2 * LINE_BYTES as i64) {
                leader = Some(ahead);
            }
            let region = footprints[site].region_at(own.unsigned_abs());
            found[site] = leader
                .filter(|_| stride <= 4 * LINE_BYTES as i64)
                .filter(|ahead| region.is_some_and(|r| ((ahead - own) as f64) < r.extent / 4.0))
                .map(|ahead| (ahead - own) as f64 / stride as f64);
        }
    }
    found
}

/// `unit` is the size of a line or of a page.
pub fn early_return(sweep: Sweep, lag: Option<f64>, unit: f64) -> Option<Return> {
    if let Some(steps) = lag {
        return Some(Return { share: 1.0, steps });
    }
    let ((steps, passes), shift) = (sweep.passes?, sweep.shift? as f64);
    // Passes overlap if they are shifted by less than their length, or for a large stride by less
    // than a unit.
    let width =
        if sweep.stride as f64 > unit { unit } else { unit.max(steps * sweep.stride as f64) };
    let share = (1.0 - shift / width) * (1.0 - 1.0 / passes);
    (share > 0.0).then_some(Return { share, steps })
}

/// Whether so many steps of a stride overflow the sets that they fall into, though not the cache.
pub fn conflicts(stride: u64, steps: f64, cache: &Cache) -> bool {
    let lines = cache.bytes / LINE_BYTES;
    let (sets, ways) = geometry(lines, cache.ways);
    let sets_used = (sets * LINE_BYTES / gcd(stride, sets * LINE_BYTES)).min(sets);
    steps > (sets_used * ways as u64) as f64 && sets_used < sets && steps <= lines as f64
}
