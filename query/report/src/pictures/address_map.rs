//! Sampled accesses on a grid of time and address, without the unused gaps of the address space.

use super::Selection;
use itertools::Itertools;
use memlens_rows::SiteId;
use memlens_store::{Result, SampledAddress};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::RangeInclusive;

const MOST_SAMPLES: u64 = 1 << 20;
const MOST_REGIONS: usize = 8;
const MOST_COLUMNS: usize = 240;
/// Each region has the first many rows, and they share the second.
const LEAST_ROWS: usize = 16;
const SHARED_ROWS: usize = 100;
/// The regions that are drawn should hold this share of the accesses.
const ENOUGH_COVERED: f64 = 0.99;
/// A region with less would take room and show next to nothing.
const LEAST_SHARE: f64 = 0.005;
/// Addresses are in one region unless so far apart. The first that gives few enough regions is used.
const GAPS: [u64; 5] = [1 << 20, 1 << 23, 1 << 26, 1 << 29, 1 << 32];

#[derive(Debug, Clone, PartialEq)]
pub struct Region {
    pub pid: u32,
    pub addresses: RangeInclusive<u64>,
    /// Of the run's accesses.
    pub share: f64,
    /// That of the instruction which uses it most.
    pub function: Option<String>,
    /// The estimated accesses in each column of each row, from the lowest address up.
    pub rows: Vec<Vec<f64>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AddressMap {
    /// Nanoseconds if `is_timed`, and else the numbers of samples.
    pub span: RangeInclusive<i64>,
    pub is_timed: bool,
    pub columns: usize,
    /// The busiest, in order of process and address.
    pub regions: Vec<Region>,
    pub samples: u64,
}

impl AddressMap {
    /// `None` if the run has no addresses.
    pub fn read(run: &Selection) -> Result<Option<Self>> {
        let samples = run.file.sampled_addresses(&run.filter, MOST_SAMPLES)?;
        Self::new(samples, |site| run.file.function_of(site))
    }

    fn new(
        mut samples: Vec<SampledAddress>,
        function_of: impl Fn(SiteId) -> Result<Option<String>>,
    ) -> Result<Option<Self>> {
        let is_timed = samples.iter().all(|sample| sample.time_ns.is_some())
            && samples.iter().any(|sample| sample.time_ns != samples[0].time_ns);
        let moment = |it: &SampledAddress| it.time_ns.filter(|_| is_timed).unwrap_or(it.order);
        let moments = Vec::from_iter(samples.iter().map(moment).sorted_unstable().dedup());
        let Some((&first, &last)) = moments.first().zip(moments.last()) else { return Ok(None) };
        // Bursts come at uneven times, and a column without one would look idle.
        let columns = moments.len().div_ceil(if is_timed { 2 } else { 1 }).min(MOST_COLUMNS);

        samples.sort_unstable_by_key(|sample| (sample.pid, sample.addr));
        let (all, parts) = (weight(&samples), busiest_regions(&samples));
        // The root keeps a stack of a few pages in sight beside a heap of gigabytes.
        let bulk = |part: &[SampledAddress]| (extent(part) as f64).cbrt() + 1.0;
        let all_bulk: f64 = parts.iter().map(|part| bulk(part)).sum();
        let mut regions = Vec::new();
        for part in parts {
            let count = LEAST_ROWS + (SHARED_ROWS as f64 * bulk(part) / all_bulk) as usize;
            let mut rows = vec![vec![0.0; columns]; count];
            for sample in part {
                let row = step(sample.addr.bytes_since(part[0].addr), extent(part), count);
                let column = step(moment(sample).abs_diff(first), last.abs_diff(first), columns);
                rows[row][column] += sample.weight;
            }
            regions.push(Region {
                pid: part[0].pid,
                addresses: part[0].addr.0..=part[0].addr.0 + extent(part),
                share: weight(part) / all,
                function: function_of(busiest_site(part))?,
                rows,
            });
        }
        let samples = samples.len() as u64;
        Ok(Some(Self { span: first..=last, is_timed, columns, regions, samples }))
    }
}

/// Which of `steps` equal parts of `0..=last` holds `value`.
fn step(value: u64, last: u64, steps: usize) -> usize {
    (u128::from(value) * steps as u128 / (u128::from(last) + 1)) as usize
}

fn extent(region: &[SampledAddress]) -> u64 {
    region[region.len() - 1].addr.bytes_since(region[0].addr)
}

fn weight(samples: &[SampledAddress]) -> f64 {
    samples.iter().map(|sample| sample.weight).sum()
}

fn busiest_regions(sorted: &[SampledAddress]) -> Vec<&[SampledAddress]> {
    let (mut regions, all) = (Vec::new(), weight(sorted));
    for gap in GAPS {
        regions =
            sorted.chunk_by(|a, b| a.pid == b.pid && b.addr.bytes_since(a.addr) <= gap).collect();
        regions.sort_by_cached_key(|region| Reverse(weight(region).to_bits()));
        regions.truncate(MOST_REGIONS);
        if regions.iter().map(|region| weight(region)).sum::<f64>() >= ENOUGH_COVERED * all {
            break;
        }
    }
    regions.retain(|region| weight(region) >= LEAST_SHARE * all);
    regions.sort_by_key(|region| (region[0].pid, region[0].addr));
    regions
}

fn busiest_site(region: &[SampledAddress]) -> SiteId {
    let mut weights: FxHashMap<SiteId, f64> = FxHashMap::default();
    region.iter().for_each(|sample| *weights.entry(sample.site).or_default() += sample.weight);
    let most = weights.into_iter().max_by_key(|&(site, weight)| (weight.to_bits(), site.0));
    most.map_or(region[0].site, |(site, _)| site)
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::RuntimeAddress;

    #[test]
    fn a_sweep_is_a_diagonal_and_a_far_stack_a_region_of_its_own() {
        let sample = |step: i64, addr| SampledAddress {
            addr,
            time_ns: Some(step * 1000),
            weight: 3.0,
            ..SampledAddress::default()
        };
        let steps = (0..4000).map(|at| {
            [sample(at, RuntimeAddress(4096 * at as u64)), sample(at, RuntimeAddress(u64::MAX))]
        });
        let map = AddressMap::new(steps.flatten().collect(), |_| Ok(None)).unwrap().unwrap();
        let [heap, stack] = &map.regions[..] else { panic!("two regions") };
        assert_eq!((heap.addresses.clone(), stack.share), (0..=4096 * 3999, 0.5));
        let first_columns: Vec<_> =
            heap.rows.iter().map(|row| row.iter().position(|&cell| cell > 0.0).unwrap()).collect();
        assert!(first_columns.is_sorted() && first_columns[heap.rows.len() - 1] > 230);
        assert_eq!(heap.rows.iter().flatten().sum::<f64>(), 12_000.0);
    }
}
