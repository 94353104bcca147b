//! The registers of a stopped thread, by what they are for.

use super::abi::SYSCALL;
use crate::system_calls::call::{Call, ERESTART_RESTARTBLOCK, is_restart};
use memlens_os::ptrace;
use std::io;

/// The code segment of a 32-bit process.
const COMPATIBILITY_SEGMENT: u64 = 0x23;
/// In place of the number of a system call.
const NO_CALL: u64 = u64::MAX;
const RESUME_FLAG: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Registers(pub(super) ptrace::Registers);

impl Registers {
    pub fn of(thread: u32) -> io::Result<Self> {
        ptrace::registers(thread).map(Self)
    }

    pub fn store(&self, thread: u32) -> io::Result<()> {
        ptrace::set_registers(thread, &self.0)
    }

    pub fn store_changes(&self, thread: u32, before: &Self) {
        ptrace::update_registers(thread, &before.0, &self.0);
    }

    pub fn position(&self) -> u64 {
        self.0.rip
    }

    pub fn set_position(&mut self, address: u64) {
        self.0.rip = address;
    }

    pub fn frame_pointer(&self) -> u64 {
        self.0.rbp
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0.rsp
    }

    /// Where the thread's own variables lie.
    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    /// Where its block in the cache lies, unless the program uses that register itself.
    pub fn block_address(&self) -> u64 {
        self.0.gs_base
    }

    pub fn set_block_address(&mut self, address: u64) {
        self.0.gs_base = address;
    }

    /// Of the repeated instruction at which it has stopped.
    pub fn repeats_left(&self) -> u64 {
        self.0.rcx
    }

    pub fn is_32_bit(&self) -> bool {
        self.0.cs == COMPATIBILITY_SEGMENT
    }

    /// The system call at which it has stopped. The number is negative if there is none.
    pub fn call(&self) -> Call {
        let r = &self.0;
        Call { number: r.orig_rax as i64, arguments: [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9] }
    }

    /// Sets the first so many.
    pub fn set_arguments(&mut self, values: &[u64]) {
        let r = &mut self.0;
        let arguments = [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.r10, &mut r.r8, &mut r.r9];
        arguments.into_iter().zip(values).for_each(|(to, &value)| *to = value);
    }

    pub fn result(&self) -> i64 {
        self.0.rax as i64
    }

    pub fn set_result(&mut self, result: i64) {
        self.0.rax = result as u64;
    }

    pub fn is_in_call(&self) -> bool {
        self.call().number >= 0
    }

    /// Whether it has come back from a fault, or from the middle of a `rep` instruction.
    pub fn is_resuming(&self) -> bool {
        self.0.eflags & RESUME_FLAG != 0
    }

    /// Whether its call will go on once the thread does.
    pub fn is_unfinished(&self) -> bool {
        self.is_in_call() && is_restart(self.result())
    }

    /// Keeps the kernel from restarting its call.
    pub fn end_call(&mut self) {
        self.0.orig_rax = NO_CALL;
    }

    /// False after `int 0x80`, which numbers the calls in another way, and once the kernel has
    /// rewound the thread.
    pub fn is_just_after_call(&self) -> bool {
        self.0.rcx == self.0.rip
    }

    /// As if a system call had just returned to `address`.
    pub fn return_to(&mut self, address: u64) {
        (self.0.rip, self.0.rcx) = (address, address);
    }

    /// Just before its unfinished call, if it has one, as the kernel would put it.
    pub fn rewound(mut self) -> Self {
        if self.is_unfinished() {
            let has_own_restart = self.result() == -ERESTART_RESTARTBLOCK;
            let number =
                if has_own_restart { libc::SYS_restart_syscall } else { self.call().number };
            return self.about_to_call(self.position() - SYSCALL.len() as u64, number, &[]);
        }
        self.end_call();
        self
    }

    /// `position` is that of a system call instruction.
    pub fn about_to_call(mut self, position: u64, number: i64, arguments: &[u64]) -> Self {
        (self.0.rip, self.0.rax, self.0.orig_rax) = (position, number as u64, NO_CALL);
        self.set_arguments(arguments);
        self
    }
}
