//! The four questions that can be asked of a run's addresses.

use super::Locality;
use super::affinity::{Affinity, affinities};
use super::curve::{MissRatio, curve};
use super::parts::{CodeRows, Label, lines};
use super::population::{ByClass, Population, Survey};
use super::reuse::{BlockReuse, Distances, Reuse, Reuses, mean};
use super::tree::{Level, levels};
use super::zoom::{AddressRange, zoom};
use crate::address_space::LINE_BITS;
use crate::samples::Samples;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// In a MemGaze trace, a value outside these is an index whose base was lost.
const MEMGAZE_ADDRESSES: std::ops::Range<u64> = 0xff_ffff..0x8f00_0000_0000;
const MOST_REGIONS: usize = 64;
/// So many regions have the affinity of their lines worked out, on so many pages of 64 lines.
const LINED_REGIONS: usize = 8;
const HOT_PAGES: usize = 10;
const PAGE_BITS: u32 = 6;

/// Of a run, a function or a context. The sizes are in blocks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Footprint {
    pub label: Label,
    /// Sampled accesses that are not constant, and those that are, traced or not.
    pub moving: u64,
    pub constant: u64,
    /// Of the whole run, with the constant ones.
    pub accesses: f64,
    pub seen: u64,
    pub whole: ByClass,
    /// Whether the total of `whole` was counted.
    pub is_exact: bool,
}

pub struct IntervalTree {
    pub run: Footprint,
    pub levels: Vec<Level>,
    pub functions: Vec<Footprint>,
    pub contexts: Vec<Footprint>,
    /// With those beyond the limit.
    pub context_count: usize,
}

pub struct ReuseProfile {
    pub run: Reuse,
    pub distances: Vec<Distances>,
    pub functions: Vec<(Label, Reuse)>,
    pub contexts: Vec<(Label, Reuse)>,
    pub context_count: usize,
    /// The busiest first.
    pub blocks: Vec<BlockReuse>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Region {
    pub parent: Option<usize>,
    pub depth: u32,
    pub pid: u32,
    pub start: u64,
    pub last: u64,
    pub sampled: u64,
    pub accesses: f64,
    /// Of the accesses to all regions.
    pub share: f64,
    /// In blocks.
    pub seen: u64,
    pub whole: f64,
    /// The mean of its blocks' reuse distances.
    pub distance: Option<f64>,
    /// The function that uses it most.
    pub user: Label,
}

/// Regions by their place in the zoom, or the addresses of lines, and how they are used together.
#[derive(Default)]
pub struct Neighbours {
    /// The region whose lines these are.
    pub region: Option<usize>,
    /// An affinity's `other` is beyond these for all the rest of memory.
    pub blocks: Vec<u64>,
    pub pairs: Vec<Affinity>,
}

impl Locality {
    fn survey<'a>(&'a self, rows: &'a [u32]) -> Survey<'a> {
        Survey::new(&self.trace, rows, self.chosen_lines())
    }

    fn chosen_lines(&self) -> Option<f64> {
        if !self.is_filtered {
            return lines(self.extras.footprint_bytes);
        }
        match &self.functions_of(&self.chosen)[..] {
            [only] => only.lines,
            _ => None,
        }
    }

    fn moving(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().copied().filter(|&row| self.trace.moves(row)).collect()
    }

    /// For blocks of `1 << bits` bytes, and at most so many contexts.
    pub fn tree(&self, bits: u32, most_contexts: usize) -> IntervalTree {
        let moving = self.moving(&self.chosen);
        let survey = self.survey(&moving);
        let mut blocks = survey.population(bits);
        let mut lines = (bits != LINE_BITS).then(|| survey.population(LINE_BITS));
        let mut footprint = |part: CodeRows| self.footprint(part, &mut blocks, lines.as_mut());
        let whole = CodeRows {
            label: Label::default(),
            rows: self.chosen.clone(),
            lines: self.chosen_lines(),
        };
        let (contexts, context_count) = self.contexts(most_contexts);
        IntervalTree {
            run: footprint(whole),
            functions: self.functions_of(&self.chosen).into_iter().map(&mut footprint).collect(),
            contexts: contexts.map(footprint).collect(),
            context_count,
            levels: levels(&self.trace, &moving, &mut blocks),
        }
    }

    /// The run's own analysis knew the loops, or saw every access, so its count of lines stands. The
    /// samples say how many blocks of another size go with a line.
    fn footprint(
        &self,
        part: CodeRows,
        blocks: &mut Population,
        lines: Option<&mut Population>,
    ) -> Footprint {
        let moving = self.moving(&part.rows);
        let touched = blocks.touched(&moving, true);
        let is_exact = self.is_exact()
            && lines.is_none()
            && part.lines.is_some()
            && part.label.context.is_none();
        let whole = match (part.lines, lines) {
            (Some(known), None) => known,
            (Some(known), Some(lines)) if touched.seen > 0 => {
                let of_lines = lines.touched(&moving, true);
                let unseen = of_lines.estimate.total() - of_lines.seen as f64;
                let scale =
                    if unseen >= 1.0 { (known - of_lines.seen as f64) / unseen } else { 1.0 };
                let more = (touched.estimate.total() - touched.seen as f64) * scale;
                (touched.seen as f64 + more).min(self.trace.weight(&moving))
            }
            _ => touched.estimate.total(),
        };
        let all = |&row: &u32| {
            (1.0 + f64::from(self.trace.site(row).skipped)) * self.trace.sample(row).weight
        };
        Footprint {
            label: part.label,
            moving: moving.len() as u64,
            constant: part.rows.iter().map(|&row| self.trace.constants(row)).sum(),
            accesses: part.rows.iter().map(all).sum(),
            seen: touched.seen,
            whole: touched.estimate.scaled_to(whole.max(touched.seen as f64)),
            is_exact,
        }
    }

    pub fn reuse(&self, bits: u32, most_contexts: usize) -> ReuseProfile {
        let numbered = self.trace.blocks(bits);
        let reuses = Reuses::new(&self.trace, &numbered);
        let of_part = |part: CodeRows| (part.label, reuses.of(&part.rows));
        let (contexts, context_count) = self.contexts(most_contexts);
        let mut blocks = reuses.blocks(&self.trace, &numbered, &self.chosen);
        blocks.sort_by_key(|block| Reverse(block.reuse.accesses));
        ReuseProfile {
            run: reuses.of(&self.chosen),
            distances: reuses.histogram(&self.chosen),
            functions: self.functions_of(&self.chosen).into_iter().map(of_part).collect(),
            contexts: contexts.map(of_part).collect(),
            context_count,
            blocks,
        }
    }

    /// Up to a cache that holds all of the run's data twice over. `bits` is at least a line's.
    pub fn miss_ratios(&self, bits: u32) -> Vec<MissRatio> {
        let all: Vec<u32> = (0..self.trace.rows.len() as u32).collect();
        let mut blocks =
            Survey::new(&self.trace, &all, lines(self.extras.footprint_bytes)).population(bits);
        let footprint = blocks.touched(&all, true).estimate.total();
        let samples = Samples::new(&self.run.numbers, self.run.sites.len(), self.bursts.clone());
        let largest = (2.0 * footprint).min((1u64 << (44 - bits.min(40))) as f64) as u64;
        let mut points = curve(&self.run, &samples, &self.trace.sites, bits, largest);
        // However large the cache, each block misses once.
        let first = if self.is_filtered { 0.0 } else { footprint / self.trace.weight(&all) };
        let mut smaller = 1.0f64;
        for point in &mut points {
            point.modelled = point.modelled.max(first).min(point.most).min(smaller);
            smaller = point.modelled;
        }
        points
    }

    fn spans(&self) -> Vec<AddressRange> {
        let is_address =
            |&row: &u32| MEMGAZE_ADDRESSES.contains(&self.trace.rows[row as usize].address);
        let kept: Vec<u32> = self.chosen.iter().copied().filter(is_address).collect();
        // A program that is not position-independent may keep all of its data low.
        let are_strays = self.is_memgaze && kept.len() * 10 >= self.chosen.len() * 9;
        zoom(&self.trace, if are_strays { kept } else { self.chosen.clone() })
    }

    /// In pre-order.
    pub fn zoom(&self, bits: u32) -> Vec<Region> {
        let spans = self.spans();
        let all: f64 = spans.iter().filter(|span| span.depth == 0).map(|span| span.weight).sum();
        let mut population = self.survey(&self.chosen).population(bits);
        let numbered = self.trace.blocks(bits);
        let blocks =
            Reuses::new(&self.trace, &numbered).blocks(&self.trace, &numbered, &self.chosen);
        let region = |span: AddressRange| {
            let touched = population.touched(&span.rows, true);
            let first = blocks
                .partition_point(|b| (b.pid, b.address) < (span.pid, span.start >> bits << bits));
            let inside =
                blocks[first..].iter().take_while(|b| b.pid == span.pid && b.address <= span.last);
            let room = ((span.last >> bits) - (span.start >> bits)) as f64 + 1.0;
            Region {
                parent: span.parent,
                depth: span.depth,
                pid: span.pid,
                start: span.start,
                last: span.last,
                sampled: span.rows.len() as u64,
                accesses: span.weight,
                share: span.weight / all,
                seen: touched.seen,
                whole: touched.estimate.total().min(room),
                distance: mean(inside.filter_map(|block| block.distance)),
                user: self.label_of(self.busiest_function(&span.rows)),
            }
        };
        spans.into_iter().map(region).collect()
    }

    /// A row of it.
    fn busiest_function(&self, rows: &[u32]) -> u32 {
        let mut weights: FxHashMap<u32, (f64, u32)> = FxHashMap::default();
        for &row in rows {
            weights.entry(self.trace.site(row).function).or_insert((0.0, row)).0 +=
                self.trace.sample(row).weight;
        }
        let busiest = weights.into_values().max_by_key(|&(weight, row)| (weight.to_bits(), row));
        busiest.map_or(0, |(_, row)| row)
    }

    /// Between the hottest leaves of the zoom, and then between the lines of each of the first few.
    pub fn affinity(&self, bits: u32) -> Vec<Neighbours> {
        let mut leaves: Vec<(usize, AddressRange)> =
            self.spans().into_iter().enumerate().filter(|s| s.1.is_leaf).collect();
        leaves.sort_by_key(|(_, span)| Reverse(span.weight.to_bits()));
        leaves.truncate(MOST_REGIONS);
        let of_regions =
            leaves.iter().flat_map(|(at, span)| span.rows.iter().map(|&row| (row, *at as u64)));
        let mut found = vec![self.neighbours(None, of_regions)];
        for (at, span) in leaves.iter().take(LINED_REGIONS) {
            let line_of = |row: u32| self.trace.rows[row as usize].address >> bits;
            let page_of = |row: &u32| line_of(*row) >> PAGE_BITS;
            let mut accesses: FxHashMap<u64, u64> = FxHashMap::default();
            span.rows.iter().for_each(|row| *accesses.entry(page_of(row)).or_default() += 1);
            let ranked = accesses.into_iter().map(|(page, accesses)| (Reverse(accesses), page));
            let pages = ranked.k_smallest(HOT_PAGES).map(|(_, page)| page).collect_vec();
            let hot = span.rows.iter().filter(|row| pages.contains(&page_of(row)));
            found.push(self.neighbours(Some(*at), hot.map(|&row| (row, line_of(row) << bits))));
        }
        found
    }

    fn neighbours(
        &self,
        region: Option<usize>,
        rows: impl Iterator<Item = (u32, u64)> + Clone,
    ) -> Neighbours {
        let blocks = rows.clone().map(|(_, block)| block).sorted_unstable().dedup().collect_vec();
        let mut block_of = vec![None; self.trace.rows.len()];
        for (row, block) in rows {
            block_of[row as usize] = blocks.binary_search(&block).ok().map(|at| at as u16);
        }
        let mut pairs =
            affinities(&self.trace, blocks.len(), |row| block_of[row as usize].map(usize::from));
        pairs.sort_by_key(|pair| Reverse(pair.followed));
        Neighbours { region, blocks, pairs }
    }
}
