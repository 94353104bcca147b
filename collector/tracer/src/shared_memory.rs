//! The recorder's view of the memory that it shares with a process.
//!
//! The program can scribble on its side, so everything read here is only ever treated as a number.

use crate::layout::{CODE_BYTES, CodeOffset, Placement, control, thread_block};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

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
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED);
        // SAFETY: a new mapping at an address of the kernel's choice.
        let base = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                length as usize,
                protection,
                flags,
                file.as_raw_fd(),
                0,
            )
        };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { file, base: base.cast(), length, placement })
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

    /// Takes the lifeline for the calling thread. The kernel marks it when that thread ends, in
    /// whatever way, so the memory must stay mapped until then.
    pub fn hold_lifeline(&self) {
        let mutex = self.pointer(CODE_BYTES + control::LIFELINE, 64, 8).cast();
        // SAFETY: the place is aligned, unused and large enough for a mutex.
        unsafe {
            let mut attributes = std::mem::zeroed();
            libc::pthread_mutexattr_init(&mut attributes);
            libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED);
            libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(mutex, &attributes);
            libc::pthread_mutex_lock(mutex);
        }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows from it any more.
        unsafe { libc::munmap(self.base.cast(), self.length as usize) };
    }
}

pub fn futex_wake(word: &AtomicU32) {
    // SAFETY: the word is valid for the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, 1) };
}

pub fn futex_wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as i64, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: the word and the timeout are valid for the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, &timeout) };
}
