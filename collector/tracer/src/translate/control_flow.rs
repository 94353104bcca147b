//! Emits the jumps, calls, returns and system calls that end blocks.
//!
//! The stack holds the program's own return addresses. Calls and returns are still real ones, so
//! that the processor goes on predicting returns.

use super::Translator;
use super::assembler::{Condition, FS, Gpr, Mem, R11, RAX, RCX, RSP, at, own};
use super::block::{Detour, OutOfLine};
use super::discover::{Decoded, Flow};
use super::links::{Landing, Purpose};
use super::marks::{Resume, State, owes};
use super::operands::{Address, explicit_address};
use crate::layout::{Flavor, Table, slot};
use iced_x86::{Code, Instruction, OpKind, Register};

impl Translator {
    /// The state once the block's last instruction has run.
    fn finished(&self, resume: Resume) -> State {
        let done = self.blocks[self.state.block as usize].instructions;
        State { done, resume, owes: self.state.owes & !owes::UNLOG, ..self.state }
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
                return self.emit_jump_lookup();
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

    fn emit_call(&mut self, return_address: u64, target: Option<u64>) {
        let field = self.asm.open_call();
        let state = State { owes: self.state.owes | owes::POP, ..self.state };
        self.out_of_line.push(OutOfLine {
            field,
            state,
            kind: Detour::Call { return_address, target },
        });
        let returned = State { owes: 0, ..self.finished(Resume::InBlock) };
        self.emit_landing(Table { flavor: self.flavor, returns: true }, return_address, returned);
        self.charge(10.0);
    }

    pub(super) fn emit_call_detour(&mut self, return_address: u64, target: Option<u64>) {
        let mut literal = None;
        if return_address <= i32::MAX as u64 {
            self.asm.store_constant(true, at(RSP, 0), return_address as u32);
            self.state.owes &= !owes::POP;
        } else {
            // One whole store, because the return's load cannot be forwarded from two halves.
            self.asm.lea(RSP, at(RSP, 8));
            self.settle(owes::POP);
            self.asm.raw(&[0xff, 0x35, 0, 0, 0, 0]); // push [rip+literal]
            literal = Some(crate::layout::CodeOffset(self.asm.here().0 - 4));
        }
        match target {
            Some(target) => {
                self.enter(self.finished(Resume::Taken));
                self.emit_edge(None, target);
            }
            None => self.emit_jump_lookup(),
        }
        if let Some(field) = literal {
            self.asm.align(8);
            self.asm.close(field, self.asm.here());
            self.asm.raw(&return_address.to_le_bytes());
        }
    }

    /// Jumps to the first landing in the chain of the address in r11.
    fn emit_jump_lookup(&mut self) {
        self.enter(self.finished(Resume::InR11));
        let table = Table { flavor: self.flavor, returns: false };
        self.asm.constant(RCX, (self.placement.data + table.subtable(0)) / 8);
        let empty = self.emit_bucket_load();
        self.asm.raw(&[0xff, 0xe1]); // jmp rcx
        self.asm.land(empty);
        self.asm.jump(None, self.links.ask_for_target[table.index()]);
        self.charge(13.0);
    }

    /// Subtables are aligned, so the index can be merged into the base without arithmetic.
    fn emit_bucket_load(&mut self) -> super::assembler::Skip {
        self.asm.raw(&[0x66, 0x44, 0x89, 0xd9]); // mov cx, r11w
        self.asm.load(RCX, Mem::default().plus(RCX, 8));
        self.asm.skip_if_rcx_is_zero()
    }

    fn emit_return(&mut self, last: &Decoded) {
        self.borrow(R11);
        self.asm.load(R11, at(RSP, 0));
        self.state.owes |= owes::POP;
        self.enter(self.finished(Resume::InR11));
        self.charge(3.0);
        if last.instruction.code() == Code::Retnq {
            return self.asm.jump(None, self.shared_return[self.flavor as usize]);
        }
        let [low, high] = last.instruction.immediate16().to_le_bytes();
        self.emit_return_lookup(&[0xc2, low, high], last.instruction.stack_pointer_increment());
    }

    /// Entered with the return address both in r11 and on the stack.
    pub(super) fn emit_return_lookup(&mut self, ret: &[u8], stack_bytes: i32) {
        let table = Table { flavor: self.flavor, returns: true };
        self.borrow_rcx();
        self.asm.load_byte(RCX, at(RSP, 2));
        self.asm.load(RCX, own(slot::RETURN_DIRECTORY + self.flavor as u32 * 2048).plus(RCX, 8));
        let empty = self.emit_bucket_load();
        self.asm.store(at(RSP, 0), RCX);
        self.asm.raw(ret);
        self.asm.land(empty);
        self.asm.lea(RSP, at(RSP, stack_bytes));
        self.settle(owes::POP);
        self.asm.jump(None, self.links.ask_for_target[table.index()]);
    }

    /// Falls through in the state `arrived` if r11 holds `address`, and tries the next landing if not.
    pub(super) fn emit_landing(&mut self, table: Table, address: u64, arrived: State) {
        let start = self.asm.here();
        self.enter(State { resume: Resume::InR11, owes: owes::BOTH, scratch: R11, ..arrived });
        if address <= i32::MAX as u64 {
            self.asm.lea(RCX, at(R11, -(address as i32)));
        } else {
            self.asm.constant(RCX, address.wrapping_neg());
            self.asm.lea(RCX, at(RCX, 0).plus(R11, 1));
        }
        let hit = self.asm.skip_if_rcx_is_zero();
        let miss_field = self.asm.patchable_jump(None);
        self.asm.close(miss_field, self.links.ask_for_target[table.index()]);
        self.asm.land(hit);
        self.enter(State { owes: owes::BOTH, scratch: R11, ..arrived });
        self.return_both();
        self.new_landings.push(Landing { table, address, start, miss_field });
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
