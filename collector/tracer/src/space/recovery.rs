//! Moves a stopped thread out of the cache, with the registers that it would have natively, or in.

use super::{Refusal, Space, ThreadHandle};
use crate::layout::slot;
use crate::x86::abi::{SIGNAL_FRAME_FLAGS, TRAP_FLAG};
use crate::x86::marks::{State, owes};
use crate::x86::registers::Registers;

impl Space<'_> {
    /// Whether a thread is still exactly where its last signal handler returned to. True only once,
    /// since a loop may bring it there again.
    pub fn is_back_from_handler(&mut self, handle: ThreadHandle, registers: &Registers) -> bool {
        let cached = self.thread_mut(handle);
        let is_there =
            cached.handler_return.is_some_and(|latest| latest.code == registers.position());
        !std::mem::replace(&mut cached.signalled, true) && is_there
    }

    /// The time stamp of the system call from which a thread is about to return to `address`.
    pub fn call_began(&self, handle: ThreadHandle, address: u64) -> Option<u64> {
        let state = self.cache.marks.at(self.memory.placement.offset_of(address)?)?;
        (state.owes & owes::SYSCALL_RCX != 0)
            .then(|| self.thread(handle).block.get(slot::CALL_BEGAN))
    }

    /// Tells a thread which signals to unblock if it finds the recorder gone.
    pub fn note_postponed(&self, handle: ThreadHandle, signals: u64) {
        self.thread(handle).block.set(slot::POSTPONED, signals);
    }

    /// A thread that was sent to an address which holds no code has faulted there, as it should.
    pub fn uncount_escape(&mut self) {
        self.figures.escapes = self.figures.escapes.saturating_sub(1);
    }

    /// Gives a new thread or process the registers that it would have natively. It was made by a
    /// system call in this space, where nothing is borrowed.
    pub fn recover_child(&self, registers: &mut Registers) {
        let position = self.memory.placement.offset_of(registers.position());
        if let Some(state) = position.and_then(|position| self.cache.marks.at(position)) {
            registers.return_to(self.cache.address_in_block(state.block, state.done));
        }
    }

    /// Lets the observer map positions in the cache back to the program, for the last time.
    pub fn announce_closing(&self) {
        let placement = self.memory.placement;
        let program_address = |address| {
            let position = placement.offset_of(address)?;
            let is_stub = self.cache.links.stub_at(position).is_some();
            let state = self.cache.marks.at(position).filter(|_| !is_stub)?;
            // What follows a block's last instruction is its call or return.
            let last = self.cache.blocks.get(state.block as usize)?.instructions.saturating_sub(1);
            Some(self.cache.address_in_block(state.block, state.done.min(last)))
        };
        self.recorder.observer.cache_closing(&crate::ClosingCache {
            pids: &self.pids,
            range: placement.data..placement.code() + crate::layout::CODE_BYTES,
            program_address: &program_address,
        });
    }

    /// Returns false, and changes nothing, if the thread is not in the cache.
    pub fn leave(&mut self, handle: ThreadHandle, registers: &mut Registers) -> bool {
        let Some(position) = self.memory.placement.offset_of(registers.position()) else {
            return false;
        };
        if let Some(stub) = self.cache.links.stub_at(position) {
            registers.set_position(stub.target);
            return true;
        }
        let Some(state) = self.cache.marks.at(position) else { return false };
        let thread = self.thread(handle).block.clone();
        self.cache.restore(state, &thread, registers);
        self.note_repeat(handle, position, state, registers.stack_pointer());
        self.restore_frame(handle, registers.stack_pointer());
        self.settle_instruction(handle, state, registers);
        self.correct_for_leaving(handle, state);
        true
    }

    /// Books what the instruction at hand has accessed, and ends the log with the last one that ran.
    fn settle_instruction(&mut self, handle: ThreadHandle, state: State, registers: &Registers) {
        let thread = self.thread(handle).block.clone();
        let amount = thread.get(slot::AMOUNT);
        if state.owes & owes::REPEATS != 0 {
            let instruction = state.done - u8::from(state.owes & owes::ELEMENTS != 0);
            self.add_elements(
                handle,
                state.block,
                instruction,
                amount.wrapping_sub(registers.repeats_left()),
            );
        } else if state.owes & owes::ELEMENTS != 0 {
            self.add_elements(handle, state.block, state.done - 1, amount);
        }
        thread.set(
            slot::CURSOR,
            thread.get(slot::CURSOR).wrapping_add_signed(i64::from(state.log_words) * 8),
        );
    }

    /// Points a stopped thread that is in native code at the translation of where it stands.
    /// `afresh` says that it has run natively since it was last here.
    pub fn enter(
        &mut self,
        handle: ThreadHandle,
        registers: &mut Registers,
        afresh: bool,
    ) -> Result<(), Refusal> {
        if afresh {
            self.reset_budget(handle);
        }
        let code = self.code_for(handle, registers.position(), self.current_flavor(handle), false);
        self.figures.escapes += u64::from(code == Err(Refusal::NotCode));
        registers.set_position(self.memory.placement.address(code?));
        let cached = self.thread_mut(handle);
        registers.set_block_address(cached.block.address());
        cached.fs_base = registers.thread_pointer();
        Ok(())
    }

    /// Stepping a thread into a handler can leave the trap flag in the signal frame.
    pub fn clear_trap_flag(&self, context: u64) {
        let address = context.wrapping_add(SIGNAL_FRAME_FLAGS);
        if let Some(flags) = self.text.read_word(address).filter(|flags| flags & TRAP_FLAG != 0) {
            let _ = self.text.write_word(address, flags & !TRAP_FLAG);
        }
    }

    pub fn read_word(&self, address: u64) -> Option<u64> {
        self.text.read_word(address)
    }
}
