//! Gives a thread that has stopped in the cache the registers that it would have natively.

use super::abi::ZERO_FLAG;
use super::assembler::{Gpr, RCX};
use super::cache::CodeCache;
use super::marks::{Resume, State, owes};
use super::registers::Registers;
use super::thread_block::{SAVED_REGISTERS, ThreadBlock};
use crate::FrameRegisters;
use crate::layout::{CodeOffset, mailbox, slot};
use std::sync::atomic::Ordering;

fn register(registers: &mut libc::user_regs_struct, register: Gpr) -> &mut u64 {
    let r = registers;
    let in_order = [
        &mut r.rax, &mut r.rcx, &mut r.rdx, &mut r.rbx, &mut r.rsp, &mut r.rbp, &mut r.rsi,
        &mut r.rdi, &mut r.r8, &mut r.r9, &mut r.r10, &mut r.r11, &mut r.r12, &mut r.r13,
        &mut r.r14, &mut r.r15,
    ];
    in_order.into_iter().nth(register.0.into()).expect("there are sixteen")
}

impl CodeCache {
    /// Has an allocator's walk of the stack report that it is done, if the thread has faulted in one.
    pub fn end_stack_walk(&self, position: CodeOffset, registers: &mut Registers) -> bool {
        // Nothing else that can fault has saved the flags.
        let is_walk = self.marks.at(position).is_some_and(|state| state.owes & owes::FLAGS != 0);
        registers.0.eflags |= if is_walk { ZERO_FLAG } else { 0 };
        is_walk
    }

    /// The program's own frame, from the registers of a timer sample. `None` where that would take
    /// the thread's slots, which have changed since, and once the thread has left the block.
    pub fn sampled_frame(&self, state: State, sampled: FrameRegisters) -> Option<FrameRegisters> {
        let is_inside = state.resume == Resume::InBlock
            && (state.done < self.blocks[state.block as usize].instructions
                || state.owes & owes::SYSCALL_RCX != 0);
        let pushed = if state.owes & owes::POP != 0 { 8 } else { 0 };
        is_inside.then(|| FrameRegisters {
            ip: self.address_in_block(state.block, state.done),
            sp: sampled.sp.wrapping_add(pushed),
            ..sampled
        })
    }

    /// `state` is that of the position at which it has stopped.
    pub fn restore(
        &self,
        state: State,
        thread: &ThreadBlock,
        Registers(registers): &mut Registers,
    ) {
        let owed = |debt: u16| state.owes & debt != 0;
        registers.rip = match state.resume {
            Resume::InBlock => self.address_in_block(state.block, state.done),
            Resume::Taken => self.blocks[state.block as usize].taken,
            Resume::InTargetSlot => thread.get(slot::TARGET),
            Resume::RequestedStub => {
                let stub = self.links.stub_at(CodeOffset(thread.request()));
                stub.map_or(0, |stub| stub.target)
            }
        };
        // The kernel would not restart a critical section for us: it was told of the copy.
        if let Some(exit) = self.sections.iter().find_map(|section| section.exit(registers.rip)) {
            registers.rip = exit;
        }
        if owed(owes::REGISTERS) {
            for saved in SAVED_REGISTERS {
                *register(registers, saved) = thread.saved(saved);
            }
            // The request will be made again if it is still needed. A wait for it must not restart.
            thread.mailbox().store(mailbox::IDLE, Ordering::SeqCst);
            registers.orig_rax = u64::MAX;
        }
        if owed(owes::FLAGS) {
            let [overflow, low, ..] = thread.get(slot::FLAGS).to_le_bytes().map(u64::from);
            registers.eflags = registers.eflags & !0x8d5 | low & 0xd5 | (overflow & 1) << 11;
        }
        for (debt, borrowed, home) in
            [(owes::RCX, RCX, slot::RCX), (owes::SCRATCH, state.scratch, slot::SCRATCH)]
        {
            if owed(debt) {
                *register(registers, borrowed) = thread.get(home);
            }
        }
        // After the others, one of which may have been borrowed from the cursor.
        if let Some(cursor) = state.cursor {
            *register(registers, cursor) = thread.get(slot::CURSOR_REGISTER);
        }
        if owed(owes::SYSCALL_RCX) {
            registers.rcx = registers.rip;
        }
        if owed(owes::POP) {
            registers.rsp = registers.rsp.wrapping_add(8);
        }
    }
}
