//! A few instructions in the process that make the rest of a call, and return as the whole would have.
//!
//! They need nothing but their frame on the thread's stack, so the call also ends well if the
//! recorder detaches or dies meanwhile. They stay in the process.

use super::abi::SYSCALL;
use super::assembler::{Assembler, Condition, Gpr, R8, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP, at};
use super::padding::{self, Padding};
use super::registers::Registers;
use crate::system_calls::call::{Call, DATA_WORDS, ERESTARTNOHAND, Remainder, is_interruption};
use memlens_os::procfs::{self, read_words};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Duration;

/// The words of a frame.
mod word {
    /// The original call's six.
    pub const ARGUMENTS: usize = 0;
    pub const NUMBER: usize = 6;
    /// These two are also how a later recorder tells a frame.
    pub const RIP: usize = 7;
    pub const RSP: usize = 8;
    pub const FLAGS: usize = 9;
    /// As `lahf` and `seto` would leave them in rax.
    pub const ARITHMETIC_FLAGS: usize = 10;
    /// What the call had moved before the routine took over.
    pub const DONE: usize = 11;
    /// Of its two calls.
    pub const RESULTS: usize = 12;
    /// An address or zero, and a result.
    pub const STORED_COUNT: usize = 14;
    pub const SECOND_AFTER: usize = 16;
    pub const SECOND_NUMBER: usize = 17;
    pub const SECOND_ARGUMENTS: usize = 18;
    /// When the original call began, in nanoseconds of `CLOCK_MONOTONIC`.
    pub const BEGAN: usize = 20;
    pub const IS_STEP: usize = 21;
    /// The kernel's result for a call that has yet to be made, which says how a handler ends it.
    pub const RESTART: usize = 22;
    pub const DATA: usize = 23;
}

const FRAME_WORDS: usize = word::DATA + DATA_WORDS;
const RED_ZONE: u64 = 128;

struct Code {
    bytes: Vec<u8>,
    /// The offset just after each `syscall`.
    returns: [u64; 2],
    /// The offset of the last instruction, before which the frame is given up.
    exit: u64,
}

static CODE: LazyLock<Code> = LazyLock::new(|| {
    let mut asm = Assembler::default();
    let frame = |word: usize| at(RSP, 8 * word as i32);
    let call = |asm: &mut Assembler, index: usize| {
        asm.raw(&SYSCALL);
        let after = asm.bytes.len() as u64;
        asm.store(frame(word::RESULTS + index), RAX);
        after
    };
    let first = call(&mut asm, 0);
    asm.op(true, &[0x3b], RAX.0, frame(word::SECOND_AFTER)); // cmp
    let is_over = asm.skip_if(Condition::NOT_EQUAL);
    asm.load(RAX, frame(word::SECOND_NUMBER));
    asm.load(RSI, frame(word::SECOND_ARGUMENTS));
    asm.load(RDX, frame(word::SECOND_ARGUMENTS + 1));
    let second = call(&mut asm, 1);
    asm.land(is_over);

    // As `total` does.
    asm.load(RCX, frame(word::DONE));
    let nothing_moved = asm.skip_if_rcx_is_zero();
    for index in 0..2 {
        asm.load(RAX, frame(word::RESULTS + index));
        asm.raw(&[0x48, 0x85, 0xc0]); // test rax, rax
        let failed = asm.skip_if(Condition::SIGN);
        asm.raw(&[0x48, 0x01, 0xc1]); // add rcx, rax
        asm.land(failed);
    }
    asm.raw(&[0x48, 0x91]); // xchg rax, rcx
    asm.land(nothing_moved);
    asm.load(RCX, frame(word::STORED_COUNT));
    let stores_no_count = asm.skip_if_rcx_is_zero();
    asm.raw(&[0x89, 0x01]); // mov [rcx], eax
    asm.load(RAX, frame(word::STORED_COUNT + 1));
    asm.land(stores_no_count);

    asm.raw(&[0x48, 0x91]);
    asm.load(RAX, frame(word::ARITHMETIC_FLAGS));
    asm.raw(&[0x04, 0x7f, 0x9e, 0x48, 0x91]); // add al, 127; sahf; xchg rax, rcx
    for (index, register) in [RDI, RSI, RDX, R10, R8, Gpr(9)].into_iter().enumerate() {
        asm.load(register, frame(word::ARGUMENTS + index));
    }
    asm.load(R11, frame(word::FLAGS));
    asm.load(RCX, frame(word::RIP));
    asm.load(RSP, frame(word::RSP));
    let exit = asm.bytes.len() as u64;
    asm.raw(&[0xff, 0xe1]); // jmp rcx
    assert!(asm.bytes.len() <= padding::ROOM);
    Code { bytes: asm.bytes, returns: [first, second], exit }
});

/// An error counts only if nothing has moved.
fn total(done: u64, results: [i64; 2]) -> u64 {
    match done {
        0 => results[0] as u64,
        _ => done + results.iter().map(|&result| result.max(0) as u64).sum::<u64>(),
    }
}

/// The routine's address in a process.
#[derive(Clone, Copy)]
pub struct Routine(u64);

impl Routine {
    /// How far below the stack pointer its frame starts, before that is aligned.
    pub const STACK_BYTES: u64 = RED_ZONE + 8 * FRAME_WORDS as u64;

    pub fn install(thread: u32, memory: &File) -> Option<Self> {
        let start = Padding::CallRoutine.find(&procfs::mappings(thread), memory, &CODE.bytes)?;
        memory.write_all_at(&CODE.bytes, start).ok()?;
        Some(Self(start))
    }

    pub fn contains(self, address: u64) -> bool {
        address.wrapping_sub(self.0) <= CODE.exit
    }

    fn frame_address(registers: &Registers) -> u64 {
        registers.0.rsp.wrapping_sub(Self::STACK_BYTES) & !15
    }

    pub fn data_address(registers: &Registers) -> u64 {
        Self::frame_address(registers).wrapping_add(8 * word::DATA as u64)
    }

    /// Sends a thread that is about to return from `call` to make the `rest`.
    pub fn enter(
        self,
        memory: &File,
        registers: &mut Registers,
        (call, began): (Call, Duration),
        rest: &Remainder,
    ) -> Option<()> {
        let (mut frame, flags) = ([0; FRAME_WORDS], registers.0.eflags);
        frame[..6].copy_from_slice(&call.arguments);
        frame[word::NUMBER] = call.number as u64;
        (frame[word::RIP], frame[word::RSP]) = (registers.0.rip, registers.0.rsp);
        frame[word::FLAGS] = flags;
        frame[word::ARITHMETIC_FLAGS] = (flags & 0xff) << 8 | flags >> 11 & 1;
        (frame[word::DONE], frame[word::BEGAN]) = (rest.done, began.as_nanos() as u64);
        let stored_count = rest
            .stored_count
            .map_or([0; 2], |stored_count| [stored_count.address, stored_count.result]);
        frame[word::STORED_COUNT..][..2].copy_from_slice(&stored_count);
        frame[word::IS_STEP] = rest.is_step.into();
        let restart =
            if registers.is_unfinished() { registers.0.rax } else { -ERESTARTNOHAND as u64 };
        frame[word::RESTART] = restart;
        frame[word::SECOND_NUMBER] = rest.first.number as u64;
        frame[word::SECOND_AFTER] = rest.second.map_or(i64::MIN as u64, |second| second.after);
        let second = rest.second.map_or([0; 2], |second| second.arguments);
        frame[word::SECOND_ARGUMENTS..][..2].copy_from_slice(&second);
        frame[word::DATA..].copy_from_slice(&rest.data);
        let address = Self::frame_address(registers);
        memory.write_all_at(frame.map(u64::to_le_bytes).as_flattened(), address).ok()?;

        registers.set_arguments(&rest.first.arguments);
        registers.0.orig_rax = rest.first.number as u64;
        // As if its first call had been interrupted. The kernel then makes it, unless a handler of
        // the program's runs first, which would have cut the original short as well.
        (registers.0.rsp, registers.0.rip) = (address, self.0 + CODE.returns[0]);
        (registers.0.rcx, registers.0.rax) = (registers.0.rip, restart);
        Some(())
    }

    /// Takes a stopped thread that is in the routine back to the original call's return, with what
    /// has been done so far. Returns when that call began. `has_returned` says that nothing of
    /// ours cut its latest call short.
    pub fn leave(
        self,
        memory: &File,
        registers: &mut Registers,
        has_returned: bool,
    ) -> Option<Duration> {
        let offset = registers.0.rip - self.0;
        if offset == CODE.exit {
            registers.0.rip = registers.0.rcx;
            return None;
        }
        let frame = read_words(memory, registers.0.rsp, word::DATA)?;
        let result = |index: usize| match offset.cmp(&CODE.returns[index]) {
            std::cmp::Ordering::Less => frame[word::RESTART] as i64,
            std::cmp::Ordering::Equal => registers.0.rax as i64,
            std::cmp::Ordering::Greater => frame[word::RESULTS + index] as i64,
        };
        let (first, done) = (result(0), frame[word::DONE]);
        let has_second = first as u64 == frame[word::SECOND_AFTER];
        let second = if has_second { result(1) } else { 0 };
        let latest = if has_second { second } else { first };
        let is_last = has_returned && frame[word::IS_STEP] == 0;
        let may_be_short =
            latest > 0 || latest == 0 && frame[word::NUMBER] as i64 == libc::SYS_io_uring_enter;
        let is_over = !is_interruption(latest) && (is_last || !may_be_short);

        registers.set_arguments(&frame);
        registers.0.rax = total(done, [first, second]);
        if frame[word::STORED_COUNT] != 0 {
            memory
                .write_all_at(&(registers.0.rax as u32).to_le_bytes(), frame[word::STORED_COUNT])
                .ok()?;
            registers.0.rax = frame[word::STORED_COUNT + 1];
        }
        registers.0.orig_rax = if is_over { u64::MAX } else { frame[word::NUMBER] };
        (registers.0.rip, registers.0.rcx) = (frame[word::RIP], frame[word::RIP]);
        (registers.0.eflags, registers.0.r11) = (frame[word::FLAGS], frame[word::FLAGS]);
        registers.0.rsp = frame[word::RSP];
        Some(Duration::from_nanos(frame[word::BEGAN]))
    }
}
