//! Emits calls, returns, and jumps whose target is known only at run time.
//!
//! The stack holds the program's own return addresses. Calls and returns are still real ones, so
//! that the processor goes on predicting returns. A transfer puts its target in the target slot,
//! borrows rcx and jumps to a guess, a *landing*, which checks that it is the right one.

use super::Emitter;
use crate::layout::{CodeOffset, slot};
use crate::x86::assembler::{FS, Gpr, Mem, RCX, RSP, Skip, at, own};
use crate::x86::discover::Decoded;
use crate::x86::links::Landing;
use crate::x86::marks::{Resume, State, owes};
use crate::x86::operands::{Address, explicit_address};
use iced_x86::{Code, Instruction, OpKind, Register};

/// The seed from which the CRC-32C of `address` comes to zero. No instruction compares without
/// changing the flags, but this is as good: two addresses in one bucket differ within 32 adjacent
/// bits, which a CRC always detects.
fn seed_for(address: u64) -> u32 {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    let step_back = |crc: u32, _| (((crc >> 31) * POLYNOMIAL) ^ crc) << 1 | crc >> 31;
    let high = (address >> 32) as u32;
    address as u32 ^ if high == 0 { 0 } else { (0..32).fold(high, step_back) }
}

impl Emitter<'_> {
    /// Fills the target slot. `counted` says that rcx no longer holds the program's value. Returns
    /// a register that holds the target too.
    pub(super) fn emit_target(&mut self, instruction: &Instruction, counted: bool) -> Option<Gpr> {
        let operand = match instruction.op0_kind() {
            OpKind::Register => Ok(Gpr::of(instruction.op0_register()).expect("a near target")),
            _ => Err(explicit_address(instruction)),
        };
        let uses_rcx = match operand {
            Ok(register) => register == RCX,
            Err(Address::Computed(mem) | Address::ByteIndexed(mem)) => mem.uses(RCX),
            Err(Address::Fixed(_)) => false,
        };
        if counted && uses_rcx {
            self.asm.load(RCX, own(slot::RCX));
        }
        let holder = operand.unwrap_or_else(|address| {
            let mem = match address {
                Address::Computed(mem) | Address::ByteIndexed(mem) => mem,
                Address::Fixed(address) => {
                    self.asm.constant(RCX, address);
                    at(RCX, 0)
                }
            };
            let segment = if instruction.memory_segment() == Register::FS { FS } else { 0 };
            self.asm.load(RCX, Mem { segment, ..mem });
            RCX
        });
        self.asm.store(own(slot::TARGET), holder);
        Some(holder).filter(|&holder| holder != RCX && holder != RSP)
    }

    /// The real call pushes the address of the landing that follows it. That goes into the return
    /// cache, and the program's own return address takes its place. `leave` emits the jump.
    pub(super) fn emit_call(&mut self, return_address: u64, leave: impl FnOnce(&mut Self)) {
        let calling = self.state;
        let returned = State { owes: 0, ..self.finished(Resume::InBlock) };
        let callee = self.asm.open_rip_relative(&[0xe8]); // call
        let expected = self.emit_address_check(return_address, returned);
        self.cache.return_guards.push(CodeOffset(self.asm.here().0 - 1));
        self.asm.jump(None, self.cache.unexpected_return[self.flavor as usize]);

        self.asm.close(callee, self.asm.here());
        self.enter(State { owes: calling.owes | owes::POP, ..calling });
        self.asm.pop(own(self.flavor.return_cache() + u32::from((return_address * 8) as u16)));
        self.enter(calling);
        if let Ok(low) = i32::try_from(return_address) {
            self.asm.raw(&[0x68]); // push imm32
            self.asm.raw(&low.to_le_bytes());
        } else {
            let field = self.asm.open_rip_relative(&[0xff, 0x35]); // push [rip+n]
            self.literals.push((field, return_address));
        }
        leave(self);
        self.emit_arrival(expected, returned);
        self.charge(7.0);
    }

    /// `holder` is a register that holds the target, besides its slot.
    pub(super) fn emit_indirect_jump(&mut self, holder: Option<Gpr>) {
        self.enter(self.finished(Resume::InTargetSlot));
        self.emit_lookup(holder);
        self.charge(9.0);
    }

    /// Jumps to the first landing in the target's chain.
    pub(super) fn emit_lookup(&mut self, holder: Option<Gpr>) {
        // The table is aligned, so the index can be merged into its base without arithmetic.
        self.asm.constant(RCX, (self.placement.data + self.flavor.bucket(0)) / 8);
        self.asm.raw(&[0x66]);
        match holder {
            // mov cx, holder
            Some(Gpr(from)) => self.asm.raw(&[0x40 | from >> 3, 0x8b, 0xc8 | from & 7]),
            None => self.asm.op(false, &[0x8b], RCX.0, own(slot::TARGET)),
        }
        self.asm.op(false, &[0xff], 4, Mem::default().plus(RCX, 8)); // jmp
    }

    /// Returns to the landing in the return cache.
    pub(super) fn emit_return(&mut self, last: &Decoded) {
        let unexpected = self.cache.unexpected_return[self.flavor as usize];
        self.asm.load(RCX, at(RSP, 0));
        self.asm.store(own(slot::TARGET), RCX);
        if last.instruction.code() == Code::Retnq_imm16 {
            self.asm.lea(RSP, at(RSP, last.instruction.stack_pointer_increment()));
            self.enter(self.finished(Resume::InTargetSlot));
            return self.asm.jump(None, unexpected);
        }
        self.asm.op(false, &[0x8d], RCX.0, Mem::default().plus(RCX, 8)); // lea
        self.asm.raw(&[0x0f, 0xb7, 0xc9]); // movzx ecx, cx
        self.asm.load(RCX, own(self.flavor.return_cache()).plus(RCX, 1));
        let empty = self.asm.skip_if_rcx_is_zero();
        self.asm.store(at(RSP, 0), RCX);
        let returning = self.finished(Resume::InTargetSlot);
        self.enter(State { owes: returning.owes | owes::POP, ..returning });
        self.asm.raw(last.bytes());
        self.asm.land(empty);
        self.asm.lea(RSP, at(RSP, 8));
        self.enter(returning);
        self.asm.jump(None, unexpected);
        self.charge(8.0);
    }

    /// Falls through in the state `arrived` if the target is `address`, and tries the next landing
    /// of its chain if not.
    pub(super) fn emit_landing(&mut self, address: u64, arrived: State) {
        let (start, flavor) = (self.asm.here(), self.flavor);
        let hit = self.emit_address_check(address, arrived);
        let miss_field = self.asm.patchable_jump(None);
        self.asm.close(miss_field, self.cache.links.ask_for_target[flavor as usize]);
        self.emit_arrival(hit, arrived);
        self.new_landings.push(Landing { flavor, address, start, miss_field });
    }

    fn emit_address_check(&mut self, address: u64, arrived: State) -> Skip {
        self.enter(State { resume: Resume::InTargetSlot, owes: owes::RCX, ..arrived });
        self.asm.constant(RCX, seed_for(address).into());
        self.asm.raw(&[0xf2]);
        self.asm.op(true, &[0x0f, 0x38, 0xf1], RCX.0, own(slot::TARGET)); // crc32
        self.asm.skip_if_rcx_is_zero()
    }

    fn emit_arrival(&mut self, hit: Skip, arrived: State) {
        self.asm.land(hit);
        self.enter(State { owes: owes::RCX, ..arrived });
        self.return_rcx();
    }

    /// The return addresses that a region's calls push, side by side so that they share lines.
    pub(super) fn emit_literals(&mut self) {
        if !self.literals.is_empty() {
            self.asm.align(8);
        }
        for (field, value) in self.literals.drain(..) {
            self.asm.close(field, self.asm.here());
            self.asm.raw(&value.to_le_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn crc(seed: u32, address: u64) -> u64 {
        // SAFETY: the tracer needs SSE 4.2 anyway.
        unsafe { std::arch::x86_64::_mm_crc32_u64(seed.into(), address) }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_seed_accepts_its_address_and_no_other_of_the_bucket(address in 0..1u64 << 47, other in 1..1u64 << 31) {
            let seed = super::seed_for(address);
            prop_assert_eq!(crc(seed, address), 0);
            prop_assert_ne!(crc(seed, address ^ other << 16), 0);
        }
    }
}
