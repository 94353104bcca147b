//! The recorder's side of one thread's block in the shared memory.

use super::assembler::{Gpr, R8, R10, R11, RAX, RBP, RCX, RDI, RDX, RSI, RSP};
use crate::layout::{LOG_CHUNK_BYTES, LOG_ROOM_BYTES, LOG_STRIDE, mailbox, slot, thread_block};
use crate::shared_memory::SharedMemory;
use memlens_os::futex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// Those that the mailbox changes, and those that the server reads for a system call or to unwind.
pub const SAVED_REGISTERS: [Gpr; 8] = [RAX, RDX, RSI, RDI, R8, R10, RSP, RBP];

pub fn saved(register: Gpr) -> u32 {
    slot::SAVED + u32::from(register.0) * 8
}

#[derive(Clone)]
pub struct ThreadBlock {
    memory: Arc<SharedMemory>,
    start: u64,
}

impl ThreadBlock {
    /// The counters are zero already, in a new block and in one whose counters were collected.
    pub fn new(memory: Arc<SharedMemory>, index: u32, hooks: &[u8; 256]) -> Self {
        let block = Self { memory, start: thread_block(index) };
        block.mailbox().store(mailbox::IDLE, Ordering::Relaxed);
        block.set(slot::SPINS, 1);
        block.set(slot::POSTPONED, 0);
        if block.get(slot::SELF) == block.address() {
            return block;
        }
        block.set(slot::SELF, block.address());
        block.memory.write_data(block.start + u64::from(slot::HOOKS), hooks);
        for (table, mask) in [3, 15, 255].into_iter().enumerate() {
            let counts: [u8; 256] = std::array::from_fn(|byte| (byte & mask).count_ones() as u8);
            block.memory.write_data(
                block.start + u64::from(slot::BIT_COUNTS) + table as u64 * 256,
                &counts,
            );
        }
        block
    }

    /// In the traced process.
    pub fn address(&self) -> u64 {
        self.memory.placement.data + self.start
    }

    pub fn get(&self, slot: u32) -> u64 {
        self.memory.word(self.start + u64::from(slot)).load(Ordering::Acquire)
    }

    pub fn set(&self, slot: u32, value: u64) {
        self.memory.word(self.start + u64::from(slot)).store(value, Ordering::Release);
    }

    pub fn half_word(&self, slot: u32) -> &AtomicU32 {
        self.memory.half_word(self.start + u64::from(slot))
    }

    pub fn words(&self, slot: u32, count: usize) -> &[AtomicU64] {
        self.memory.words(self.start + u64::from(slot), count)
    }

    /// A register of a thread that waits for an answer.
    pub(super) fn saved(&self, register: Gpr) -> u64 {
        self.get(saved(register))
    }

    pub fn stack_pointer(&self) -> u64 {
        self.saved(RSP)
    }

    pub fn frame_pointer(&self) -> u64 {
        self.saved(RBP)
    }

    /// The number and the first five arguments of the system call that the thread is about to make.
    pub fn system_call(&self) -> [u64; 6] {
        [RAX, RDI, RSI, RDX, R10, R8].map(|register| self.saved(register))
    }

    /// Of a thread that has reached a hook, in the order of their encodings.
    pub fn registers(&self) -> [u64; 16] {
        std::array::from_fn(|number| match Gpr(number as u8) {
            RCX => self.get(slot::RCX),
            R11 => self.get(slot::SCRATCH),
            other => self.saved(other),
        })
    }

    pub fn mailbox(&self) -> &AtomicU32 {
        self.memory.half_word(self.start + u64::from(slot::MAILBOX))
    }

    pub fn is_asking(&self) -> bool {
        self.mailbox().load(Ordering::SeqCst) != mailbox::IDLE
    }

    pub fn request(&self) -> u32 {
        self.memory.half_word(self.start + u64::from(slot::REQUEST)).load(Ordering::Acquire)
    }

    pub fn answer(&self, address: u64) {
        self.set(slot::ANSWER, address);
        if self.mailbox().swap(mailbox::IDLE, Ordering::SeqCst) == mailbox::SLEEPING {
            futex::wake(self.mailbox());
        }
    }

    pub fn counters(&self, count: usize) -> &[AtomicU64] {
        self.memory.words(self.start + u64::from(slot::COUNTERS), count)
    }

    /// Has the thread log about `words` words in one half. Returns where they start in the block.
    pub fn open_log(&self, half: u32, words: u64) -> u32 {
        let slack = slot::LOG + half * LOG_STRIDE + LOG_ROOM_BYTES;
        let start = slack - words.min(u64::from(LOG_ROOM_BYTES) / 8) as u32 * 8;
        self.set(slot::CURSOR, self.address() + u64::from(start));
        let mut is_full = [1; 256];
        for chunk in start / LOG_CHUNK_BYTES..slack / LOG_CHUNK_BYTES {
            is_full
                [((self.address() / u64::from(LOG_CHUNK_BYTES)) as usize + chunk as usize) % 256] =
                0;
        }
        self.memory.write_data(self.start + u64::from(slot::LOG_IS_FULL), &is_full);
        start
    }

    /// Has the thread hand in its log at its next check.
    pub fn call_in_log(&self) {
        self.memory.write_data(self.start + u64::from(slot::LOG_IS_FULL), &[1; 256]);
    }

    /// What the thread has logged from `start` on.
    pub fn log(&self, start: u32) -> &[AtomicU64] {
        let bytes = self.get(slot::CURSOR).wrapping_sub(self.address() + u64::from(start));
        let words = bytes.min((LOG_ROOM_BYTES + LOG_CHUNK_BYTES).into()) / 8;
        self.memory.words(self.start + u64::from(start), words as usize)
    }
}
