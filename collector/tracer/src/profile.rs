//! The counts of every instruction, summed over threads, processes and translations.

use crate::x86::abi::SYSCALL;
use crate::x86::instruction::{self, Shape, ShapeFinder};
use crate::{CodePlace, Instruction, TimeSample};
use memlens_rows::ModuleId;
use rustc_hash::FxHashMap;

const LINE: usize = 32;
const NONE: u32 = u32::MAX;
/// A few timed executions say too little about many more that were not timed.
const MOST_TIME_SCALE: f64 = 4.0;

/// Loads and stores. A correction may come before the count that it corrects, so sums wrap.
#[derive(Debug, Clone, Copy, Default)]
pub struct AccessCounts {
    pub loads: u64,
    pub stores: u64,
}

#[derive(Default)]
pub struct Profile {
    pub instructions: Vec<Instruction>,
    /// Nothing is known of them but their time.
    pub unvisited: FxHashMap<CodePlace, Instruction>,
    /// By instruction: the program's share of the time of the samples that follow counting code.
    pub own_shares: FxHashMap<u32, f64>,
    /// By instruction: its executions in the tracing copy, whose timer samples are dropped.
    untimed: FxHashMap<u32, u64>,
    shapes: Vec<Shape>,
    /// The latest instruction at each offset of each module; generated code may have had others.
    /// Neighbours share an entry of `lines`, because a million single ones would all miss the cache.
    latest: Vec<[u32; LINE]>,
    lines: FxHashMap<(ModuleId, u64), u32>,
    replaced: FxHashMap<(CodePlace, [u8; 15]), u32>,
    shape_finder: ShapeFinder,
}

fn line_of(CodePlace { module, offset }: CodePlace) -> ((ModuleId, u64), usize) {
    ((module, offset.0 / LINE as u64), offset.0 as usize % LINE)
}

impl Profile {
    /// Appends the index of each instruction in `code`, which starts at `first`.
    pub fn intern(&mut self, first: CodePlace, code: &[u8], indices: &mut Vec<u32>) {
        for decoded in instruction::Instruction::all_in(code) {
            let (start, length) = (decoded.range().start, decoded.range().len());
            let mut encoding = [0; 15];
            encoding[..length].copy_from_slice(&code[start..start + length]);
            let (place, new) = (first.plus(start as u64), self.instructions.len() as u32);
            let (line, within) = line_of(place);
            let line = *self.lines.entry(line).or_insert_with(|| {
                self.latest.push([NONE; LINE]);
                self.latest.len() as u32 - 1
            });
            let latest = &mut self.latest[line as usize][within];
            match self.instructions.get(*latest as usize) {
                None => *latest = new,
                Some(before) if before.encoding != encoding => {
                    self.replaced.insert((place, before.encoding), *latest);
                    *latest = self.replaced.get(&(place, encoding)).copied().unwrap_or(new);
                }
                Some(_) => {}
            }
            let index = *latest;
            indices.push(index);
            if index == new {
                let shape = self.shape_finder.shape(&decoded);
                self.shapes.push(shape.unwrap_or_default());
                let (length, is_site) = (length as u8, shape.is_some());
                self.instructions.push(Instruction {
                    place,
                    encoding,
                    length,
                    is_site,
                    ..Instruction::default()
                });
            }
        }
    }

    pub fn find(&self, place: CodePlace) -> Option<u32> {
        let (line, within) = line_of(place);
        Some(self.latest[*self.lines.get(&line)? as usize][within]).filter(|&index| index != NONE)
    }

    pub fn add_executions(&mut self, index: u32, count: i64, counts: &mut AccessCounts) {
        let instruction = &mut self.instructions[index as usize];
        instruction.executions = instruction.executions.wrapping_add_signed(count);
        if !self.shapes[index as usize].by_element {
            self.add_elements(index, count, counts);
        }
    }

    pub fn add_elements(&mut self, index: u32, count: i64, counts: &mut AccessCounts) {
        let (instruction, shape) =
            (&mut self.instructions[index as usize], self.shapes[index as usize]);
        for (sum, each) in [
            (&mut instruction.loads, shape.loads),
            (&mut counts.loads, shape.loads),
            (&mut instruction.stores, shape.stores),
            (&mut counts.stores, shape.stores),
        ] {
            *sum = sum.wrapping_add_signed(count.wrapping_mul(each.into()));
        }
    }

    pub fn add_unvisited_time(&mut self, place: CodePlace, nanoseconds: f64, samples: u32) {
        let new = || Instruction { place, ..Instruction::default() };
        let instruction = self.unvisited.entry(place).or_insert_with(new);
        instruction.time_ns += nanoseconds;
        instruction.time_samples += samples;
    }

    pub fn add_added(&mut self, index: u32, instructions: f64) {
        self.instructions[index as usize].added += instructions as f32;
    }

    pub fn add_untimed(&mut self, index: u32, executions: u64) {
        // String instructions and calls are timed in both copies.
        let is_call = self.instructions[index as usize].bytes() == SYSCALL;
        if !self.shapes[index as usize].repeats && !is_call {
            *self.untimed.entry(index).or_default() += executions;
        }
    }

    pub fn add_faults(&mut self, index: u32, count: u64) {
        let faults = &mut self.instructions[index as usize].page_faults;
        *faults = faults.saturating_add(count as u32);
    }

    pub fn add_time(&mut self, index: u32, nanoseconds: f64, samples: u32) {
        let instruction = &mut self.instructions[index as usize];
        instruction.time_ns += nanoseconds;
        instruction.time_samples += samples;
    }

    /// Clears the samples of counting code, and gives untimed executions the time of the others.
    pub fn settle_times(&self, instructions: &mut [Instruction], samples: &mut Vec<TimeSample>) {
        let scale = |(&index, &untimed): (&u32, &u64)| {
            let instruction = &mut instructions[index as usize];
            let timed = instruction.executions.saturating_sub(untimed).max(1);
            let scale = (1.0 + untimed as f64 / timed as f64).min(MOST_TIME_SCALE);
            instruction.time_ns *= scale;
            instruction.added *= scale as f32;
            (index, scale)
        };
        let scales = FxHashMap::from_iter(self.untimed.iter().map(scale));
        samples.retain_mut(|sample| {
            let own_share = self.own_shares.get(&sample.instruction).unwrap_or(&0.0);
            sample.nanoseconds *= if sample.follows_own { 1.0 } else { *own_share };
            sample.nanoseconds *= scales.get(&sample.instruction).unwrap_or(&1.0);
            sample.nanoseconds > 0.0
        });
    }
}
