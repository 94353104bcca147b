//! What the program's own state is at every position in the code cache.
//!
//! A signal, a kill or a detach can stop a thread anywhere. The mark that covers that position says
//! where the program stands, which registers are borrowed, and how far the counters are off.

use super::assembler::{Gpr, R11};
use crate::layout::CodeOffset;

/// The program address at which a stopped thread goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    /// After the instructions of the block that are done.
    InBlock,
    /// At the target of the block's last instruction.
    Taken,
    /// At the target of the stub named in the request slot.
    RequestedStub,
    InTargetSlot,
}

/// What has to be undone or finished.
pub mod owes {
    pub const RCX: u16 = 1;
    pub const SCRATCH: u16 = 1 << 1;
    pub const BOTH: u16 = RCX | SCRATCH;
    /// The stack pointer is too low by a return address.
    pub const POP: u16 = 1 << 2;
    /// The mailbox's registers are in their slots.
    pub const REGISTERS: u16 = 1 << 3;
    pub const FLAGS: u16 = 1 << 4;
    /// After a system call, rcx holds the address that follows it.
    pub const SYSCALL_RCX: u16 = 1 << 5;
    /// The instruction at hand has so far repeated as often as the amount slot less rcx.
    pub const REPEATS: u16 = 1 << 6;
    /// The elements of the instruction just done are still to be counted: its repeats, or else
    /// the amount slot.
    pub const ELEMENTS: u16 = 1 << 7;
}

pub const NO_BLOCK: u32 = u32::MAX;
/// A surplus which says that the counters are right although the pass is not complete.
pub const SETTLED: i8 = i8::MIN;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub block: u32,
    pub owes: u16,
    /// How many of the block's instructions have run in this pass.
    pub done: u8,
    /// Passes through the block that are counted, less those that are complete.
    pub surplus: i8,
    pub resume: Resume,
    pub scratch: Gpr,
    /// The register that is borrowed for the log's cursor.
    pub cursor: Option<Gpr>,
    /// The words by which the cursor's slot is behind the instructions that have run.
    pub log_words: i8,
}

impl State {
    pub fn outside(resume: Resume, owes: u16) -> Self {
        Self {
            block: NO_BLOCK,
            owes,
            done: 0,
            surplus: 0,
            resume,
            scratch: R11,
            cursor: None,
            log_words: 0,
        }
    }
}

/// Code is only ever appended, so the marks are sorted.
#[derive(Default)]
pub struct Marks {
    offsets: Vec<CodeOffset>,
    states: Vec<State>,
}

impl Marks {
    pub fn set(&mut self, from: CodeOffset, state: State) {
        match self.states.last_mut() {
            Some(last) if self.offsets.last() == Some(&from) => *last = state,
            _ => {
                self.offsets.push(from);
                self.states.push(state);
            }
        }
    }

    /// Whether the code just before `position` is an instruction of the program's, or a branch to it.
    pub fn follows_own_instruction(&self, position: CodeOffset) -> bool {
        let Ok(index) = self.offsets.binary_search(&position) else { return false };
        let (state, before) = (self.states[index], self.states[index.saturating_sub(1)]);
        let is_entry = state.done == 0 && state.owes == 0 && state.surplus <= 0;
        state.resume != Resume::InTargetSlot && (is_entry || state.done != before.done)
    }

    pub fn at(&self, position: CodeOffset) -> Option<State> {
        let after = self.offsets.partition_point(|&offset| offset <= position);
        after.checked_sub(1).map(|index| self.states[index])
    }
}
