//! Ends the process with a message when an allocation fails, where Rust and C++ would abort it.
//!
//! Nothing is cleaned up, as after a kill: runs and output files appear only when they are whole.

use memlens_store::Resource;
use std::io;

pub fn exit_with_a_message() {
    extern "C" fn on_abort(signal: libc::c_int) {
        // The call that failed was the last to set this thread's `errno`.
        if io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
            exit();
        }
        // SAFETY: both calls are async-signal-safe, and pass no memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    // SAFETY: the handler is async-signal-safe. A recorded program must inherit an ignored signal.
    unsafe {
        if libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) == libc::SIG_IGN
        {
            libc::signal(libc::SIGABRT, libc::SIG_IGN);
        }
    }
    // glibc reserves 64 MB of address space for each thread that allocates.
    #[cfg(target_env = "gnu")]
    if memlens_os::address_space_left().is_some() {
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
    for text in ["memlens: out of memory. ", Resource::Memory.remedy(), "\n"] {
        // SAFETY: the call is async-signal-safe, and reads only the text.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
    // SAFETY: the call is async-signal-safe.
    unsafe { libc::_exit(libc::EXIT_FAILURE) }
}
