//! Emits the code of one region, and keeps track of the program's state at each position in it.

pub mod allocators;
mod block;
mod control_flow;
mod counting;
mod hooks;
mod indirect;
mod logging;
mod pacing;
mod relocate;
mod routines;
mod rseq;

use super::assembler::{Assembler, Gpr, R8, R10, R11, RAX, RCX, RDI, RDX, RSI, own};
use super::cache::CodeCache;
use super::links::Landing;
use super::marks::{Resume, State, owes};
use super::plt::Skipped;
use super::rseq::Section;
use super::thread_block::{SAVED_REGISTERS, saved};
use crate::layout::{CodeOffset, Flavor, Placement, slot};
use rustc_hash::FxHashMap;

/// Enough for most regions, so that the buffer seldom has to grow.
const USUAL_BYTES: usize = 8192;

pub struct Emitter<'c> {
    cache: &'c mut CodeCache,
    placement: Placement,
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
    skipped_stubs: Vec<Skipped>,
}

impl<'c> Emitter<'c> {
    pub fn new(cache: &'c mut CodeCache, flavor: Flavor) -> Self {
        Self {
            placement: cache.memory.placement,
            asm: Assembler { origin: cache.end.0, bytes: Vec::with_capacity(USUAL_BYTES) },
            cache,
            flavor,
            state: State::outside(Resume::InTargetSlot, 0),
            labels: FxHashMap::default(),
            forward_jumps: Vec::new(),
            literals: Vec::new(),
            new_landings: Vec::new(),
            out_of_line: Vec::new(),
            copying: None,
            run: None,
            skipped_stubs: Vec::new(),
        }
    }

    /// Returns where it starts.
    pub fn begin_region(&mut self, section: Option<Section>, stubs: Vec<Skipped>) -> CodeOffset {
        self.skipped_stubs = stubs;
        self.asm.align(16);
        let start = self.asm.here();
        section.into_iter().for_each(|section| self.begin_section(section));
        start
    }

    /// A landing for `address`, whose translation is at `code` already.
    pub fn emit_landing_for(&mut self, address: u64, state: State, code: CodeOffset) {
        self.emit_landing(address, state);
        self.asm.jump(None, code);
    }

    /// Writes the code, and only then lets threads reach it. Returns its landings.
    pub fn finish(self) -> Vec<u32> {
        let Self { cache, asm, flavor, .. } = self;
        cache.memory.write_code(cache.end, &asm.bytes);
        cache.end = asm.here();
        for (address, code) in self.labels {
            cache.links.publish(flavor, address, code.expect("every block was emitted"));
        }
        self.new_landings.into_iter().map(|landing| cache.links.add_landing(landing)).collect()
    }

    /// From here on, `state` describes the program.
    fn enter(&mut self, state: State) {
        self.state = state;
        self.cache.marks.set(self.asm.here(), state);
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

    /// Gives the borrowed rcx back on both ways, and runs what `otherwise` emits unless it was zero.
    /// That must end in a jump.
    fn branch_on_rcx<T>(&mut self, otherwise: impl FnOnce(&mut Self) -> T) -> T {
        let (is_zero, borrowed) = (self.asm.skip_if_rcx_is_zero(), self.state);
        self.return_rcx();
        let result = otherwise(self);
        self.asm.land(is_zero);
        self.enter(borrowed);
        self.return_rcx();
        result
    }

    fn save_registers(&mut self) {
        for register in SAVED_REGISTERS {
            self.asm.store(own(saved(register)), register);
        }
    }

    /// Saves all that a request may change, once rcx and r11 are borrowed. What follows is outside
    /// any block, so that timer samples there are not the program's.
    fn save_for_request(&mut self) {
        self.save_registers();
        self.enter(State::outside(Resume::InTargetSlot, owes::BOTH | owes::REGISTERS));
        self.asm.raw(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
        self.asm.store(own(slot::FLAGS), RAX);
        self.owe(owes::FLAGS);
    }

    fn restore_after_request(&mut self) {
        self.asm.load(RAX, own(slot::FLAGS));
        self.asm.raw(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
        for register in [RAX, RDX, RSI, RDI, R8, R10] {
            self.asm.load(register, own(saved(register)));
        }
        self.asm.load(RCX, own(slot::RCX));
        self.asm.load(R11, own(slot::SCRATCH));
    }

    fn borrow(&mut self, scratch: Gpr) {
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
