//! The miss ratio of a fully associative cache that drops its least recently used block, by its size.

use super::stack::Stack;
use super::trace::TraceSite;
use crate::footprint;
use crate::misses::Forecaster;
use crate::run::Run;
use crate::samples::{Samples, addresses};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct MissRatio {
    pub cache_blocks: u64,
    /// With the model's judgement of each sample's first touches.
    pub modelled: f64,
    /// If all that a sample cannot decide were hits, and if all were misses.
    pub least: f64,
    pub most: f64,
}

/// For caches of up to `largest` blocks, in doublings. A block is at least a line.
pub fn curve(
    run: &Run,
    samples: &Samples,
    sites: &[TraceSite],
    bits: u32,
    largest: u64,
) -> Vec<MissRatio> {
    let addresses = addresses(samples);
    let footprints = footprint::estimate(run, samples, &addresses);
    let mut forecaster = Forecaster::new(run, samples, &addresses, &footprints);
    let units = samples.lines.pages(&samples.events, bits);
    let popular = forecaster.popularity(&units);
    let size = |power: u32| MissRatio { cache_blocks: 1 << power, ..MissRatio::default() };
    let mut sums: Vec<MissRatio> = (0..=largest.next_power_of_two().ilog2()).map(size).collect();
    // By the number of sizes that are too small: the accesses that are sure to miss in those.
    let mut sure = vec![0.0; u32::BITS as usize + 1];
    let (mut stack, mut all) = (Stack::default(), 0.0);
    for (burst, span) in samples.bursts.iter().enumerate() {
        let (outlooks, traffic) = forecaster.forecast(burst, &units, &popular);
        let lifetimes: Vec<f64> =
            sums.iter().map(|sum| traffic.lifetime(sum.cache_blocks as f64)).collect();
        let mut outlooks = outlooks.into_iter();
        let events = &samples.events[span.events.clone()];
        // The first half only warms the cache, so the second stands for both.
        let warming = events.len() / 2;
        let weight = span.weight.max(1.0) * events.len() as f64 / (events.len() - warming) as f64;
        stack.begin(events.len());
        for (at, event) in events.iter().enumerate().filter(|(_, event)| !event.is_prefetch()) {
            let depth = stack.depth();
            let reused = stack.touch(event.address >> bits);
            let outlook = if reused.is_none() { outlooks.next().flatten() } else { None };
            if at < warming || !sites[event.site as usize].is_chosen {
                continue;
            }
            all += weight;
            let too_small =
                u32::BITS - reused.map_or(depth, |reused| reused.distance).leading_zeros();
            sure[too_small as usize] += weight;
            let undecided = sums.iter_mut().zip(&lifetimes).skip(too_small as usize);
            for (sum, &lifetime) in undecided.take_while(|_| reused.is_none()) {
                let elapsed = at as f64 / events.len() as f64;
                sum.modelled += weight * outlook.map_or(0.0, |o| o.miss_chance(lifetime, elapsed));
                sum.most += weight;
            }
        }
    }
    if all == 0.0 {
        return Vec::new();
    }
    for (power, sum) in sums.iter_mut().enumerate() {
        let least = sure.iter().skip(power + 1).fold(0.0, |sum, weight| sum + weight);
        (sum.modelled, sum.least, sum.most) =
            ((least + sum.modelled) / all, least / all, (least + sum.most) / all);
    }
    sums
}
