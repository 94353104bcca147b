//! The misses of the last level, which all windows together are too short to fill as the run does.
//!
//! The simulation takes each line that no window has met for a miss, and so counts far too many. But
//! a line misses at most once while the cache is being filled. So the run is cut into *spans* that
//! each nearly fill it, and a span's misses are scaled down to the lines that are new in it.

use super::distinct::{self, AreaUse, Seen, total_lines};
use super::sightings::Sightings;
use super::simulator::WindowOutcome;
use crate::samples::Occupied;
use memlens_rows::{LINE_BYTES, Machine};
use std::ops::Range;

/// Of the cache. With two such spans, a line's last use is looked for about one cache's worth back.
const SPAN_SHARE: f64 = 2.0 / 3.0;
/// Fewer do not show where a span's lines lie.
const LEAST_WINDOWS: usize = 8;
/// A span grows by one such part at a time.
const GROWTH_PARTS: usize = 4;

/// By site id. `of_misses` has the lines that L2 missed, and `scale` corrects a site's weights.
pub fn misses(
    machine: &Machine,
    windows: &[WindowOutcome],
    of_misses: &Sightings,
    occupied: &Occupied,
    sites: usize,
    scale: impl Fn(u32) -> Option<f64>,
) -> Vec<f64> {
    let weights =
        Vec::from_iter(windows.iter().map(|window| window.weight * mean_scale(window, &scale)));
    let areas = |span: Range<usize>| {
        let before =
            |end: usize| of_misses.kept().partition_point(|it| (it.1.window as usize) < end);
        let weighed = |&(_, seen): &(u32, Seen)| Seen {
            weight: weights[seen.window as usize] as f32,
            ..seen
        };
        let seen = &of_misses.kept()[before(span.start)..before(span.end)];
        distinct::areas(seen.iter().map(weighed).collect(), of_misses.level(0), occupied)
    };
    let capacity = (machine.llc.bytes / LINE_BYTES) as f64;
    let (mut found, mut last, mut last_lines) = (vec![0.0; sites], 0..0, 0.0);
    while last.end < windows.len() {
        let (mut span, mut used, mut own) = (last.end..last.end, Vec::new(), 0.0);
        while span.end < windows.len() && own < SPAN_SHARE * capacity {
            span.end = (span.end
                + (span.len() / GROWTH_PARTS).max(if span.is_empty() { LEAST_WINDOWS } else { 1 }))
            .min(windows.len());
            used = areas(span.clone());
            own = total_lines(&used);
        }
        let simulated = || {
            windows[span.clone()].iter().flat_map(|window| {
                let weight = |site| window.weight * scale(site).unwrap_or(1.0);
                window.misses.iter().map(move |it| (it.site, weight(it.site) * f64::from(it.llc)))
            })
        };
        let most: f64 = simulated().map(|it| it.1).sum();
        let new = if own > capacity {
            own + repeated_misses(&used, capacity)
        } else {
            (total_lines(&areas(last.start..span.end)) - last_lines).max(0.0)
        };
        simulated().for_each(|(site, count)| {
            found[site as usize] += count * (new / most.max(1.0)).min(1.0)
        });
        (last, last_lines) = (span, own);
    }
    found
}

/// The misses of lines that a span has touched before, if it overflows the cache by itself. A line
/// survives for the time in which `capacity` lines are touched (Che's approximation).
fn repeated_misses(areas: &[AreaUse], capacity: f64) -> f64 {
    const HALVINGS: usize = 24;
    let untouched = |area: &AreaUse, time: f64| (-time * area.visits / area.lines).exp();
    let (mut lifetime, mut step) = (0.5, 0.25);
    for _ in 0..HALVINGS {
        let touched: f64 = areas.iter().map(|it| it.lines * (1.0 - untouched(it, lifetime))).sum();
        (lifetime, step) =
            (if touched < capacity { lifetime + step } else { lifetime - step }, step / 2.0);
    }
    areas.iter().map(|it| (it.visits - it.lines).max(0.0) * untouched(it, lifetime)).sum()
}

/// Over a window's misses of L2.
fn mean_scale(window: &WindowOutcome, scale: impl Fn(u32) -> Option<f64>) -> f64 {
    let known = window.misses.iter().filter_map(|it| Some((scale(it.site)?, f64::from(it.l2))));
    let (sum, count) = known.fold((0.0, 0.0), |all, it| (all.0 + it.0 * it.1, all.1 + it.1));
    if count > 0.0 { sum / count } else { 1.0 }
}
