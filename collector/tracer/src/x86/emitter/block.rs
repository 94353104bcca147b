//! Lays out a region's blocks and emits their bodies.

use super::Emitter;
use crate::layout::{CodeOffset, Flavor};
use crate::x86::assembler::{Mem, R11, RCX, at};
use crate::x86::cache::Block;
use crate::x86::count_plan::{Free, Plan};
use crate::x86::discover::{Decoded, Discovery, Flow, Text};
use crate::x86::links::Purpose;
use crate::x86::marks::{Resume, State};
use crate::x86::operands::{Extent, extent, is_bulk_write};

/// Code that a block jumps to, placed after the region so that the common path stays dense.
pub struct OutOfLine {
    pub field: CodeOffset,
    pub state: State,
    pub kind: ColdPath,
}

pub enum ColdPath {
    /// The budget ran out before the instruction at `address`.
    StartBurst { address: u64, flags_are_free: bool },
    /// A paced counter has wrapped there.
    Wrapped { wraps: Mem, address: u64 },
    /// The indirect jump there has been reached another 256 times.
    LapOf256 { amount: u32, address: u64, back: CodeOffset },
    /// An unrolled loop ended early, and goes on at `next`.
    LeaveLoop { next: u64 },
}

/// A counter's store and reload take several cycles, longer than a tight loop's own iteration.
/// Unrolled, the loop pays once for many laps.
fn laps(code: &[Decoded]) -> i8 {
    let loops =
        matches!(code[code.len() - 1].flow, Flow::Branch(_, to) if to == code[0].instruction.ip());
    match code.len() {
        _ if !loops => 1,
        0..=8 => 8,
        9..=24 => 4,
        _ => 1,
    }
}

impl Emitter<'_> {
    pub fn emit_region(
        &mut self,
        found: &Discovery,
        root: u64,
        looked_up: bool,
        text: &dyn Text,
        origin: u32,
    ) {
        let address = |index: usize| {
            Some(found.instructions[found.blocks.get(index)?.start].instruction.ip())
        };
        self.labels.reserve(found.blocks.len());
        self.labels.extend((0..found.blocks.len()).filter_map(address).map(|at| (at, None)));
        let mut passes = self.pace(found).into_iter();
        for (index, range) in found.blocks.iter().enumerate() {
            let code = &found.instructions[range.clone()];
            let start = self.add_block(code, origin, text);
            if looked_up && index == 0 && address(0) == Some(root) {
                self.emit_landing(root, start);
            }
            self.enter(start);
            let pace = passes.next().flatten();
            self.emit_block(code, address(index + 1), text.is_volatile(), pace);
        }
        for path in std::mem::take(&mut self.out_of_line) {
            self.asm.close(path.field, self.asm.here());
            self.enter(path.state);
            match path.kind {
                ColdPath::StartBurst { address, flags_are_free } => {
                    self.emit_burst_start(address, flags_are_free)
                }
                ColdPath::Wrapped { wraps, address } => {
                    self.emit_wrapped(wraps, address, CodeOffset(path.field.0 + 4))
                }
                ColdPath::LapOf256 { amount, address, back } => {
                    self.emit_lap_of_256(amount, address, back)
                }
                ColdPath::LeaveLoop { next } => {
                    self.emit_count_keeping_flags(-path.state.surplus + 1);
                    self.emit_edge(None, next);
                }
            }
        }
        self.emit_literals();
        for (field, address) in std::mem::take(&mut self.forward_jumps) {
            self.asm.close(field, self.labels[&address].expect("every block was emitted"));
        }
        self.end_section(origin);
    }

    /// Returns the state at the block's start.
    fn add_block(&mut self, code: &[Decoded], origin: u32, text: &dyn Text) -> State {
        let (address, last) = (code[0].instruction.ip(), &code[code.len() - 1]);
        let skips_stub = self.add_skipped_stub(last.instruction.ip(), origin);
        let start = self.cache.text.len() as u32;
        code.iter().for_each(|decoded| self.cache.text.extend_from_slice(decoded.bytes()));
        self.cache.blocks.push(Block {
            address,
            taken: match last.flow {
                Flow::Jump(target) | Flow::Call(target) => target,
                _ => last.instruction.near_branch_target(),
            },
            text: start..self.cache.text.len() as u32,
            origin,
            instructions: code.len() as u8,
            skips_stub,
            recorded: text.is_recorded(address),
            ..Block::default()
        });
        // The counters of a block that is not recorded are never read, so its surplus is moot.
        State { block: self.cache.blocks.len() as u32 - 1, ..State::outside(Resume::InBlock, 0) }
    }

    /// Adds the block of the stub that the instruction at `call` skips, if it does.
    fn add_skipped_stub(&mut self, call: u64, origin: u32) -> bool {
        let Some(stub) = self.skipped_stubs.iter().find(|stub| stub.call == call) else {
            return false;
        };
        let start = self.cache.text.len() as u32;
        self.cache.text.extend_from_slice(&stub.bytes);
        self.cache.blocks.push(Block {
            text: start..self.cache.text.len() as u32,
            instructions: stub.instructions(),
            address: stub.address,
            origin,
            ..Block::default()
        });
        true
    }

    pub(super) fn charge(&mut self, instructions: f32) {
        if let Some(block) = self.cache.blocks.get_mut(self.state.block as usize) {
            block.added += instructions;
        }
    }

    fn emit_block(
        &mut self,
        code: &[Decoded],
        following: Option<u64>,
        volatile: bool,
        pace: Option<u32>,
    ) {
        let address = code[0].instruction.ip();
        let recorded = self.cache.blocks[self.state.block as usize].recorded;
        let tracing = recorded && self.flavor == Flavor::Tracing;
        let hooked = self.cache.is_hooked(address);
        let pace = pace.filter(|_| !hooked);
        let laps = if recorded && !tracing && !volatile && !hooked { laps(code) } else { 1 };
        if laps > 1 {
            self.asm.align(16);
            self.enter(self.state);
        }
        self.labels.insert(address, Some(self.asm.here()));
        if volatile {
            self.emit_self_check(address);
        }
        if self.flavor == Flavor::Tracing && self.copying.is_none() {
            self.emit_log_check(code);
        }
        if hooked {
            self.emit_hooks(address);
        }
        if recorded && !tracing && !hooked && is_bulk_write(&code[0].instruction) {
            self.emit_long_copy_check(address);
        }
        let (last, body) = code.split_last().expect("blocks are not empty");
        if let Flow::Branch(condition, _) = last.flow {
            for lap in 1..laps {
                body.iter().for_each(|decoded| self.emit_instruction(decoded, true));
                let field = self.asm.open_jump(Some(condition.inverse()));
                let state = State { done: code.len() as u8, ..self.state };
                let kind = ColdPath::LeaveLoop { next: last.instruction.next_ip() };
                self.out_of_line.push(OutOfLine { field, state, kind });
                self.enter(State { done: 0, surplus: -lap, ..self.state });
            }
        }
        let plan = recorded.then(|| Plan::new(code, laps, pace, self.cache.paces_in_quanta()));
        let at_transfer = plan.filter(|plan| plan.free == Free::Transfer);
        let plan = plan.filter(|_| at_transfer.is_none());
        for (index, decoded) in code.iter().enumerate() {
            if tracing {
                self.emit_records(code, index);
                if !matches!(decoded.flow, Flow::Next) {
                    self.close_run();
                }
            }
            if let Some(plan) = plan.filter(|plan| plan.before == index) {
                self.emit_count(plan, decoded.instruction.ip());
                if let Free::Register(_) = plan.free {
                    self.asm.raw(decoded.bytes());
                    self.enter(State {
                        done: self.state.done + 1,
                        owes: 0,
                        log_words: self.words_in_run(),
                        ..self.state
                    });
                    continue;
                }
            }
            if matches!(decoded.flow, Flow::Next | Flow::Trap) {
                self.emit_instruction(decoded, recorded);
            }
        }
        self.close_run();
        if let Some(plan) = plan.filter(|plan| plan.before == code.len()) {
            self.emit_count(plan, last.instruction.next_ip());
        }
        self.emit_transfer(last, following, at_transfer);
        self.cache.blocks.last_mut().expect("just added").added /= f32::from(laps);
    }

    fn emit_instruction(&mut self, decoded: &Decoded, recorded: bool) {
        let instruction = &decoded.instruction;
        if self.copying.is_some() {
            return self.emit_in_section(decoded);
        }
        let tracing = recorded && self.flavor == Flavor::Tracing;
        match if recorded { extent(instruction) } else { Extent::Once } {
            Extent::Once => self.emit_copy(decoded, 0),
            Extent::Repeated => self.emit_repeated(decoded, tracing),
            Extent::Lanes(lanes) => self.emit_masked(decoded, lanes, tracing),
        }
    }

    /// Code in writable memory compares a checksum of its original bytes before each pass.
    fn emit_self_check(&mut self, address: u64) {
        let bytes = self.cache.block_bytes(&self.cache.blocks[self.state.block as usize]).to_vec();
        self.borrow_both();
        self.asm.constant(R11, address);
        self.asm.constant(RCX, 0);
        let mut offset = 0;
        while offset < bytes.len() {
            // Aligned, because the program may run with the alignment check on, as Java briefly does.
            let fits = |width: &usize| {
                (address as usize + offset).is_multiple_of(*width) && offset + width <= bytes.len()
            };
            let width = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
            self.asm.raw(if width == 2 { &[0x66, 0xf2] } else { &[0xf2] });
            let opcode = [0x0f, 0x38, if width == 1 { 0xf0 } else { 0xf1 }];
            self.asm.op(width == 8, &opcode, RCX.0, at(R11, offset as i32)); // crc32
            self.charge(1.0);
            offset += width;
        }
        let expected = crc32c(&bytes);
        self.asm.op(false, &[0x8d], RCX.0, at(RCX, (expected as i32).wrapping_neg()));
        let unchanged = self.asm.skip_if_rcx_is_zero();
        let borrowed = self.state;
        self.return_both();
        let stub =
            self.cache.links.add_stub(address, Purpose::Stale(self.cache.regions.len() as u32));
        self.asm.jump(None, stub);
        self.asm.land(unchanged);
        self.enter(borrowed);
        self.return_both();
        self.charge(9.0);
    }
}

fn crc32c(bytes: &[u8]) -> u32 {
    // SAFETY: the tracer refuses to start on a processor without SSE 4.2.
    bytes.iter().fold(0, |crc, &byte| unsafe { std::arch::x86_64::_mm_crc32_u8(crc, byte) })
}
