//! Turns the program's machine code into code that also counts, and logs addresses.
//!
//! The translator takes bytes and writes to the shared memory; it knows nothing of processes.

pub mod allocators;
pub mod assembler;
mod block;
mod control_flow;
mod count_plan;
mod counting;
pub mod discover;
pub mod hooks;
mod indirect;
pub mod links;
pub mod log;
pub mod log_reader;
mod logging;
pub mod marks;
pub mod operands;
pub mod pacing;
mod plt;
mod relocate;
pub mod routines;
mod rseq;

use crate::layout::{CodeOffset, Flavor, MAX_COUNTERS, Placement, STUBS_START, slot};
use crate::shared_memory::SharedMemory;
use assembler::{Assembler, R11, RCX, own};
use discover::{Obstacle, Reach, Text};
use iced_x86::{Encoder, InstructionInfoFactory};
use links::{Landing, Links};
use marks::{Marks, Resume, State, owes};
pub use pacing::Pacing;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Straight-line code of the program, as translated once.
pub struct Block {
    pub address: u64,
    /// The target of the last instruction, if it is a direct branch.
    pub taken: u64,
    /// Its bytes in `Translator::text`.
    text: Range<u32>,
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

impl Block {
    /// Stands for a jump to `address` that the program itself does not make.
    fn empty(address: u64, origin: u32) -> Self {
        Self {
            address,
            taken: 0,
            text: 0..0,
            origin,
            instructions: 0,
            added: 0.0,
            recorded: false,
            logs: false,
            skips_stub: false,
        }
    }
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
struct Region {
    flavor: Flavor,
    code: Range<CodeOffset>,
    blocks: Range<u32>,
    landings: Vec<u32>,
    /// Its part of `Translator::return_guards`.
    return_guards: Range<usize>,
    live: bool,
}

pub struct Translator {
    memory: Arc<SharedMemory>,
    placement: Placement,
    pacing: Pacing,
    /// Whether a request is answered within microseconds just now.
    pub trips_are_cheap: bool,
    /// Set when a region with a loop that accesses memory is translated for counting.
    pub has_new_loop: bool,
    /// Only some functions are recorded. They may have no loop of their own, so all their blocks
    /// take their accesses off the budget.
    pub is_selective: bool,
    /// Logs are read while the next ones are written.
    pub streams: bool,
    pub links: Links,
    pub hooks: hooks::Hooks,
    pub marks: Marks,
    pub blocks: Vec<Block>,
    pub counters: Vec<Counter>,
    pub probes: Vec<log::Probe>,
    pub sections: Vec<rseq::Section>,
    text: Vec<u8>,
    regions: Vec<Region>,
    /// The regions made from each page of the program.
    pages: BTreeMap<u64, Vec<u32>>,
    /// Looks up the address in the target slot.
    unexpected_return: [CodeOffset; 2],
    /// For each call, the displacement of the short jump that an expected return takes.
    return_guards: Vec<CodeOffset>,
    encoder: Encoder,
    info: InstructionInfoFactory,

    // The region being emitted.
    asm: Assembler,
    flavor: Flavor,
    state: State,
    /// Its blocks by address, and where each starts once it is emitted.
    labels: FxHashMap<u64, Option<CodeOffset>>,
    forward_jumps: Vec<(CodeOffset, u64)>,
    literals: Vec<(CodeOffset, u64)>,
    new_landings: Vec<Landing>,
    out_of_line: Vec<block::OutOfLine>,
    copying: Option<rseq::Copying>,
    run: Option<logging::Run>,
    skipped_stubs: Vec<plt::Skipped>,
}

const PAGE_SHIFT: u32 = 12;
/// Translating code that never runs takes time and spreads out the code that does, so it is worth
/// it only to save requests. Bursts and generated code use less of what lies ahead.
///
/// Larger pieces also run a tenth faster, with fewer jumps between them. That is given up for a
/// process's first blocks, which may be all it runs, and in huge programs.
fn reach(trips_are_cheap: bool, fleeting: bool, blocks: usize) -> Reach {
    let (instructions, bytes_ahead) = match (trips_are_cheap, fleeting) {
        (true, true) => (16, 32),
        (_, false) if (8_000..100_000).contains(&blocks) => (600, 2000),
        (true, false) => (100, 64),
        (false, true) => (60, 128),
        (false, false) => (400, 512),
    };
    Reach { instructions, bytes_ahead }
}

/// No instruction becomes more code, counters or stubs than this.
const WORST_CASE: (usize, usize, usize) = (1024, 10, 4);

impl Translator {
    pub fn new(memory: Arc<SharedMemory>, pacing: Pacing) -> Self {
        let mut translator = Self {
            placement: memory.placement,
            links: Links::new(memory.clone()),
            memory,
            pacing,
            trips_are_cheap: true,
            has_new_loop: false,
            is_selective: false,
            streams: false,
            hooks: Default::default(),
            marks: Marks::default(),
            blocks: Vec::new(),
            counters: Vec::new(),
            probes: Vec::new(),
            sections: Vec::new(),
            copying: None,
            run: None,
            skipped_stubs: Vec::new(),
            text: Vec::new(),
            regions: Vec::new(),
            pages: BTreeMap::new(),
            unexpected_return: Default::default(),
            return_guards: Vec::new(),
            encoder: Encoder::new(64),
            info: InstructionInfoFactory::new(),
            asm: Assembler::default(),
            flavor: Flavor::Counting,
            state: State::outside(Resume::InTargetSlot, 0),
            labels: FxHashMap::default(),
            forward_jumps: Vec::new(),
            literals: Vec::new(),
            new_landings: Vec::new(),
            out_of_line: Vec::new(),
        };
        translator.emit_routines();
        translator
    }

    pub fn block_bytes(&self, block: &Block) -> &[u8] {
        &self.text[block.text.start as usize..block.text.end as usize]
    }

    /// Translates the code at `root`, which must have no translation yet, and what it branches to.
    /// `looked_up` says that an indirect branch led here.
    pub fn translate(
        &mut self,
        root: u64,
        flavor: Flavor,
        looked_up: bool,
        text: &mut dyn Text,
        origin: u32,
    ) -> Result<CodeOffset, Obstacle> {
        let limit = reach(
            self.trips_are_cheap,
            flavor == Flavor::Tracing || text.is_volatile(),
            self.blocks.len(),
        );
        let mut found =
            discover::discover(root, text, limit, |at| self.links.code(flavor, at).is_some())?;
        let may_skip = flavor == Flavor::Counting && !text.is_volatile();
        self.skipped_stubs = if may_skip { plt::skip_stubs(&mut found, text) } else { Vec::new() };
        let section = rseq::set_apart(&mut found, root, text);
        self.split_at_hooks(&mut found);
        if !text.is_volatile() {
            count_plan::look_ahead(&mut found, text);
        }
        let mut section_text;
        let text: &dyn Text = match &section {
            Some(section) => {
                section_text = rseq::SectionText { text, section };
                found = self.discover_section(&mut section_text)?;
                &section_text
            }
            None => text,
        };
        let size = found.instructions.len();
        if self.asm.origin as usize + size * WORST_CASE.0 > STUBS_START as usize
            || self.counters.len() + size * WORST_CASE.1 > MAX_COUNTERS as usize
            || !self.links.has_room_for(size * WORST_CASE.2)
        {
            return Err(Obstacle::CacheFull);
        }
        self.flavor = flavor;
        self.asm.align(16);
        let (start, first_block) = (self.asm.here(), self.blocks.len() as u32);
        let first_guard = self.return_guards.len();
        if let Some(section) = &section {
            self.begin_section(section.clone());
        }
        self.emit_region(&found, root, looked_up, text, origin);
        self.end_section(origin);
        self.flush();

        let region = self.regions.len() as u32;
        let blocks = first_block..self.blocks.len() as u32;
        let code = self.blocks[first_block as usize..]
            .iter()
            .map(|block| (block.address, block.text.len() as u64));
        let mut last_page = u64::MAX;
        for (start, length) in code.chain(found.constants.iter().map(|&address| (address, 8))) {
            for page in start >> PAGE_SHIFT..=(start + length - 1) >> PAGE_SHIFT {
                if std::mem::replace(&mut last_page, page) != page {
                    self.pages.entry(page).or_default().push(region);
                }
            }
        }
        for (&address, code) in &self.labels {
            self.links.publish(flavor, address, code.expect("every block was emitted"));
        }
        let landings =
            self.new_landings.drain(..).map(|landing| self.links.add_landing(landing)).collect();
        self.regions.push(Region {
            flavor,
            code: start..self.asm.here(),
            blocks,
            landings,
            return_guards: first_guard..self.return_guards.len(),
            live: true,
        });
        Ok(self.labels[&root].expect("the root was emitted"))
    }

    /// Lets look-ups find `code`, the existing translation of `address`.
    pub fn make_reachable(&mut self, flavor: Flavor, address: u64, code: CodeOffset) {
        if self.links.has_landing(flavor, address) || self.asm.origin + 128 > STUBS_START {
            return;
        }
        let region = self.regions.partition_point(|region| region.code.end <= code);
        let Some(state) = self.marks.at(code) else { return };
        self.flavor = flavor;
        self.emit_landing(address, state);
        self.asm.jump(None, code);
        self.flush();
        let landings = self.new_landings.drain(..).map(|landing| self.links.add_landing(landing));
        self.regions[region].landings.extend(landings);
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

    fn flush(&mut self) {
        self.memory.write_code(CodeOffset(self.asm.origin), &self.asm.bytes);
        self.asm.origin = self.asm.here().0;
        self.asm.bytes.clear();
    }

    /// From here on, `state` describes the program.
    fn enter(&mut self, state: State) {
        self.state = state;
        self.marks.set(self.asm.here(), state);
    }

    fn owe(&mut self, debts: u16) {
        self.enter(State { owes: self.state.owes | debts, ..self.state });
    }

    fn settle(&mut self, debts: u16) {
        self.enter(State { owes: self.state.owes & !debts, ..self.state });
    }

    fn borrow_rcx(&mut self) {
        self.asm.store(own(slot::RCX), RCX);
        self.owe(owes::RCX);
    }

    fn return_rcx(&mut self) {
        self.asm.load(RCX, own(slot::RCX));
        self.settle(owes::RCX);
    }

    fn borrow(&mut self, scratch: assembler::Gpr) {
        self.asm.store(own(slot::SCRATCH), scratch);
        self.state.scratch = scratch;
        self.owe(owes::SCRATCH);
    }

    fn return_scratch(&mut self) {
        self.asm.load(self.state.scratch, own(slot::SCRATCH));
        self.settle(owes::SCRATCH);
    }

    fn borrow_both(&mut self) {
        self.asm.store(own(slot::RCX), RCX);
        self.state.owes |= owes::RCX;
        self.borrow(R11);
    }

    fn return_both(&mut self) {
        self.asm.load(RCX, own(slot::RCX));
        self.state.owes &= !owes::RCX;
        self.return_scratch();
    }
}
