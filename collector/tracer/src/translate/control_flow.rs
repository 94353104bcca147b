//! Emits the instructions that end blocks.

use super::Translator;
use super::assembler::{Condition, RAX, RCX, own};
use super::count_plan::Plan;
use super::discover::{Decoded, Flow};
use super::links::Purpose;
use super::marks::{Resume, State, owes};
use crate::layout::{Flavor, slot};
use iced_x86::Instruction;

impl Translator {
    /// The state once the block's last instruction has run.
    pub(super) fn finished(&self, resume: Resume) -> State {
        let done = self.blocks[self.state.block as usize].instructions;
        State { done, resume, log_words: 0, ..self.state }
    }

    /// `following` is the address of the block that is emitted next. `count` is the block's plan, if
    /// that is to count here.
    pub(super) fn emit_transfer(
        &mut self,
        last: &Decoded,
        following: Option<u64>,
        count: Option<Plan>,
    ) {
        let (instruction, next) = (&last.instruction, last.instruction.next_ip());
        if last.flow.is_indirect() || count.is_some() {
            self.borrow_rcx();
            if count.is_some() {
                self.emit_count_in_rcx();
            }
        }
        let pace = count.and_then(|plan| plan.pace);
        match last.flow {
            Flow::Next | Flow::Trap => {}
            Flow::Jump(target) if let Some(amount) = pace => {
                return self.emit_paced_jump(amount, instruction.ip(), |this| {
                    this.return_rcx();
                    this.enter(this.finished(Resume::Taken));
                    this.emit_edge(None, target);
                });
            }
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
            Flow::Call(target) => self.emit_call(next, |this| {
                this.enter(this.finished(Resume::Taken));
                this.emit_edge(None, target);
            }),
            Flow::IndirectCall => {
                let holder = self.emit_target(instruction, count.is_some());
                self.emit_call(next, |this| this.emit_indirect_jump(holder));
            }
            Flow::IndirectJump => {
                let jump = |this: &mut Self| {
                    let holder = this.emit_target(instruction, count.is_some());
                    this.emit_indirect_jump(holder);
                };
                return match pace {
                    Some(amount) => self.emit_paced_jump(amount, instruction.ip(), jump),
                    None => jump(self),
                };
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
