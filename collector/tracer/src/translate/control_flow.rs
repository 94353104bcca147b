//! Emits the jumps, calls, returns and system calls that end blocks.
//!
//! The stack holds the program's own return addresses. Calls and returns are still real ones, so
//! that the processor goes on predicting returns.

use super::Translator;
use super::assembler::{Condition, FS, Gpr, Mem, R11, RAX, RCX, RSP, Skip, at, own};
use super::discover::{Decoded, Flow};
use super::links::{Landing, Purpose};
use super::marks::{Resume, State, owes};
use super::operands::{Address, explicit_address};
use crate::layout::{CodeOffset, Flavor, slot};
use iced_x86::{Instruction, OpKind, Register};

impl Translator {
    /// The state once the block's last instruction has run.
    fn finished(&self, resume: Resume) -> State {
        let done = self.blocks[self.state.block as usize].instructions;
        State { done, resume, log_words: 0, ..self.state }
    }

    /// `following` is the address of the block that is emitted next.
    pub(super) fn emit_transfer(&mut self, last: &Decoded, following: Option<u64>) {
        let (instruction, next) = (&last.instruction, last.instruction.next_ip());
        match last.flow {
            Flow::Next | Flow::Trap => {}
            Flow::Jump(target) | Flow::Transaction(target) => {
                if matches!(last.flow, Flow::Transaction(_)) {
                    self.asm.constant(RAX, 0);
                }
                self.enter(self.finished(Resume::Taken));
                if following != Some(target) {
                    self.emit_edge(None, target);
                }
                return;
            }
            Flow::Branch(condition, target) => self.emit_edge(Some(condition), target),
            Flow::CountBranch(target) => {
                let taken = self.asm.skip(&last.bytes()[..instruction.len() - 1]);
                self.enter(self.finished(Resume::InBlock));
                let not_taken = self.asm.skip(&[0xeb]);
                self.asm.land(taken);
                self.enter(self.finished(Resume::Taken));
                self.emit_edge(None, target);
                self.asm.land(not_taken);
            }
            Flow::Call(target) => self.emit_call(next, Some(target)),
            Flow::IndirectCall => {
                self.emit_load_target(instruction);
                self.emit_call(next, None);
            }
            Flow::IndirectJump => {
                self.emit_load_target(instruction);
                return self.emit_indirect_jump();
            }
            Flow::Return => return self.emit_return(last),
            Flow::Syscall => return self.emit_syscall(instruction),
        }
        self.enter(self.finished(Resume::InBlock));
        if following != Some(next) {
            self.emit_edge(None, next);
        }
    }

    /// A jump to the translation of `target`, in the flavor being emitted.
    pub(super) fn emit_edge(&mut self, condition: Option<Condition>, target: u64) {
        match self.labels.get(&target) {
            Some(&Some(code)) => self.asm.jump(condition, code),
            Some(None) => {
                let field = self.asm.open_jump(condition);
                self.forward_jumps.push((field, target));
            }
            None => self.emit_linked_jump(condition, self.flavor, target),
        }
    }

    pub(super) fn emit_linked_jump(
        &mut self,
        condition: Option<Condition>,
        flavor: Flavor,
        target: u64,
    ) {
        let field = self.asm.patchable_jump(condition);
        let code = self.links.link(field, flavor, target);
        self.asm.close(field, code);
    }

    fn emit_load_target(&mut self, instruction: &Instruction) {
        self.borrow_both();
        if instruction.op0_kind() == OpKind::Register {
            let from = Gpr::of(instruction.op0_register())
                .expect("a near target is in a general register");
            return self.asm.copy(R11, from);
        }
        let mem = match explicit_address(instruction) {
            Address::Computed(mem) | Address::ByteIndexed(mem) => mem,
            Address::Fixed(address) => {
                self.asm.constant(R11, address);
                at(R11, 0)
            }
        };
        let segment = if instruction.memory_segment() == Register::FS { FS } else { 0 };
        self.asm.load(R11, Mem { segment, ..mem });
    }

    /// The real call pushes the address of the landing that follows it. The landing goes on the
    /// shadow stack, and the program's own return address takes its place. An indirect call has no `target`.
    fn emit_call(&mut self, return_address: u64, target: Option<u64>) {
        let calling = self.state;
        let returned = State { owes: 0, ..self.finished(Resume::InBlock) };
        let callee = self.asm.open_rip_relative(&[0xe8]); // call
        let landing = self.asm.here().0 - self.unexpected_return[self.flavor as usize].0;
        let expected = self.emit_address_check(return_address, returned);
        self.return_guards.push(CodeOffset(self.asm.here().0 - 1));
        self.asm.jump(None, self.unexpected_return[self.flavor as usize]);

        self.asm.close(callee, self.asm.here());
        self.enter(State { owes: calling.owes | owes::POP, ..calling });
        let scratch = if target.is_some() { R11 } else { RCX };
        if target.is_some() {
            self.borrow(R11);
        }
        let shadow = self.emit_shadow_slot(scratch);
        self.asm.store_constant(false, shadow, landing);
        if return_address <= i32::MAX as u64 {
            self.asm.store_constant(true, at(RSP, 0), return_address as u32);
        } else {
            self.asm.constant(scratch, return_address);
            self.asm.store(at(RSP, 0), scratch);
        }
        self.state.owes &= !owes::POP;
        match target {
            Some(target) => {
                self.enter(self.finished(Resume::Taken));
                self.return_scratch();
                self.emit_edge(None, target);
            }
            None => self.emit_indirect_jump(),
        }
        self.emit_arrival(expected, returned);
        self.charge(12.0);
    }

    fn emit_shadow_slot(&mut self, index: Gpr) -> Mem {
        // movzx index, sp
        self.asm.raw(if index == R11 { &[0x44, 0x0f, 0xb7, 0xdc] } else { &[0x0f, 0xb7, 0xcc] });
        own(self.flavor.shadow_stack()).plus(index, 4)
    }

    fn emit_indirect_jump(&mut self) {
        self.enter(self.finished(Resume::InR11));
        self.emit_lookup();
        self.charge(13.0);
    }

    /// Jumps to the first landing in the chain of the address in r11.
    pub(super) fn emit_lookup(&mut self) {
        // The table is aligned, so the index can be merged into its base without arithmetic.
        self.asm.constant(RCX, (self.placement.data + self.flavor.bucket(0)) / 8);
        self.asm.raw(&[0x66, 0x44, 0x89, 0xd9]); // mov cx, r11w
        self.asm.load(RCX, Mem::default().plus(RCX, 8));
        let empty = self.asm.skip_if_rcx_is_zero();
        self.asm.raw(&[0xff, 0xe1]); // jmp rcx
        self.asm.land(empty);
        self.asm.jump(None, self.links.ask_for_target[self.flavor as usize]);
    }

    /// Returns to the landing on the shadow stack, which checks that it is the right one.
    fn emit_return(&mut self, last: &Decoded) {
        self.borrow_both();
        let shadow = self.emit_shadow_slot(RCX);
        self.asm.op(false, &[0x8b], RCX.0, shadow);
        // Entries count from the look-up routine, so that an empty one leads there.
        let routine = self.asm.open_rip_relative(&[0x4c, 0x8d, 0x1d]); // lea r11, [rip+n]
        self.asm.close(routine, self.unexpected_return[self.flavor as usize]);
        self.asm.lea(RCX, at(RCX, 0).plus(R11, 1));
        self.asm.load(R11, at(RSP, 0));
        self.state.owes |= owes::POP;
        self.enter(self.finished(Resume::InR11));
        self.asm.store(at(RSP, 0), RCX);
        self.asm.raw(last.bytes());
        self.charge(7.0);
    }

    /// Falls through in the state `arrived` if r11 holds `address`, and tries the next landing of
    /// its chain if not.
    pub(super) fn emit_landing(&mut self, address: u64, arrived: State) {
        let (start, flavor) = (self.asm.here(), self.flavor);
        let hit = self.emit_address_check(address, arrived);
        let miss_field = self.asm.patchable_jump(None);
        self.asm.close(miss_field, self.links.ask_for_target[flavor as usize]);
        self.emit_arrival(hit, arrived);
        self.new_landings.push(Landing { flavor, address, start, miss_field });
    }

    fn emit_address_check(&mut self, address: u64, arrived: State) -> Skip {
        self.enter(State { resume: Resume::InR11, owes: owes::BOTH, scratch: R11, ..arrived });
        match i32::try_from(address) {
            Ok(low) => self.asm.lea(RCX, at(R11, -low)),
            Err(_) => {
                self.asm.constant(RCX, address.wrapping_neg());
                self.asm.lea(RCX, at(RCX, 0).plus(R11, 1));
            }
        }
        self.asm.skip_if_rcx_is_zero()
    }

    fn emit_arrival(&mut self, hit: Skip, arrived: State) {
        self.asm.land(hit);
        self.enter(State { owes: owes::BOTH, scratch: R11, ..arrived });
        self.return_both();
    }

    fn emit_syscall(&mut self, instruction: &Instruction) {
        self.borrow_rcx();
        self.asm.raw(&[0x0f, 0xb6, 0xc8]); // movzx ecx, al
        self.asm.load_byte(RCX, own(slot::HOOKS).plus(RCX, 1));
        let ordinary = self.asm.skip_if_rcx_is_zero();
        let borrowed = self.state;
        self.return_rcx();
        let hooked = self.asm.open_jump(None);
        self.asm.land(ordinary);
        self.enter(borrowed);
        let stub = self.links.add_stub(instruction.ip(), Purpose::Syscall(self.asm.here()));
        self.asm.close(hooked, stub);
        self.asm.raw(&[0x0f, 0x05]);
        self.enter(State { owes: owes::SYSCALL_RCX, ..self.finished(Resume::InBlock) });
        self.asm.constant(RCX, instruction.next_ip());
        self.settle(owes::SYSCALL_RCX);
        if self.pacing == super::Pacing::Visits {
            let stub = self.links.add_stub(instruction.next_ip(), Purpose::Translate(self.flavor));
            return self.asm.jump(None, stub);
        }
        // Never a fall-through: the call may have unmapped or changed this very region.
        self.emit_linked_jump(None, self.flavor, instruction.next_ip());
    }
}
