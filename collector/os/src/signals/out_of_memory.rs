//! Ends the process with a message when an allocation fails, where Rust and C++ would abort it.
//!
//! Nothing is cleaned up, as after a kill: runs and output files appear only when they are whole.

use super::set_action;
use libc::{SIG_DFL, SIG_IGN, SIGABRT};
use std::io;
use std::sync::OnceLock;

static REMEDY: OnceLock<&str> = OnceLock::new();

/// Call it before any other thread starts.
pub fn exit_when_out_of_memory(remedy: &'static str) {
    extern "C" fn on_abort(signal: libc::c_int) {
        // The call that failed was the last to set this thread's `errno`.
        if io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
            exit();
        }
        set_action(signal, SIG_DFL);
        // SAFETY: the call is async-signal-safe, and passes no memory.
        unsafe { libc::raise(signal) };
    }
    REMEDY.get_or_init(|| remedy);
    // A recorded program must inherit an ignored signal.
    if set_action(SIGABRT, on_abort as *const () as libc::sighandler_t).sa_sigaction == SIG_IGN {
        set_action(SIGABRT, SIG_IGN);
    }
    // glibc reserves 64 MB of address space for each thread that allocates.
    #[cfg(target_env = "gnu")]
    if crate::address_space_left().is_some() {
        // SAFETY: the call passes no memory, and no other thread runs yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    // The standard library panics if a new thread gets no signal stack.
    let (usual, phrase) =
        (std::panic::take_hook(), io::Error::from_raw_os_error(libc::ENOMEM).to_string());
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str().is_some_and(|text| text.contains(&phrase)) {
            exit();
        }
        usual(panic);
    }));
}

/// Allocates nothing.
fn exit() -> ! {
    for text in ["memlens: out of memory. ", REMEDY.get().unwrap_or(&""), "\n"] {
        // SAFETY: the call is async-signal-safe, and reads only the text.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
    // SAFETY: the call is async-signal-safe.
    unsafe { libc::_exit(libc::EXIT_FAILURE) }
}
