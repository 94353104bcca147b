//! How many blocks a part of the run touches, given the part's samples.
//!
//! Multiplying a sample's blocks by the sampling ratio counts a block again for each sample that
//! would have seen it. Here a block that several samples saw stands for few others, and those that
//! only one saw share the rest of their area between them.

use super::areas::{Area, areas, count_visits, sightings};
use super::trace::{Blocks, Trace};
use crate::address_space::LINE_BITS;
use crate::footprint::{Sighting, VisitCounts};
use crate::regions::lattice;
use memlens_rows::LoadClass;

/// Blocks, each split between the classes by its accesses.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ByClass {
    pub strided: f64,
    pub indirect: f64,
    /// Stores that have a class of their own, and accesses whose class is unknown.
    pub other: f64,
}

impl ByClass {
    pub fn total(self) -> f64 {
        self.strided + self.indirect + self.other
    }

    pub(super) fn plus(self, other: Self, factor: f64) -> Self {
        Self {
            strided: self.strided + other.strided * factor,
            indirect: self.indirect + other.indirect * factor,
            other: self.other + other.other * factor,
        }
    }

    /// In the same proportions.
    pub(super) fn scaled_to(self, total: f64) -> Self {
        let own = self.total();
        if own > 0.0 {
            Self::default().plus(self, total / own)
        } else {
            Self { other: total, ..self }
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Touched {
    /// The distinct blocks in the samples.
    pub seen: u64,
    pub seen_by_class: ByClass,
    /// With those of the accesses between the samples.
    pub estimate: ByClass,
}

#[derive(Clone, Copy, Default)]
struct AreaState {
    counts: VisitCounts,
    /// The blocks that no sample saw.
    unseen: f64,
    /// Of the part at hand: its visits, its blocks that one sample saw, and its estimate.
    visits: f64,
    singles: f64,
    sum: f64,
}

#[derive(Clone, Copy, Default)]
struct Block {
    area: u32,
    /// How many samples saw it.
    samples: u32,
    /// Of the part at hand: its accesses by class, and one more than the last sample to visit it.
    accesses: [u32; 3],
    visitor: u32,
}

pub struct Population<'a> {
    trace: &'a Trace,
    of_row: Vec<u32>,
    blocks: Vec<Block>,
    areas: Vec<AreaState>,
    touched: Vec<u32>,
}

/// The areas of some rows, from which a population follows for any size of block.
pub struct Survey<'a> {
    trace: &'a Trace,
    rows: &'a [u32],
    areas: Vec<Area>,
}

impl<'a> Survey<'a> {
    /// `lines` is the footprint of the rows' sites, if the analysis of their loops has given one.
    pub fn new(trace: &'a Trace, rows: &'a [u32], lines: Option<f64>) -> Self {
        let mut areas = areas(trace, &sightings(trace, &trace.blocks(LINE_BITS), rows));
        let seen: f64 = areas.iter().map(|area| area.counts.distinct).sum();
        let unseen = areas.iter().map(|area| area.lines).sum::<f64>() - seen;
        if let Some(lines) = lines.filter(|_| unseen > 0.0) {
            for Area { counts, lines: own, .. } in &mut areas {
                *own =
                    counts.distinct + (*own - counts.distinct) * (lines - seen).max(0.0) / unseen;
            }
        }
        Self { trace, rows, areas }
    }

    pub fn population(&self, bits: u32) -> Population<'a> {
        let numbered = self.trace.blocks(bits);
        let sightings = sightings(self.trace, &numbered, self.rows);
        let Blocks { keys, of_row, .. } = numbered;
        let mut blocks = vec![Block::default(); keys.len()];
        let (mut states, mut rest) = (Vec::new(), &sightings[..]);
        for (at, area) in self.areas.iter().enumerate() {
            let end =
                self.areas.get(at + 1).map_or(u64::MAX, |next| next.start << LINE_BITS >> bits);
            let inside;
            (inside, rest) = rest.split_at(rest.partition_point(|sighting| sighting.key < end));
            for sighting in inside {
                let block = &mut blocks[sighting.line as usize];
                (block.area, block.samples) = (at as u32, block.samples + 1);
            }
            let counts =
                VisitCounts { is_tour: area.counts.is_tour, ..count_visits(self.trace, inside) };
            let unseen = unseen(area, counts, inside, bits);
            states.push(AreaState { counts, unseen, ..AreaState::default() });
        }
        Population { trace: self.trace, of_row, blocks, areas: states, touched: Vec::new() }
    }
}

/// Carries a area's unseen lines over to blocks of another size.
fn unseen(area: &Area, blocks: VisitCounts, sightings: &[Sighting], bits: u32) -> f64 {
    let lines = area.lines - area.counts.distinct;
    if bits == LINE_BITS {
        return lines;
    }
    if bits > LINE_BITS {
        let free = (area.extent / (1u64 << bits) as f64 - blocks.distinct).max(0.0);
        return (lines * blocks.once / area.counts.once.max(1.0)).min(free);
    }
    if area.counts.is_tour || blocks.all_visits <= blocks.visits {
        return lines * blocks.distinct / area.counts.distinct;
    }
    let step = lattice(sightings.iter().map(|sighting| sighting.key));
    let in_line = ((1u64 << (LINE_BITS - bits)) as f64 / step as f64).max(1.0);
    (VisitCounts { room: area.lines * in_line, ..blocks }.lines() - blocks.distinct).max(lines)
}

impl AreaState {
    /// How many blocks one stands for in the part at hand, if so many samples of the run saw it.
    fn stands_for(&self, samples: u32) -> f64 {
        let VisitCounts { visits, all_visits, once, is_tour, .. } = self.counts;
        // The chance that a part which has a share of the visits has one of so many.
        let reached = |share: f64, visits: f64| {
            if is_tour {
                (share * visits).min(1.0)
            } else {
                1.0 - (1.0 - share.min(1.0)).powf(visits)
            }
        };
        let ratio = all_visits / visits;
        if samples == 1 {
            let rare = once + self.unseen;
            return rare * reached(self.singles / once, (ratio * once / rare).max(1.0))
                / self.singles;
        }
        let (share, samples) = (self.visits / visits, f64::from(samples));
        reached(share, samples * ratio) / reached(share, samples)
    }
}

impl Population<'_> {
    /// `rows` are in order, and among those of the survey. The estimate costs time, and is the
    /// same as what was seen unless it is wanted.
    pub fn touched(&mut self, rows: &[u32], estimates: bool) -> Touched {
        for &row in rows {
            let number = self.of_row[row as usize];
            let block = &mut self.blocks[number as usize];
            let area = &mut self.areas[block.area as usize];
            let visitor = self.trace.rows[row as usize].sample + 1;
            if block.visitor == 0 {
                self.touched.push(number);
                area.singles += f64::from(block.samples == 1);
            }
            area.visits += f64::from(std::mem::replace(&mut block.visitor, visitor) != visitor);
            block.accesses[match self.trace.site(row).class {
                LoadClass::Strided => 0,
                LoadClass::Indirect => 1,
                _ => 2,
            }] += 1;
        }
        let blocks = || self.touched.iter().map(|&number| &self.blocks[number as usize]);
        let weight = |block: &Block| {
            let area = &mut self.areas[block.area as usize];
            let weight = if estimates { area.stands_for(block.samples) } else { 1.0 };
            area.sum += weight;
            weight
        };
        let weights: Vec<f64> = blocks().map(weight).collect();
        let mut found = Touched { seen: weights.len() as u64, ..Touched::default() };
        for (block, weight) in blocks().zip(weights) {
            let [strided, indirect, other] = block.accesses.map(f64::from);
            let shares = ByClass { strided, indirect, other }.scaled_to(1.0);
            let area = &self.areas[block.area as usize];
            let fit = ((area.counts.distinct + area.unseen) / area.sum).min(1.0);
            found.seen_by_class = found.seen_by_class.plus(shares, 1.0);
            found.estimate = found.estimate.plus(shares, weight * fit);
        }
        for number in self.touched.drain(..) {
            let block = &mut self.blocks[number as usize];
            let area = &mut self.areas[block.area as usize];
            (block.accesses, block.visitor) = ([0; 3], 0);
            (area.visits, area.singles, area.sum) = (0.0, 0.0, 0.0);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rustc_hash::FxHashSet;

    const BASE: u64 = 1 << 32;
    const LENGTH: u64 = 512;
    const RATIO: u64 = 32;
    const SAMPLES: u64 = 128;

    fn scramble(at: u64) -> u64 {
        let mixed = at.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24
    }

    #[test]
    fn estimates_are_near_the_count_of_the_whole_stream_and_of_a_quarter() {
        type Stream = fn(u64) -> u64;
        let streams: [(&str, Stream); 5] = [
            ("two slots", |at| at % 2 * 64),
            ("one sweep", |at| at * 8),
            ("repeated sweep", |at| at % 300_007 * 8),
            ("small table", |at| scramble(at) % 4096 * 8),
            ("large table", |at| scramble(at) % (1 << 21) * 8),
        ];
        for (name, stream) in streams {
            let sample = |number: u64| {
                let start = number * LENGTH * RATIO + scramble(number) % (LENGTH * (RATIO - 1));
                (start..start + LENGTH).map(|at| BASE + stream(at)).collect()
            };
            let samples: Vec<Vec<u64>> = (0..SAMPLES).map(sample).collect();
            let trace = Trace::of_addresses(&samples, RATIO as f64);
            let rows: Vec<u32> = trace.chosen().collect();
            let survey = Survey::new(&trace, &rows, None);
            for (bits, part) in [(3, 1), (6, 1), (6, 4), (12, 1), (12, 4)] {
                let all = 0..SAMPLES * LENGTH * RATIO / part;
                let truth = all.map(|at| stream(at) >> bits).collect::<FxHashSet<_>>().len();
                let found =
                    survey.population(bits).touched(&rows[..rows.len() / part as usize], true);
                let ratio = found.estimate.total() / truth as f64;
                assert!((0.85..1.15).contains(&ratio), "{name}, {bits} bits, 1/{part}: {ratio}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn an_estimate_is_never_below_what_was_seen_and_equals_it_without_sampling(
            samples in prop::collection::vec(prop::collection::vec((0..4u32, 0..3000u64), 1..60), 1..12),
            bits in 0..14u32,
            weight in prop::sample::select(vec![1.0, 7.0, 1e6]),
        ) {
            let address = |&(spread, at): &(u32, u64)| at << (spread * 9);
            let samples: Vec<Vec<u64>> = samples.iter().map(|s| s.iter().map(address).collect()).collect();
            let trace = Trace::of_addresses(&samples, weight);
            let rows: Vec<u32> = trace.chosen().collect();
            let part = &rows[..rows.len().div_ceil(2)];
            let found = Survey::new(&trace, &rows, None).population(bits).touched(part, true);
            let blocks: FxHashSet<u64> = part.iter().map(|&row| trace.rows[row as usize].address >> bits).collect();
            prop_assert_eq!(found.seen, blocks.len() as u64);
            let more = found.estimate.total() - found.seen as f64;
            prop_assert!(more > -1e-6 && more.is_finite() && (weight > 1.0 || more < 1e-6), "{}", more);
        }
    }
}
