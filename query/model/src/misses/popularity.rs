//! How often each sampled line or page is visited, from how many bursts saw it and its neighbours.
//! All sites are pooled, because they keep each other's data in the cache.

use crate::lists::Lists;
use crate::regions::{Piece, lattice, split, split_by_density};
use crate::samples::{Samples, Units};

/// Neighbours make pools of about this many units: enough for some to be seen twice, and
/// few enough to tell adjacent arrays apart.
const POOL_UNITS: usize = 1024;
const SMALL_REGION: usize = 64;

#[derive(Debug, Clone, Copy, Default)]
pub struct Popularity {
    /// Visits for each burst's length of time, while its pool is in use. Zero if unknown.
    pub rate: f32,
    /// The share of its visits that are the first of the whole run.
    pub first_share: f32,
    /// Whether several bursts saw it, so that the rate is its own and not its pool's.
    pub is_repeated: bool,
}

/// By unit. Only the weighted bursts count, and in them the visits by sites that are `pooled`.
pub fn popularity(samples: &Samples, units: &Units, pooled: &[bool]) -> Vec<Popularity> {
    let mut visits = Vec::new();
    let (mut weights, mut weighted) = (0.0, 0.0);
    for (burst, span) in (0u32..).zip(&samples.bursts).filter(|(_, span)| span.weight > 0.0) {
        let all = units.visits.get(burst as usize).iter();
        let own = all.filter(|visit| pooled[samples.events[visit.event as usize].site as usize]);
        visits.extend(own.map(|visit| (visit.unit, burst)));
        (weights, weighted) = (weights + span.weight, weighted + 1.0);
    }
    let bursts_of = Lists::group(units.keys.len(), visits.iter().copied());
    let mut seen: Vec<(u64, u32)> = (0..)
        .zip(&units.keys)
        .filter(|&(unit, _)| !bursts_of.get(unit as usize).is_empty())
        .map(|(unit, &key)| (key, unit))
        .collect();
    seen.sort_unstable();
    let piece =
        |&(key, _): &(u64, u32)| Piece { start: key << units.bits, end: (key + 1) << units.bits };
    let pieces: Vec<Piece> = seen.iter().map(piece).collect();

    let mut found = vec![Popularity::default(); units.keys.len()];
    let mut last_pool_of = vec![usize::MAX; samples.bursts.len()];
    // Stray units say little alone, so small regions are pooled with each other.
    let mut regions = split(&pieces, 64 << units.bits);
    regions.dedup_by(|next, last| {
        let joins = next.len() < SMALL_REGION && last.len() < SMALL_REGION;
        last.end = if joins { next.end } else { last.end };
        joins
    });
    let keys: Vec<u64> = seen.iter().map(|unit| unit.0).collect();
    let even = regions.into_iter().flat_map(|range| {
        let parts = split_by_density(&keys[range.clone()]).into_iter();
        parts.map(move |part| range.start + part.start..range.start + part.end)
    });
    let pools = even.flat_map(|range| {
        let size = range.len().div_ceil((range.len() / POOL_UNITS).max(1));
        seen[range].chunks(size)
    });
    for (number, pool) in pools.enumerate() {
        let bursts = |unit: u32| bursts_of.get(unit as usize);
        let mut active: Vec<u32> =
            pool.iter().flat_map(|&(_, unit)| bursts(unit)).copied().collect();
        active.retain(|&b| std::mem::replace(&mut last_pool_of[b as usize], number) != number);
        let duration = active.len() as f64 * samples.spacing(active.iter().copied());
        let expected = expected_counts(pool, |unit| bursts(unit).len());
        for &(_, unit) in pool {
            let count = bursts(unit).len();
            let expected = expected.get(count).copied().unwrap_or(count as f64 - 1.0);
            // A burst sees a unit once however often it is touched.
            let rate = -(-(expected / duration).min(0.95)).ln_1p();
            let first_share = 1.0 / (1.0 + expected * (weights / weighted - 1.0));
            let first_share = first_share.min(1.0 / count as f64);
            found[unit as usize] = Popularity {
                rate: rate as f32,
                first_share: first_share as f32,
                is_repeated: count > 1,
            };
        }
    }
    found
}

/// By a unit's count: the count to expect of it in another sample of the same size.
fn expected_counts(pool: &[(u64, u32)], count_of: impl Fn(u32) -> usize) -> [f64; 5] {
    let mut having = [0.0f64; 6];
    for &(_, unit) in pool {
        if let Some(units) = having.get_mut(count_of(unit)) {
            *units += 1.0;
        }
    }
    let period = if pool.len() >= 8 { lattice(pool.iter().map(|unit| unit.0)) } else { 1 };
    let room = ((pool[pool.len() - 1].0 - pool[0].0) / period + 1) as f64;
    // No pool can be spread more thinly than over all of its room, unless it is in use only for a
    // while. Then its units would have met, and have not.
    let once = having[1].max(1.0);
    let thinnest = (once / room).min(2.0 * (having[2] + 1.0) / once);
    std::array::from_fn(|count| {
        let (these, next) = (having[count], having[count + 1]);
        let turing = (count + 1) as f64 * next / these.max(1.0);
        let estimate = match count {
            1 if next < 3.0 && these >= 8.0 => 0.0,
            1 => turing.max(1.0 / (these + 1.0)).min(pool.len() as f64),
            _ if next < 8.0 || these < 8.0 => count as f64 - 1.0,
            _ => turing,
        };
        estimate.max(thinnest)
    })
}
