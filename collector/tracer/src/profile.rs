//! The counts of every instruction, summed over threads, processes and translations.

use crate::Instruction;
use crate::x86::instruction::{self, Shape, ShapeFinder};
use rustc_hash::FxHashMap;

const LINE: usize = 32;
const NONE: u32 = u32::MAX;

/// Loads and stores. A correction may come before the count that it corrects, so sums wrap.
#[derive(Debug, Clone, Copy, Default)]
pub struct AccessCounts {
    pub loads: u64,
    pub stores: u64,
}

#[derive(Default)]
pub struct Profile {
    pub instructions: Vec<Instruction>,
    /// By module and offset. Nothing is known of them but their time.
    pub unvisited: FxHashMap<(u32, u64), Instruction>,
    shapes: Vec<Shape>,
    /// The latest instruction at each offset of each module; generated code may have had others.
    /// Neighbours share an entry of `lines`, because a million single ones would all miss the cache.
    latest: Vec<[u32; LINE]>,
    lines: FxHashMap<(u32, u64), u32>,
    replaced: FxHashMap<(u32, u64, [u8; 15]), u32>,
    shape_finder: ShapeFinder,
}

impl Profile {
    /// Appends the index of each instruction in `code`, which lies at `offset` of `module`.
    pub fn intern(&mut self, module: u32, offset: u64, code: &[u8], indices: &mut Vec<u32>) {
        for decoded in instruction::Instruction::all_in(code) {
            let (start, length) = (decoded.range().start, decoded.range().len());
            let mut encoding = [0; 15];
            encoding[..length].copy_from_slice(&code[start..start + length]);
            let (offset, new) = (offset.wrapping_add(start as u64), self.instructions.len() as u32);
            let line = *self.lines.entry((module, offset / LINE as u64)).or_insert_with(|| {
                self.latest.push([NONE; LINE]);
                self.latest.len() as u32 - 1
            });
            let latest = &mut self.latest[line as usize][offset as usize % LINE];
            match self.instructions.get(*latest as usize) {
                None => *latest = new,
                Some(before) if before.encoding != encoding => {
                    self.replaced.insert((module, offset, before.encoding), *latest);
                    *latest =
                        self.replaced.get(&(module, offset, encoding)).copied().unwrap_or(new);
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
                    module,
                    offset,
                    encoding,
                    length,
                    is_site,
                    ..Instruction::default()
                });
            }
        }
    }

    pub fn find(&self, module: u32, offset: u64) -> Option<u32> {
        let line = *self.lines.get(&(module, offset / LINE as u64))?;
        Some(self.latest[line as usize][offset as usize % LINE]).filter(|&index| index != NONE)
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

    pub fn add_unvisited_time(&mut self, module: u32, offset: u64, nanoseconds: f64, samples: u32) {
        let new = || Instruction { module, offset, ..Instruction::default() };
        let instruction = self.unvisited.entry((module, offset)).or_insert_with(new);
        instruction.time_ns += nanoseconds;
        instruction.time_samples += samples;
    }

    pub fn add_time(&mut self, index: u32, nanoseconds: f64, samples: u32) {
        let instruction = &mut self.instructions[index as usize];
        instruction.time_ns += nanoseconds;
        instruction.time_samples += samples;
    }
}
