//! Emits the instructions that end blocks.

use super::Emitter;
use crate::layout::{Flavor, slot};
use crate::x86::abi::SYSCALL;
use crate::x86::assembler::{Condition, RAX, RCX, RDX, Skip, own};
use crate::x86::count_plan::Plan;
use crate::x86::discover::{Decoded, Flow};
use crate::x86::links::Purpose;
use crate::x86::marks::{Resume, State, owes};
use iced_x86::Instruction;

impl Emitter<'_> {
    /// The state once the block's last instruction has run.
    pub(super) fn finished(&self, resume: Resume) -> State {
        let done = self.cache.blocks[self.state.block as usize].instructions;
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
        let code = self.cache.links.link(field, flavor, target);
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
        let birth = self.asm.here();
        let parent = self.emit_birth(instruction.next_ip());
        self.asm.land(ordinary);
        self.enter(borrowed);
        let purpose = Purpose::Syscall(self.asm.here(), (self.asm.here().0 - birth.0) as u8);
        let stub = self.cache.links.add_stub(instruction.ip(), purpose);
        self.asm.close(hooked, stub);
        self.emit_time_stamp();
        self.emit_bare_syscall();
        self.asm.land(parent);
        self.asm.constant(RCX, instruction.next_ip());
        self.settle(owes::SYSCALL_RCX);
        if self.cache.settings.pacing == crate::x86::pacing::Pacing::Visits {
            let stub =
                self.cache.links.add_stub(instruction.next_ip(), Purpose::Translate(self.flavor));
            return self.asm.jump(None, stub);
        }
        // Never a fall-through: the call may have unmapped or changed this very region.
        self.emit_linked_jump(None, self.flavor, instruction.next_ip());
    }

    fn emit_bare_syscall(&mut self) {
        self.asm.raw(&SYSCALL);
        self.enter(State { owes: owes::SYSCALL_RCX, ..self.finished(Resume::InBlock) });
    }

    /// A child has its parent's block until the recorder steps in. In case that has died, the child
    /// goes straight to native code. Returns the jump that the parent takes.
    fn emit_birth(&mut self, next: u64) -> Skip {
        self.emit_bare_syscall();
        self.asm.raw(&[0x48, 0x89, 0xc1]); // mov rcx, rax
        let child = self.asm.skip_if_rcx_is_zero();
        let parent = self.asm.skip(&[0xeb]);
        self.asm.land(child);
        self.asm.constant(RCX, next);
        self.asm.raw(&[0xff, 0xe1]); // jmp rcx
        parent
    }

    /// Notes when a call begins, in case its timeout has to be taken up again.
    fn emit_time_stamp(&mut self) {
        self.asm.store(own(slot::CURSOR_REGISTER), RDX);
        self.state.cursor = Some(RDX);
        self.borrow(RAX);
        self.asm.raw(&[0x0f, 0x31]); // rdtsc
        for (half, offset) in [(RAX, 0), (RDX, 4)] {
            self.asm.op(false, &[0x89], half.0, own(slot::CALL_BEGAN + offset));
        }
        self.asm.load(RDX, own(slot::CURSOR_REGISTER));
        self.state.cursor = None;
        self.return_scratch();
    }
}
