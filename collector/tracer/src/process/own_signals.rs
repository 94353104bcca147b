//! The signals that the recorder itself gets, and the one place where it sleeps.
//!
//! The handlers stay after the recording, so that a second Ctrl-C cannot lose a run that is being
//! written.

use super::ptrace::signal_bit;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Meant for the program, even when they are sent to the recorder alone.
pub const FORWARDED: [i32; 7] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGTSTP,
];
/// The recorder stops only after the program has, so that the program can tidy the terminal.
const STOPS: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

static ALARM: AtomicI32 = AtomicI32::new(-1);
static RECEIVED: AtomicU64 = AtomicU64::new(0);

/// Ends the current or the next [`OwnSignals::sleep`].
pub fn wake() {
    // SAFETY: the buffer is valid, and the call is async-signal-safe.
    unsafe { libc::write(ALARM.load(SeqCst), std::ptr::from_ref(&1u64).cast(), 8) };
}

extern "C" fn note(signal: i32) {
    // SAFETY: errno is the interrupted thread's own.
    let errno = unsafe { *libc::__errno_location() };
    RECEIVED.fetch_or(signal_bit(signal), SeqCst);
    wake();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn set_action(signal: i32, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the action is a disposition, or `note`, which is async-signal-safe.
    unsafe { libc::signal(signal, action) }
}

pub struct OwnSignals {
    restore: Vec<(i32, libc::sighandler_t)>,
}

impl OwnSignals {
    /// To be called after the program is forked, so that it inherits the caller's dispositions.
    pub fn catch(follows_job_control: bool) -> Self {
        if ALARM.load(SeqCst) < 0 {
            // SAFETY: no pointers are involved.
            ALARM
                .store(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) }, SeqCst);
        }
        RECEIVED.store(0, SeqCst);
        let handler = note as extern "C" fn(i32) as libc::sighandler_t;
        let mut restore = Vec::new();
        for signal in
            FORWARDED.into_iter().chain([libc::SIGCHLD]).filter(|signal| !STOPS.contains(signal))
        {
            // Under nohup a hang-up is not meant for anybody.
            if set_action(signal, handler) == libc::SIG_IGN && signal == libc::SIGHUP {
                set_action(signal, libc::SIG_IGN);
            }
        }
        for signal in STOPS {
            // Stopped, the recorder would hold up an attached process at its next signal.
            let forwards = follows_job_control && signal == libc::SIGTSTP;
            restore
                .push((signal, set_action(signal, if forwards { handler } else { libc::SIG_IGN })));
        }
        // SAFETY: the set is initialised before it is read.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        }
        Self { restore }
    }

    /// Those of [`FORWARDED`] that have come since the last call.
    pub fn take(&self) -> impl Iterator<Item = i32> + use<> {
        let received = RECEIVED.swap(0, SeqCst);
        FORWARDED.into_iter().filter(move |&signal| received & signal_bit(signal) != 0)
    }

    pub fn sleep(&self, at_most: Duration) {
        let mut alarm = libc::pollfd { fd: ALARM.load(SeqCst), events: libc::POLLIN, revents: 0 };
        let timeout = libc::timespec {
            tv_sec: at_most.as_secs() as i64,
            tv_nsec: at_most.subsec_nanos().into(),
        };
        // SAFETY: every pointer is to a local of the right size.
        unsafe {
            libc::ppoll(&mut alarm, 1, &timeout, std::ptr::null());
            libc::read(alarm.fd, std::ptr::from_mut(&mut 0u64).cast(), 8);
        }
    }

    /// Stops the recorder as `signal` would, and returns when it is continued.
    pub fn stop_like_the_program(&self, signal: i32) {
        let catchable = STOPS.contains(&signal);
        let before = catchable.then(|| set_action(signal, libc::SIG_DFL));
        // SAFETY: no pointers are involved.
        unsafe { libc::raise(signal) };
        before.map(|before| set_action(signal, before));
    }
}

impl Drop for OwnSignals {
    fn drop(&mut self) {
        for &(signal, action) in &self.restore {
            set_action(signal, action);
        }
    }
}
