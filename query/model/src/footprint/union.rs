//! The footprint of several sites together: memory that they share counts once.

use super::site::SiteFootprint;
use crate::address_space::line_key;
use crate::regions::Region;
use crate::samples::{Occupied, Samples};
use itertools::Itertools;
use memlens_rows::LINE_BYTES;

/// A region, and its lines apart from those that a larger site of the group was seen to touch.
type RegionLines = (Region, f64);

pub struct Union<'a> {
    samples: &'a Samples,
    footprints: &'a [SiteFootprint],
    /// By line: the group and the site that touched it last.
    claims: Vec<(u32, u32)>,
    group: u32,
}

impl<'a> Union<'a> {
    pub fn new(samples: &'a Samples, footprints: &'a [SiteFootprint]) -> Self {
        Self { samples, footprints, claims: vec![(0, 0); samples.lines.keys.len()], group: 0 }
    }

    /// `None` if none of the sites has samples.
    pub fn lines(&mut self, sites: &[u32]) -> Option<f64> {
        let footprints = self.footprints;
        if let &[site] = sites {
            return Some(footprints[site as usize].lines()).filter(|&lines| lines > 0.0);
        }
        let mut sampled: Vec<(f64, u32)> = sites
            .iter()
            .map(|&site| (footprints[site as usize].lines(), site))
            .filter(|&(lines, _)| lines > 0.0)
            .collect();
        if sampled.len() <= 1 {
            return sampled.first().map(|&(lines, _)| lines);
        }
        sampled.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        self.group += 1;
        let mut shares: Vec<RegionLines> = Vec::new();
        for &(_, site) in &sampled {
            self.add_shares(site, &mut shares);
        }
        shares.sort_unstable_by(|a, b| a.0.bounds().0.total_cmp(&b.0.bounds().0));
        let (mut total, mut first, mut reach) = (0.0, 0, f64::MIN);
        for (at, share) in shares.iter().enumerate() {
            let (start, end) = share.0.bounds();
            if start >= reach {
                total += overlapping(&shares[first..at], &self.samples.occupied);
                first = at;
            }
            reach = reach.max(end);
        }
        Some((total + overlapping(&shares[first..], &self.samples.occupied)).max(sampled[0].0))
    }

    fn add_shares(&mut self, site: u32, shares: &mut Vec<RegionLines>) {
        let regions = &self.footprints[site as usize].regions;
        let mut own_and_all = vec![(0.0, 0.0); regions.len()];
        for event in self.samples.of_site(site as usize) {
            let claim = &mut self.claims[event.line as usize];
            if *claim != (self.group, site) {
                let region = regions.partition_point(|region| {
                    region.seen.start <= event.address | (LINE_BYTES - 1)
                });
                let (own, all) = &mut own_and_all[region.saturating_sub(1)];
                *own += f64::from(claim.0 != self.group);
                *all += 1.0;
                *claim = (self.group, site);
            }
        }
        let share = |(region, (own, all)): (&Region, (f64, f64))| {
            (*region, region.lines * own / all.max(1.0))
        };
        shares.extend(regions.iter().zip(own_and_all).map(share));
    }
}

/// Sites of one loop show in the samples what they share. For those of different loops only the
/// room that they have between them tells.
fn overlapping(shares: &[RegionLines], occupied: &Occupied) -> f64 {
    let Some((first, _)) = shares.first() else { return 0.0 };
    let regions = || shares.iter().map(|share| &share.0);
    let start = regions().map(|region| region.seen_lines().0).fold(f64::MAX, f64::min);
    let end = regions().map(|region| region.seen_lines().1).fold(f64::MIN, f64::max);
    let margin = |region: &Region| {
        region.extent / LINE_BYTES as f64 - (region.seen_lines().1 - region.seen_lines().0)
    };
    let widest = regions().map(|region| region.extent).fold(0.0, f64::max) / LINE_BYTES as f64;
    let least_margin = regions().map(margin).fold(f64::MAX, f64::min).max(0.0);
    let mut room = widest.max(end - start + least_margin);
    if first.period > 1 && regions().all(|region| region.period == first.period) {
        let phases = regions().map(|region| line_key(region.seen.start) % first.period).unique();
        room *= phases.count() as f64 / first.period as f64;
    }
    if !regions().all(|region| region.is_whole) {
        let (from, to) = regions()
            .map(Region::bounds)
            .fold((start, end), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        room = room.min(occupied.lines((from, to)));
    }
    let largest = regions().map(|region| region.lines).fold(0.0, f64::max);
    shares.iter().map(|share| share.1).sum::<f64>().min(room).max(largest)
}
