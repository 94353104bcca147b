//! Has the kernel tell processes when the thread that serves them has ended, in whatever way.
//!
//! Each process's liveness word is a robust futex of that thread's. The list of them is kept by hand and
//! in private memory. That of a `pthread_mutex_t` would lie where the program can write to it.

use crate::layout::control;
use crate::shared_memory::{LIVENESS_FROM_LINK, SharedMemory};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// It starts with the kernel's `robust_list_head`, and must not move once it is held.
#[repr(C)]
pub struct LivenessList {
    first: AtomicU64,
    futex_offset: u64,
    pending: u64,
    holder: AtomicU32,
}

fn address(link: &AtomicU64) -> u64 {
    link.as_ptr() as u64
}

impl LivenessList {
    pub fn new() -> Self {
        let (first, holder) = Default::default();
        Self { first, futex_offset: LIVENESS_FROM_LINK, pending: 0, holder }
    }

    /// Makes them the calling thread's, which must end before they do.
    pub fn hold(&self) {
        self.first.store(address(&self.first), SeqCst);
        // SAFETY: the list is well formed, and the kernel only marks words that hold the thread's id.
        unsafe {
            libc::syscall(libc::SYS_set_robust_list, self.first.as_ptr(), 24);
            self.holder.store(libc::gettid() as u32, SeqCst);
        }
    }

    pub fn add(&self, memory: &SharedMemory) {
        memory.half_word(control::LIVENESS).store(self.holder.load(SeqCst), SeqCst);
        memory.link().store(self.first.load(SeqCst), SeqCst);
        self.first.store(address(memory.link()), SeqCst);
    }

    /// `others` are those that stay.
    pub fn remove<'a>(
        &'a self,
        memory: &SharedMemory,
        others: impl Iterator<Item = &'a SharedMemory>,
    ) {
        memory.half_word(control::LIVENESS).store(libc::FUTEX_OWNER_DIED, SeqCst);
        let (gone, next) = (address(memory.link()), memory.link().load(SeqCst));
        for link in others.map(SharedMemory::link).chain([&self.first]) {
            let _ = link.compare_exchange(gone, next, SeqCst, SeqCst);
        }
    }
}
