//! Code that undoes an injected system call without the recorder.
//!
//! A process must survive the recorder's death at any moment, also while one of its
//! threads holds our registers and signal mask. So that thread makes our calls from a few
//! instructions, put in the padding of its code for the time, that go on to restore its own.

use super::abi::SYSCALL;
use super::assembler::{Assembler, Gpr, R8, R10, R11, RAX, RCX, RDI, RDX, RSI};
use super::padding::{Padding, ROOM};
use super::registers::Registers;
use memlens_os::procfs::{self, Mapping};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Takes the code out again when dropped.
pub struct RestoreCode {
    /// `None` if the code is to stay.
    memory: Option<File>,
    /// The address of its first instruction, a `syscall`.
    pub start: u64,
}

impl RestoreCode {
    pub fn install(
        thread: u32,
        mappings: &[Mapping],
        Registers(r): &Registers,
        mask: u64,
    ) -> Option<Self> {
        let memory = procfs::memory(thread).ok()?;
        // A recorder that was killed has left its code there, which a thread may still be in.
        let ours = [0x0f, 0x05, 0xb8, libc::SYS_rt_sigprocmask as u8];
        let start = Padding::RestoreCode.find(mappings, &memory, &ours)?;
        if (start..start + ROOM as u64).contains(&r.rip) {
            return None;
        }
        let mut asm = Assembler::default();
        let mask_address = start + ROOM as u64 - 8;
        let unblock = [
            (RAX, libc::SYS_rt_sigprocmask as u64),
            (RDI, libc::SIG_SETMASK as u64),
            (RSI, mask_address),
            (RDX, 0),
            (R10, 8),
        ];
        let restore = [
            (RAX, r.rax),
            (RCX, r.rcx),
            (RDX, r.rdx),
            (RSI, r.rsi),
            (RDI, r.rdi),
            (R8, r.r8),
            (Gpr(9), r.r9),
            (R10, r.r10),
            (R11, r.r11),
        ];
        for constants in [&unblock[..], &restore[..]] {
            asm.raw(&SYSCALL);
            constants.iter().for_each(|&(register, value)| asm.constant(register, value));
        }
        asm.raw(&[0xff, 0x25, 0, 0, 0, 0]); // jmp [rip]
        asm.raw(&r.rip.to_le_bytes());
        asm.bytes.resize(ROOM - 8, 0);
        asm.raw(&mask.to_le_bytes());
        memory.write_all_at(&asm.bytes, start).ok()?;
        Some(Self { memory: Some(memory), start })
    }

    pub fn keep(&mut self) {
        self.memory = None;
    }
}

impl Drop for RestoreCode {
    fn drop(&mut self) {
        self.memory.as_ref().map(|memory| memory.write_all_at(&[0; ROOM], self.start));
    }
}
