//! Waits on words that other processes share.

use rustix::io::Errno;
use rustix::thread::futex::{self, ClockId, Flags, Wait, WaitFlags, WaitPtr, WaitvFlags};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// The most that the kernel waits for at once.
pub const MAX_WORDS: usize = 128;

pub fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::empty(), 1);
}

pub fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    let _ = futex::wait(word, Flags::empty(), expected, timeout.try_into().ok().as_ref());
}

/// Waits until one of the words is woken or differs. Returns false before Linux 5.16.
pub fn wait_any(words: &[(&AtomicU32, u32)]) -> bool {
    let waiter = |&(word, expected): &(&AtomicU32, u32)| {
        let mut waiter = Wait::new();
        (waiter.val, waiter.uaddr) = (expected.into(), WaitPtr::new(word.as_ptr().cast()));
        waiter.flags = WaitFlags::SIZE_U32;
        waiter
    };
    let waiters: Vec<Wait> = words.iter().map(waiter).collect();
    let result = futex::waitv(&waiters, WaitvFlags::empty(), None, ClockId::Monotonic);
    matches!(result, Ok(_) | Err(Errno::AGAIN | Errno::INTR))
}
