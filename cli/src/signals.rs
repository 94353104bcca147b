//! Signals that must not end memlens for a while.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Debug, Clone, Copy)]
pub enum Signal {
    Interrupt,
    Terminate,
    /// A write beyond `ulimit -f`, which then fails with an error instead.
    FileTooLarge,
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static TERMINATED: AtomicBool = AtomicBool::new(false);

/// Whether a caught [`Signal::Interrupt`] or [`Signal::Terminate`] has come.
pub fn was_asked_to_stop() -> bool {
    INTERRUPTED.load(Ordering::Relaxed) || TERMINATED.load(Ordering::Relaxed)
}

/// Like [`was_asked_to_stop`], but since the last call.
pub fn take_stop() -> bool {
    take_interrupt() | TERMINATED.swap(false, Ordering::Relaxed)
}

/// Whether a caught [`Signal::Interrupt`] has come since the last call.
pub fn take_interrupt() -> bool {
    INTERRUPTED.swap(false, Ordering::Relaxed)
}

/// The same for [`Signal::Terminate`].
pub fn take_termination() -> bool {
    TERMINATED.swap(false, Ordering::Relaxed)
}

/// Catches a signal until it is dropped. A handler, unlike an ignored or blocked signal, does not
/// pass to a program that memlens starts.
pub struct Caught {
    #[cfg(unix)]
    restore: (libc::c_int, libc::sighandler_t),
}

#[cfg(unix)]
impl Caught {
    pub fn new(signal: Signal) -> Self {
        let caught = Self::even_if_ignored(signal);
        if let (number, libc::SIG_IGN) = caught.restore {
            // SAFETY: no handler is involved. The program must inherit what memlens inherited.
            unsafe { libc::signal(number, libc::SIG_IGN) };
        }
        caught
    }

    /// For a command that starts no program. A script's background jobs begin with Ctrl-C ignored.
    pub fn even_if_ignored(signal: Signal) -> Self {
        extern "C" fn note(signal: libc::c_int) {
            INTERRUPTED.fetch_or(signal == libc::SIGINT, Ordering::Relaxed);
            TERMINATED.fetch_or(signal == libc::SIGTERM, Ordering::Relaxed);
        }
        let number = match signal {
            Signal::Interrupt => libc::SIGINT,
            Signal::Terminate => libc::SIGTERM,
            Signal::FileTooLarge => libc::SIGXFSZ,
        };
        // SAFETY: the handler only touches atomics.
        let before = unsafe { libc::signal(number, note as *const () as libc::sighandler_t) };
        Self { restore: (number, before) }
    }
}

#[cfg(unix)]
impl Drop for Caught {
    fn drop(&mut self) {
        // SAFETY: this is the disposition that `new` replaced.
        unsafe { libc::signal(self.restore.0, self.restore.1) };
    }
}

#[cfg(not(unix))]
impl Caught {
    pub fn new(_signal: Signal) -> Self {
        Self {}
    }

    pub fn even_if_ignored(_signal: Signal) -> Self {
        Self {}
    }
}
