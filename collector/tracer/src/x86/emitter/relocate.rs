//! Copies an ordinary instruction so that it reaches the same memory from its new place.

use super::Emitter;
use crate::x86::assembler::{Gpr, R10, R11, RBX, RDI, RSI};
use crate::x86::discover::Decoded;
use crate::x86::marks::{State, owes};
use iced_x86::{Code, Instruction, Register};

impl Emitter<'_> {
    /// Emits the instruction and moves the state past it; `debts` are owed from then on.
    pub(super) fn emit_copy(&mut self, decoded: &Decoded, debts: u16) {
        if decoded.instruction.is_ip_rel_memory_operand() {
            self.emit_ip_relative(decoded);
        } else {
            self.asm.raw(decoded.bytes());
        }
        let owed = self.state.owes | debts;
        self.enter(State {
            done: self.state.done + 1,
            owes: owed,
            log_words: self.words_in_run(),
            ..self.state
        });
        if owed & owes::SCRATCH != 0 {
            self.return_scratch();
        }
    }

    fn emit_ip_relative(&mut self, decoded: &Decoded) {
        let mut instruction = decoded.instruction;
        let target = instruction.ip_rel_memory_address();
        let next = self.placement.address(self.asm.here()) + instruction.len() as u64;
        if let Ok(displacement) = i32::try_from(target.wrapping_sub(next) as i64)
            && instruction.memory_base() == Register::RIP
        {
            let field = self.asm.bytes.len() + usize::from(decoded.displacement_at);
            self.asm.raw(decoded.bytes());
            return self.asm.bytes[field..field + 4].copy_from_slice(&displacement.to_le_bytes());
        }
        if let (Code::Lea_r64_m, Some(to)) =
            (instruction.code(), Gpr::of(instruction.op0_register()))
        {
            return self.asm.constant(to, target);
        }
        if target <= i32::MAX as u64 {
            instruction.set_memory_base(Register::None);
            instruction.set_memory_displ_size(8);
            if let Some(encoded) = self.encode(&instruction) {
                return self.asm.raw(&encoded);
            }
        }
        let used = self.cache.info.info(&decoded.instruction).used_registers();
        let used: Vec<Gpr> = used.iter().filter_map(|used| Gpr::of(used.register())).collect();
        instruction.set_memory_displacement64(0);
        instruction.set_memory_displ_size(0);
        // The low registers are for instructions that name ah to dh, and so can have no REX prefix.
        for scratch in
            [R11, R10, RSI, RDI, RBX].into_iter().filter(|scratch| !used.contains(scratch))
        {
            instruction.set_memory_base(Register::RAX + u32::from(scratch.0));
            if let Some(encoded) = self.encode(&instruction) {
                self.borrow(scratch);
                self.asm.constant(scratch, target);
                self.charge(3.0);
                return self.asm.raw(&encoded);
            }
        }
        // Only operands that must be RIP-relative get here, and those are prefetches of code.
    }

    pub(super) fn encode(&mut self, instruction: &Instruction) -> Option<Vec<u8>> {
        let result = self.cache.encoder.encode(instruction, 0);
        let bytes = self.cache.encoder.take_buffer();
        result.ok().map(|_| bytes)
    }
}
