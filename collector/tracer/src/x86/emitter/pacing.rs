//! Emits the budget checks that start bursts.

use super::Emitter;
use super::block::{ColdPath, OutOfLine};
use crate::layout::{CodeOffset, Flavor, slot};
use crate::x86::assembler::{Condition, Mem, RCX, at, own};
use crate::x86::cache::Counter;
use crate::x86::count_plan::overwrites_flags;
use crate::x86::discover::{Decoded, Discovery, Flow};
use crate::x86::marks::{SETTLED, State};
use crate::x86::operands::{operands, probably_accesses_memory};
use crate::x86::pacing::{Pacing, QUANTUM, step_for};

impl Emitter<'_> {
    /// What each block of a region takes off the budget, if it checks it.
    pub(super) fn pace(&mut self, found: &Discovery) -> Vec<Option<u32>> {
        if self.flavor == Flavor::Tracing {
            return Vec::new();
        }
        let blocks = found.blocks.iter().map(|range| &found.instructions[range.clone()]);
        if self.cache.settings.pacing == Pacing::EveryLoad || self.cache.settings.is_selective {
            let mut loads = |decoded: &Decoded| {
                let operands = operands(&decoded.instruction, &mut self.cache.info);
                operands
                    .iter()
                    .filter(|operand| operand.loads || self.cache.settings.is_selective)
                    .count() as u32
            };
            return blocks
                .map(|code| Some(code.iter().map(&mut loads).sum()).filter(|&n| n > 0))
                .collect();
        }
        // For each block so far, its address and the accesses in those before it.
        let mut sums: Vec<(u64, u32)> = Vec::with_capacity(found.blocks.len());
        let mut total = 0;
        let pace = |code: &[Decoded]| {
            let own =
                code.iter().filter(|d| probably_accesses_memory(&d.instruction)).count() as u32;
            let last = &code[code.len() - 1];
            sums.push((code[0].instruction.ip(), total));
            total += own;
            let cheap = || code.iter().any(|decoded| overwrites_flags(&decoded.instruction));
            if last.instruction.is_ip_rel_memory_operand()
                && matches!(last.flow, Flow::Jump(_) | Flow::IndirectJump)
            {
                // A PLT stub.
                return None;
            }
            // Every cycle in the program has a backward or an indirect transfer.
            match last.flow {
                Flow::Jump(to) | Flow::Branch(_, to) | Flow::CountBranch(to)
                    if to <= last.instruction.ip() =>
                {
                    let header = sums.partition_point(|&(address, _)| address < to);
                    let spanned = sums.get(header).map_or(own, |&(_, before)| total - before);
                    self.cache.has_new_loop |= spanned > 0 && matches!(last.flow, Flow::Branch(..));
                    // A pass skips some of the blocks in between.
                    Some((own + ((spanned - own) / 2).min(32)).max(1))
                }
                Flow::Call(to)
                    if to <= last.instruction.ip()
                        && (self.labels.contains_key(&to) || cheap()) =>
                {
                    Some(own + 12)
                }
                Flow::IndirectCall if cheap() => Some(own + 12),
                Flow::IndirectJump => Some(own + 6),
                _ => None,
            }
        };
        blocks.map(pace).collect()
    }

    /// Takes `amount` off the budget before the instruction at `address`.
    pub(super) fn emit_spend(&mut self, amount: u32, flags_are_free: bool, address: u64) {
        let state = self.state;
        let field = if flags_are_free {
            self.asm.subtract_changing_flags(own(slot::BUDGET), amount);
            self.charge(3.0);
            self.asm.open_jump(Some(Condition::SIGN))
        } else {
            self.charge(8.0);
            self.borrow_rcx();
            self.emit_spend_in_rcx(amount);
            self.branch_on_rcx(|this| this.asm.open_jump(None))
        };
        let kind = ColdPath::StartBurst { address, flags_are_free };
        self.out_of_line.push(OutOfLine { field, state, kind });
    }

    /// Leaves rcx zero unless the budget is overdrawn.
    fn emit_spend_in_rcx(&mut self, amount: u32) {
        self.asm.load(RCX, own(slot::BUDGET));
        self.asm.lea(RCX, at(RCX, -(amount as i32)));
        self.asm.store(own(slot::BUDGET), RCX);
        self.asm.raw(&[0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]); // bswap rcx; movzx ecx, cl
    }

    /// Counts a pass and paces it in one instruction, where the flags are free.
    pub(super) fn emit_paced_count(&mut self, times: i8, amount: u32, address: u64) {
        let (block, step) = (self.state.block, step_for(amount));
        let wraps = self.add_counter(Counter::Wraps);
        let counter = self.add_counter(Counter::Paced { block, times, step });
        self.asm.op(false, &[0x81], 5, counter); // sub
        self.asm.raw(&step.to_le_bytes());
        self.enter(State { surplus: 1, ..self.state });
        let field = self.asm.open_jump(Some(Condition::CARRY));
        let kind = ColdPath::Wrapped { wraps, address };
        self.out_of_line.push(OutOfLine { field, state: self.state, kind });
        self.charge(3.0);
    }

    /// The counter wraps on the very first pass too, so that a new loop can be sampled. That
    /// one stands for far less than a quantum.
    pub(super) fn emit_wrapped(&mut self, wraps: Mem, address: u64, back: CodeOffset) {
        const FIRST: u32 = 64;
        self.asm.subtract_changing_flags(wraps, 1);
        let first = self.asm.skip_if(Condition::CARRY);
        self.asm.subtract_changing_flags(own(slot::BUDGET), QUANTUM - FIRST);
        self.asm.land(first);
        self.asm.subtract_changing_flags(own(slot::BUDGET), FIRST);
        self.asm.jump(Some(Condition::SIGN.inverse()), back);
        self.emit_burst_start(address, true);
    }

    /// Paces a block whose count is in rcx, around the `jump` at `address` that ends it.
    pub(super) fn emit_paced_jump(
        &mut self,
        amount: u32,
        address: u64,
        jump: impl FnOnce(&mut Self),
    ) {
        self.asm.raw(&[0x0f, 0xb6, 0xc9]); // movzx ecx, cl
        let due = self.asm.skip_if_rcx_is_zero();
        let (back, state) = (self.asm.here(), self.state);
        jump(self);
        // `jrcxz` cannot reach out of line by itself.
        self.asm.land(due);
        self.enter(state);
        let (field, kind) =
            (self.asm.open_jump(None), ColdPath::LapOf256 { amount, address, back });
        self.out_of_line.push(OutOfLine { field, state, kind });
        self.charge(2.0);
    }

    pub(super) fn emit_lap_of_256(&mut self, amount: u32, address: u64, back: CodeOffset) {
        self.emit_spend_in_rcx(amount * 256);
        let solvent = self.asm.skip_if_rcx_is_zero();
        let overdrawn = self.asm.skip(&[0xeb]);
        self.asm.land(solvent);
        self.asm.jump(None, back);
        self.asm.land(overdrawn);
        self.return_rcx();
        self.emit_burst_start(address, false);
    }

    /// Runs a block that begins by writing two million elements or more in the tracing copy. It
    /// takes nothing off the budget, so no other burst would be likely to see it.
    pub(super) fn emit_long_copy_check(&mut self, address: u64) {
        if !self.cache.paces_in_quanta() || self.copying.is_some() {
            return;
        }
        self.borrow_rcx();
        // Shifts right by 21 bits without changing the flags.
        self.asm.lea(RCX, Mem::default().plus(RCX, 8));
        self.asm.store(own(slot::AMOUNT), RCX);
        self.asm.op(false, &[0x8b], RCX.0, own(slot::AMOUNT + 3));
        self.branch_on_rcx(|this| this.emit_linked_jump(None, Flavor::Tracing, address));
        self.charge(6.0);
    }

    /// Takes back the count of the rest of the block, which the tracing copy is about to run.
    pub(super) fn emit_burst_start(&mut self, address: u64, flags_are_free: bool) {
        let State { block, done, .. } = self.state;
        let (counter, settled) = (
            Counter::Passes { block, from: done, times: -1 },
            State { surplus: SETTLED, ..self.state },
        );
        if flags_are_free {
            self.emit_increment(counter, settled);
        } else {
            self.emit_step(counter, settled);
        }
        self.emit_linked_jump(None, Flavor::Tracing, address);
    }
}
