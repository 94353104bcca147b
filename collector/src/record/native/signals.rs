//! The signals that the recorder gets while a program runs natively. The handlers stay afterwards,
//! so that a second Ctrl-C cannot lose a run that is being written.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

const CAUGHT: [i32; 6] =
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2];

static PROGRAM: AtomicI32 = AtomicI32::new(0);
static RECEIVED: AtomicBool = AtomicBool::new(false);

extern "C" fn pass_on(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    RECEIVED.store(true, SeqCst);
    // SAFETY: the kernel passes a valid `info`, `kill` is async-signal-safe, and errno is the
    // interrupted thread's own.
    unsafe {
        let (program, errno) = (PROGRAM.load(SeqCst), *libc::__errno_location());
        // What a terminal sends reaches the whole process group by itself.
        if program > 0 && (*info).si_code != libc::SI_KERNEL && (*info).si_pid() != program {
            libc::kill(program, signal);
        }
        *libc::__errno_location() = errno;
    }
}

/// Call it once the program has started, so that it inherits the caller's dispositions.
pub fn catch() {
    RECEIVED.store(false, SeqCst);
    for signal in CAUGHT {
        // SAFETY: the structures are plain data, and the handler is async-signal-safe.
        unsafe {
            let (mut action, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut before);
            // Under nohup a hang-up is not meant for anybody.
            if signal == libc::SIGHUP && before.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn forward_to(program: Option<u32>) {
    PROGRAM.store(program.map_or(0, |pid| pid as i32), SeqCst);
}

pub fn received() -> bool {
    RECEIVED.load(SeqCst)
}

pub fn program() -> Option<u32> {
    u32::try_from(PROGRAM.load(SeqCst)).ok().filter(|&pid| pid != 0)
}
