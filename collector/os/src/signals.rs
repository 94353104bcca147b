//! The signals that the recorder gets, with the tracer or without.
//!
//! The handler stays after the recording, so that a second Ctrl-C cannot lose a run that is being
//! written. Signals are plain numbers, since a program may use the real-time ones.
//! `signal-hook` cannot put an earlier action back, which job control needs.

mod caught;
mod out_of_memory;

pub use caught::{Caught, FILE_TOO_LARGE, INTERRUPT, TERMINATE};
pub use out_of_memory::exit_when_out_of_memory;

use crate::poll::{self, PollFlags};
use libc::{
    SIG_DFL, SIG_IGN, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use rustix::event::{EventfdFlags, eventfd};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Meant for the program, even when they are sent to the recorder alone.
const FOR_PROGRAM: [i32; 6] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2];
/// The recorder stops only after the program has, so that the program can tidy the terminal.
const STOPS: [i32; 3] = [SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

static RECEIVED: AtomicU64 = AtomicU64::new(0);
static WAKER: OnceLock<Option<OwnedFd>> = OnceLock::new();
/// Who gets the signals for the program at once, or zero.
static FORWARDED_TO: AtomicU32 = AtomicU32::new(0);

/// Its place in a mask.
pub fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

pub fn send(pid: u32, signal: i32) {
    // SAFETY: no pointers are involved.
    unsafe { libc::kill(pid as i32, signal) };
}

extern "C" fn note(signal: i32, info: &libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: errno is the interrupted thread's own, and any `siginfo_t` has room for a sender.
    let (errno, sender) = unsafe { (*libc::__errno_location(), info.si_pid() as u32) };
    RECEIVED.fetch_or(bit(signal), SeqCst);
    wake();
    // What a terminal sends reaches the whole process group by itself.
    let is_ours_alone = FOR_PROGRAM.contains(&signal) && info.si_code != libc::SI_KERNEL;
    if let Some(program) = forwarded_to().filter(|&program| is_ours_alone && program != sender) {
        send(program, signal);
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn handler() -> libc::sighandler_t {
    note as *const () as libc::sighandler_t
}

/// Returns the action from before.
fn set_action(signal: i32, handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: the structures are plain data, and `note` is async-signal-safe.
    unsafe {
        let (mut action, mut before): (libc::sigaction, _) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(signal, &action, &mut before);
        before
    }
}

fn restore_action(signal: i32, before: &libc::sigaction) {
    // SAFETY: the action was in place before.
    unsafe { libc::sigaction(signal, before, std::ptr::null_mut()) };
}

/// For a child that is yet to start. An ignored SIGCHLD would discard its exit status.
pub(crate) fn keep_exit_statuses() {
    set_action(SIGCHLD, SIG_DFL);
}

/// Call it once the program has started, so that it inherits the caller's dispositions.
pub fn catch() {
    RECEIVED.store(0, SeqCst);
    for signal in FOR_PROGRAM {
        // Under nohup a hang-up is not meant for anybody.
        if set_action(signal, handler()).sa_sigaction == SIG_IGN && signal == SIGHUP {
            set_action(signal, SIG_IGN);
        }
    }
}

/// The signals for the program that have come since the last call.
pub fn take() -> impl Iterator<Item = i32> {
    let received = RECEIVED.swap(0, SeqCst);
    FOR_PROGRAM.into_iter().chain([SIGTSTP]).filter(move |&signal| received & bit(signal) != 0)
}

pub fn forward_to(program: Option<u32>) {
    FORWARDED_TO.store(program.unwrap_or(0), SeqCst);
}

pub fn forwarded_to() -> Option<u32> {
    Some(FORWARDED_TO.load(SeqCst)).filter(|&pid| pid != 0)
}

/// Ends the current or the next [`TracerSignals::sleep`]. It is async-signal-safe.
pub fn wake() {
    if let Some(Some(waker)) = WAKER.get() {
        let _ = rustix::io::write(waker, &1u64.to_ne_bytes());
    }
}

/// While it lasts, a child's event wakes the recorder, and a terminal cannot stop it.
pub struct TracerSignals {
    before: [(i32, libc::sigaction); STOPS.len()],
}

impl TracerSignals {
    /// Includes [`catch`].
    pub fn catch(follows_job_control: bool) -> Self {
        WAKER.get_or_init(|| eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok());
        catch();
        set_action(SIGCHLD, handler());
        let before = STOPS.map(|signal| {
            // Stopped, the recorder would hold up an attached process at its next signal.
            let is_noted = follows_job_control && signal == SIGTSTP;
            (signal, set_action(signal, if is_noted { handler() } else { SIG_IGN }))
        });
        // SAFETY: all zeroes are the empty set.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, SIGCHLD);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        }
        Self { before }
    }

    pub fn sleep(&self, at_most: Duration) {
        let Some(Some(waker)) = WAKER.get() else { return std::thread::sleep(at_most) };
        poll::once(waker, PollFlags::IN, at_most);
        let _ = rustix::io::read(waker, &mut [0; 8]);
    }

    /// Stops the recorder as `signal` would, and returns when it is continued.
    pub fn stop_like_the_program(&self, signal: i32) {
        let before = STOPS.contains(&signal).then(|| set_action(signal, SIG_DFL));
        // SAFETY: no pointers are involved.
        unsafe { libc::raise(signal) };
        before.inspect(|before| restore_action(signal, before));
    }
}

impl Drop for TracerSignals {
    fn drop(&mut self) {
        self.before.iter().for_each(|(signal, before)| restore_action(*signal, before));
    }
}
