//! What is known of the code that has been translated. It lasts as long as the address space.

use super::links::Links;
use super::log::Probe;
use super::marks::Marks;
use super::pacing::Pacing;
use super::rseq::Section;
use crate::Allocator;
use crate::layout::{CodeOffset, Flavor};
use crate::shared_memory::SharedMemory;
use iced_x86::{Decoder, Encoder, InstructionInfoFactory};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

const PAGE_SHIFT: u32 = 12;

/// Straight-line code of the program, as translated once.
#[derive(Default)]
pub struct Block {
    pub address: u64,
    /// The target of the last instruction, if it is a direct branch.
    pub taken: u64,
    /// Its bytes in `CodeCache::text`.
    pub(super) text: Range<u32>,
    /// The caller's name for the mapping that it came from.
    pub origin: u32,
    pub instructions: u8,
    /// Roughly how many instructions the translation adds to each pass.
    pub added: f32,
    pub recorded: bool,
    /// Whether it writes to the log.
    pub logs: bool,
    /// Its last instruction also stands for the PLT stub that is the block before it.
    pub skips_stub: bool,
}

/// What one step of a counter stands for.
#[derive(Debug, Clone, Copy)]
pub enum Counter {
    /// `times` executions of each instruction of the block from `from` on.
    Passes { block: u32, from: u8, times: i8 },
    /// `times` executions of the block for each `step` that is taken off its low half.
    Paced { block: u32, times: i8, step: u32 },
    /// Counts down the wraps of the paced counter that follows it.
    Wraps,
    /// One element or lane of an instruction.
    Elements { block: u32, instruction: u8 },
}

/// Blocks that were translated together and jump straight to each other, so they also go together.
pub(super) struct Region {
    pub flavor: Flavor,
    pub code: Range<CodeOffset>,
    pub blocks: Range<u32>,
    pub landings: Vec<u32>,
    /// Its part of `CodeCache::return_guards`.
    pub return_guards: Range<usize>,
    pub live: bool,
}

/// What a thread does on reaching an address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HookActions {
    pub reports: bool,
    /// A reported function may return here.
    pub ends_call: bool,
    pub allocates: Option<Allocator>,
    /// An allocator may return here.
    pub ends_allocation: bool,
    /// That allocator has the style [`ReturnsSpan`](crate::Style::ReturnsSpan).
    pub takes_span: bool,
}

#[derive(Default)]
pub struct Hooks {
    pub actions: FxHashMap<u64, HookActions>,
    /// Code of ours that can fault, in order. A thread that does goes on at its end.
    pub may_fault: Vec<Range<CodeOffset>>,
}

/// What decides how the next region is translated.
pub struct Settings {
    pub pacing: Pacing,
    /// Whether a request is answered within microseconds just now.
    pub requests_are_cheap: bool,
    /// Only some functions are recorded. They may have no loop of their own, so all their blocks
    /// take their accesses off the budget.
    pub is_selective: bool,
    /// Logs are read while the next ones are written.
    pub streams: bool,
}

pub struct CodeCache {
    pub settings: Settings,
    /// Set when a region with a loop that accesses memory is translated for counting.
    pub has_new_loop: bool,
    pub links: Links,
    pub hooks: Hooks,
    pub marks: Marks,
    pub blocks: Vec<Block>,
    pub counters: Vec<Counter>,
    pub probes: Vec<Probe>,
    pub sections: Vec<Section>,
    pub(super) memory: Arc<SharedMemory>,
    /// Where the next region goes.
    pub(super) end: CodeOffset,
    /// The program's bytes of all blocks.
    pub(super) text: Vec<u8>,
    pub(super) regions: Vec<Region>,
    /// The regions made from each page of the program.
    pages: BTreeMap<u64, Vec<u32>>,
    /// Looks up the address in the target slot.
    pub(super) unexpected_return: [CodeOffset; 2],
    /// For each call, the displacement of the short jump that an expected return takes.
    pub(super) return_guards: Vec<CodeOffset>,
    /// These two are kept for their buffers.
    pub(super) encoder: Encoder,
    pub(super) info: InstructionInfoFactory,
}

impl CodeCache {
    pub(super) fn empty(memory: Arc<SharedMemory>, settings: Settings) -> Self {
        Self {
            settings,
            has_new_loop: false,
            links: Links::new(memory.clone()),
            hooks: Hooks::default(),
            marks: Marks::default(),
            blocks: Vec::new(),
            counters: Vec::new(),
            probes: Vec::new(),
            sections: Vec::new(),
            memory,
            end: CodeOffset(0),
            text: Vec::new(),
            regions: Vec::new(),
            pages: BTreeMap::new(),
            unexpected_return: Default::default(),
            return_guards: Vec::new(),
            encoder: Encoder::new(64),
            info: InstructionInfoFactory::new(),
        }
    }

    /// The program's address after `done` instructions of a block, or zero outside any.
    pub fn address_in_block(&self, block: u32, done: u8) -> u64 {
        let Some(block) = self.blocks.get(block as usize) else { return 0 };
        let instructions = Decoder::new(64, self.block_bytes(block), 0).into_iter();
        block.address + instructions.take(done.into()).map(|it| it.len() as u64).sum::<u64>()
    }

    /// `constants` are the addresses of the words whose values the region has taken for granted.
    pub(super) fn add_region(&mut self, region: Region, constants: &[u64]) {
        let blocks = &self.blocks[region.blocks.start as usize..];
        let code = blocks.iter().map(|block| (block.address, block.text.len() as u64));
        let mut last_page = u64::MAX;
        for (start, length) in code.chain(constants.iter().map(|&address| (address, 8))) {
            for page in start >> PAGE_SHIFT..=(start + length - 1) >> PAGE_SHIFT {
                if std::mem::replace(&mut last_page, page) != page {
                    self.pages.entry(page).or_default().push(self.regions.len() as u32);
                }
            }
        }
        self.regions.push(region);
    }

    pub fn block_bytes(&self, block: &Block) -> &[u8] {
        &self.text[block.text.start as usize..block.text.end as usize]
    }

    /// Forgets the translations of the code in `range`. Their memory is never reused, so a thread
    /// that is still in one leaves it safely.
    pub fn invalidate(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let pages = range.start >> PAGE_SHIFT..=(range.end - 1) >> PAGE_SHIFT;
        let regions: Vec<u32> =
            self.pages.extract_if(pages, |_, _| true).flat_map(|(_, r)| r).collect();
        for region in regions {
            self.invalidate_region(region);
        }
    }

    /// Returns the region's flavor.
    pub fn invalidate_region(&mut self, index: u32) -> Flavor {
        let region = &mut self.regions[index as usize];
        if std::mem::take(&mut region.live) {
            for block in region.blocks.clone() {
                self.links.withdraw(
                    region.flavor,
                    self.blocks[block as usize].address,
                    &region.code,
                );
            }
            for &guard in &self.return_guards[region.return_guards.clone()] {
                self.memory.write_code(guard, &[0]);
            }
            for landing in std::mem::take(&mut region.landings) {
                self.links.remove_landing(landing);
            }
        }
        region.flavor
    }

    /// Changes the actions at `address`, and drops the translations that lack the change.
    pub fn hook(&mut self, address: u64, change: impl FnOnce(&mut HookActions)) {
        let actions = self.hooks.actions.entry(address).or_default();
        let before = *actions;
        change(actions);
        if before == *actions {
            return;
        }
        let holds = |&region: &u32| {
            let region = &self.regions[region as usize];
            let blocks = &self.blocks[region.blocks.start as usize..region.blocks.end as usize];
            region.live
                && blocks.iter().any(|b| address.wrapping_sub(b.address) < b.text.len() as u64)
        };
        let on_page = self.pages.get(&(address >> PAGE_SHIFT)).into_iter().flatten();
        for region in on_page.copied().filter(holds).collect::<Vec<_>>() {
            self.invalidate_region(region);
        }
    }

    /// A hooked block must be entered at its start on every pass: it can be neither unrolled nor
    /// merged into another, and a burst cannot begin in it, or the hook would run twice.
    pub fn is_hooked(&self, address: u64) -> bool {
        self.hooks.actions.contains_key(&address)
    }

    pub fn paces_in_quanta(&self) -> bool {
        self.settings.pacing == Pacing::InQuanta && !self.settings.is_selective
    }

    /// Where a thread goes on whose fault at `position` is the tracer's own doing.
    pub fn after_own_fault(&self, position: CodeOffset) -> Option<CodeOffset> {
        let ranges = &self.hooks.may_fault;
        let range = ranges.get(ranges.partition_point(|range| range.end <= position))?;
        range.contains(&position).then_some(range.end)
    }
}
