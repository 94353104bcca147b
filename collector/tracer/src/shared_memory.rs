//! The recorder's view of the memory that it shares with a process.
//!
//! The program can scribble on its side, so everything read here is only ever treated as a number.

use crate::layout::{CODE_BYTES, CodeOffset, Placement, control, thread_block};
use rustix::fs::{FallocateFlags, fallocate};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// A private page lies before the shared ones, and holds the link in the list of liveness words.
const PRIVATE_BYTES: u64 = 4096;
pub const LIVENESS_FROM_LINK: u64 = PRIVATE_BYTES + CODE_BYTES + control::LIVENESS;

pub struct SharedMemory {
    file: File,
    base: *mut u8,
    length: u64,
    pub placement: Placement,
}

// SAFETY: the mapping lives as long as the value, and is reached only by atomics and raw copies.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    pub fn map(file: File, placement: Placement) -> io::Result<Self> {
        let length = CODE_BYTES + Placement::data_bytes(placement.threads);
        file.set_len(CODE_BYTES + thread_block(0))?;
        let map = |at: *mut u8, bytes: u64, flags, descriptor| {
            let protection = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the address is the kernel's choice, or lies in the mapping that it chose.
            match unsafe { libc::mmap(at.cast(), bytes as usize, protection, flags, descriptor, 0) }
            {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(start.cast::<u8>()),
            }
        };
        let descriptor = file.as_raw_fd();
        let start =
            map(std::ptr::null_mut(), PRIVATE_BYTES + length, libc::MAP_SHARED, descriptor)?;
        let base = start.wrapping_add(PRIVATE_BYTES as usize);
        let memory = Self { file, base, length, placement };
        map(base, length, libc::MAP_SHARED | libc::MAP_FIXED, descriptor)?;
        map(start, PRIVATE_BYTES, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED, -1)?;
        Ok(memory)
    }

    /// Frees the pages of a cache that has to stay mapped in its process, once no thread is in it.
    pub fn discard(&self) {
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(&self.file, mode, 0, self.length);
    }

    /// The file grows with the threads, so that `mlockall` cannot fill blocks that nobody uses.
    pub fn grow_to(&self, threads: u32) -> io::Result<()> {
        self.file.set_len(CODE_BYTES + thread_block(threads))
    }

    fn pointer(&self, offset: u64, bytes: usize, alignment: u64) -> *mut u8 {
        assert!(offset + bytes as u64 <= self.length && offset.is_multiple_of(alignment));
        self.base.wrapping_add(offset as usize)
    }

    pub fn write_code(&self, at: CodeOffset, bytes: &[u8]) {
        let target = self.pointer(at.0.into(), bytes.len(), 1);
        // SAFETY: in bounds, and no reference to the code exists.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    /// Points the jump whose displacement is at `field` somewhere else, while threads may run it.
    pub fn redirect(&self, field: CodeOffset, to: CodeOffset) {
        let displacement = to.0.wrapping_sub(field.0 + 4);
        let target = self.pointer(field.0.into(), 4, 1);
        // SAFETY: in bounds. One store within a cache line is atomic, aligned or not.
        unsafe { std::arch::asm!("mov [{}], {:e}", in(reg) target, in(reg) displacement) }
    }

    pub fn words(&self, data_offset: u64, count: usize) -> &[AtomicU64] {
        let start = self.pointer(CODE_BYTES + data_offset, count * 8, 8);
        // SAFETY: in bounds and aligned, and atomics allow the other side to write.
        unsafe { std::slice::from_raw_parts(start.cast(), count) }
    }

    /// Like `words`, for those that are all about to be written.
    pub fn populated_words(&self, data_offset: u64, count: usize) -> &[AtomicU64] {
        self.populate(CODE_BYTES + data_offset, count * 8);
        self.words(data_offset, count)
    }

    /// One call takes far less time than a fault for each page. Older kernels refuse it.
    pub fn populate(&self, offset: u64, bytes: usize) {
        let start = self.pointer(offset, bytes, 4096);
        // SAFETY: in bounds, and it changes no byte.
        unsafe { libc::madvise(start.cast(), bytes, libc::MADV_POPULATE_WRITE) };
    }

    pub fn word(&self, data_offset: u64) -> &AtomicU64 {
        &self.words(data_offset, 1)[0]
    }

    pub fn half_word(&self, data_offset: u64) -> &AtomicU32 {
        // SAFETY: as in `words`.
        unsafe { &*self.pointer(CODE_BYTES + data_offset, 4, 4).cast() }
    }

    pub fn write_data(&self, data_offset: u64, bytes: &[u8]) {
        for (word, chunk) in
            self.words(data_offset, bytes.len() / 8).iter().zip(bytes.as_chunks().0)
        {
            word.store(u64::from_le_bytes(*chunk), Ordering::Relaxed);
        }
    }

    pub fn link(&self) -> &AtomicU64 {
        // SAFETY: the private page lives as long as the value, and is used for nothing else.
        unsafe { &*self.base.wrapping_sub(PRIVATE_BYTES as usize).cast() }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: the mappings are ours, and nothing borrows from them any more.
        unsafe {
            libc::munmap(
                self.base.wrapping_sub(PRIVATE_BYTES as usize).cast(),
                (PRIVATE_BYTES + self.length) as usize,
            )
        };
    }
}
