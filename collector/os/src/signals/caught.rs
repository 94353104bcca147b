//! Signals that must not end memlens for a while.

use super::{RECEIVED, bit, handler, restore_action, set_action};
use std::sync::atomic::Ordering::SeqCst;

pub const INTERRUPT: i32 = libc::SIGINT;
pub const TERMINATE: i32 = libc::SIGTERM;
/// A write beyond `ulimit -f`, which then fails with an error instead.
pub const FILE_TOO_LARGE: i32 = libc::SIGXFSZ;

/// Catches some signals until it is dropped. A handler, unlike an ignored or blocked signal, does
/// not pass to a program that memlens starts.
pub struct Caught {
    before: Vec<(i32, libc::sigaction)>,
}

impl Caught {
    /// An ignored signal stays so, since a program must inherit what memlens inherited.
    pub fn new(signals: &[i32]) -> Self {
        let caught = Self::even_if_ignored(signals);
        let ignored = caught.before.iter().filter(|it| it.1.sa_sigaction == libc::SIG_IGN);
        ignored.for_each(|(signal, before)| restore_action(*signal, before));
        caught
    }

    /// For a command that starts no program. A script's background jobs begin with Ctrl-C ignored.
    pub fn even_if_ignored(signals: &[i32]) -> Self {
        Self { before: signals.iter().map(|&it| (it, set_action(it, handler()))).collect() }
    }

    /// Whether any of the signals has come since the last call.
    pub fn take(&self) -> bool {
        let own: u64 = self.before.iter().map(|&(signal, _)| bit(signal)).sum();
        RECEIVED.fetch_and(!own, SeqCst) & own != 0
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        self.before.iter().for_each(|(signal, before)| restore_action(*signal, before));
    }
}
