//! What memlens inherited and does not keep. Rust's runtime ignores SIGPIPE and opens `/dev/null` in
//! place of a closed standard descriptor, and ignored signals get handlers. DuckDB reads some files
//! through descriptors that would outlive an `exec`. A launched program gets the originals.

use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// By number, from 1.
static WAS_IGNORED: [AtomicBool; 64] = [const { AtomicBool::new(false) }; 64];
/// By descriptor. New ones get the lowest numbers, so this covers all that are open at a launch.
static WAS_CLOSED: [AtomicBool; 128] = [const { AtomicBool::new(false) }; 128];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note;

/// The kernel's `sigaction`, which starts with the handler. The C library hides its own two signals.
type Action = [libc::sighandler_t; 5];

extern "C" fn note() {
    for (was_ignored, signal) in WAS_IGNORED.iter().zip(1..) {
        let mut action = Action::default();
        // SAFETY: the call writes one action, and changes nothing.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, null::<Action>(), &raw mut action, 8)
        };
        was_ignored.store(action[0] == libc::SIG_IGN, Relaxed);
    }
    for (was_closed, descriptor) in WAS_CLOSED.iter().zip(0..) {
        // SAFETY: the call only reads the descriptor's flags.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Relaxed);
    }
}

/// For a child that is about to execute a program. It is async-signal-safe.
pub fn restore() {
    for (was_ignored, signal) in WAS_IGNORED.iter().zip(1..) {
        let handler = if was_ignored.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
        let action: Action = [handler, 0, 0, 0, 0];
        // SAFETY: the call reads one action, which names no function.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &raw const action, null::<Action>(), 8)
        };
    }
    for (_, descriptor) in WAS_CLOSED.iter().zip(0..).filter(|it| it.0.load(Relaxed)) {
        // SAFETY: the call only changes the descriptor's flags.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
