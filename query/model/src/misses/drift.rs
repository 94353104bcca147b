//! Finds sites that work in a small part of their memory at a time, as an allocator does in its
//! newest pool. Each burst then meets lines that no other does, though they are in constant use.

use crate::address_space::line_key;
use crate::footprint::SiteFootprint;
use crate::samples::Samples;
use memlens_rows::LINE_BYTES;

const ENOUGH_STEPS: usize = 8;
/// The part in use is at most this share of the site's memory. Chance would seldom put the median there.
const LARGEST_PART: f64 = 1.0 / 8.0;
/// Among v points that are spread evenly over a length, the nearest to any place is typically
/// that length over so many times v away.
const SPREAD: f64 = 2.9;

/// The part of a site's memory that is in use, and how it moves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Drift {
    /// The part of the site's rarely seen lines that lie in it.
    pub share: f64,
    /// How far it moves from one burst of the site to its next, in bytes.
    pub step: f64,
    /// Whether it moves one way. It is then much narrower than its step, or it would not show that.
    pub is_orderly: bool,
    /// The lines that the site visits in it: in one burst's length of time, and during a step.
    pub pace: f64,
    pub visits: f64,
}

impl Drift {
    /// The rate at which one of its units is visited.
    pub fn rate(&self, unit: f64) -> f64 {
        if self.is_orderly { 1.0 } else { self.pace / (SPREAD * self.step / unit).max(1.0) }
    }

    /// The most that can be the first visits to their units.
    pub fn first_share(&self, unit: f64) -> f64 {
        (self.step / unit / self.visits).min(1.0)
    }
}

/// By site.
pub fn drifts(samples: &Samples, footprints: &[SiteFootprint]) -> Vec<Option<Drift>> {
    let bursts_of_line = samples.lines.visit_counts();
    let mut rare = Vec::new();
    let of_site = |(site, footprint): (usize, &SiteFootprint)| {
        if footprint.sweep.is_some() || samples.by_site.get(site).len() <= ENOUGH_STEPS {
            return None;
        }
        rare.clear();
        rare.extend(samples.of_site(site).filter_map(|event| {
            let span = &samples.bursts[event.burst as usize];
            let is_rare = span.weight > 0.0 && bursts_of_line[event.line as usize] <= 2;
            is_rare.then_some((span.thread, event.burst, line_key(event.address)))
        }));
        rare.sort_unstable();
        rare.dedup();
        drift(samples, &rare, footprint.regions.iter().map(|region| region.extent).sum())
    };
    footprints.iter().enumerate().map(of_site).collect()
}

/// From the sorted thread, burst and line of each visit.
fn drift(samples: &Samples, visits: &[(u32, u32, u64)], extent: f64) -> Option<Drift> {
    let bursts: Vec<_> = visits.chunk_by(|a, b| a.1 == b.1).collect();
    // For each visit: the signed distance from the burst before, times that burst's visits.
    let mut steps = Vec::new();
    let mut pairs = 0;
    for pair in bursts.windows(2).filter(|pair| pair[0][0].0 == pair[1][0].0) {
        let (before, now) = (pair[0], pair[1]);
        pairs += 1;
        for &(_, _, line) in now.iter().step_by(now.len().div_ceil(4)) {
            let at = before.partition_point(|visit| visit.2 < line);
            let around = &before[at.saturating_sub(1)..(at + 1).min(before.len())];
            let nearest =
                around.iter().map(|visit| line as i64 - visit.2 as i64).min_by_key(|d| d.abs());
            steps.extend(
                nearest.map(|lines| lines as f64 * (before.len() as u64 * LINE_BYTES) as f64),
            );
        }
    }
    if pairs < ENOUGH_STEPS {
        return None;
    }
    steps.sort_unstable_by(|a, b| a.abs().total_cmp(&b.abs()));
    let (step, widest) = (steps[steps.len() / 2].abs(), extent * LARGEST_PART / SPREAD);
    if step > widest {
        return None;
    }
    let inside =
        &steps[..steps.partition_point(|other| other.abs() <= (16.0 * step).min(2.0 * widest))];
    let forward = inside.iter().filter(|&&step| step > 0.0).count() as f64 / inside.len() as f64;
    let spacing = samples.spacing(bursts.iter().map(|burst| burst[0].1)).max(1.0);
    let weight = visits.iter().map(|visit| samples.bursts[visit.1 as usize].weight).sum::<f64>();
    Some(Drift {
        share: inside.len() as f64 / steps.len() as f64,
        step,
        is_orderly: (forward - 0.5).abs() >= 0.5 / (inside.len() as f64).sqrt() + 0.25,
        pace: visits.len() as f64 / bursts.len() as f64 / spacing,
        visits: weight / bursts.len() as f64,
    })
}
