//! Hooks: places in a module at which a thread reports to the [`Observer`](crate::Observer).
//!
//! The thread waits while the observer looks, which costs some microseconds. Hooks are not set in
//! light mode, where most code runs natively.

use crate::x86::abi::ARGUMENTS;
use memlens_rows::{FileOffset, ModuleId};
use std::fs::File;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hook {
    /// Of an instruction.
    pub offset: FileOffset,
    pub kind: HookKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookKind {
    /// Reports each time that the instruction is about to run. `tag` is the observer's own.
    Point { tag: u32 },
    /// At a function's first instruction: reports its entry and its return.
    Function { tag: u32 },
    /// At a function's first instruction: notes the blocks that it hands out, without a report.
    Allocator(crate::Allocator),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Point,
    Entry,
    Return {
        entered: Duration,
    },
    /// The call is found to have ended without returning, as by an exception or `longjmp`. The
    /// time and the registers are those of the thread's next report.
    Unwound {
        entered: Duration,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Hit<'a> {
    pub tag: u32,
    pub moment: Moment,
    pub pid: u32,
    pub thread: u32,
    /// Since the start of the recording.
    pub time: Duration,
    /// Of the instruction that is about to run, in the process.
    pub address: u64,
    /// By their number in machine code: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15.
    pub registers: [u64; 16],
    /// The process's memory, for reading and writing at its addresses.
    pub memory: &'a File,
}

impl Hit<'_> {
    /// The six integer arguments, at a function's entry.
    pub fn arguments(&self) -> [u64; 6] {
        ARGUMENTS.map(|number| self.registers[usize::from(number)])
    }
}

/// Says where a module with hooks lies in a process, before any of its code runs there. It comes
/// again in a forked child, and if the code's mapping changes.
#[derive(Debug, Clone, Copy)]
pub struct Placed<'a> {
    pub module: ModuleId,
    pub pid: u32,
    /// Added to a hook's offset, with wrapping, gives its address.
    pub offset_to_address: u64,
    pub memory: &'a File,
}
