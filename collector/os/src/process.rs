//! What can be done to a process by its id, and what this one is allowed.

use crate::poll::{self, PollFlags};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, WaitId, WaitIdOptions, waitid};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

pub use rustix::thread::CapabilitySet;

/// Whether this process has all of these.
pub fn has_capabilities(wanted: CapabilitySet) -> bool {
    rustix::thread::capabilities(None).is_ok_and(|held| held.effective.contains(wanted))
}

pub fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}

/// A pidfd, which Linux has since 5.3.
pub struct Handle(OwnedFd);

impl Handle {
    pub fn open(pid: u32) -> Option<Self> {
        rustix::process::pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok().map(Self)
    }

    pub fn copy_descriptor(&self, number: i32) -> Option<OwnedFd> {
        rustix::process::pidfd_getfd(&self.0, number, PidfdGetfdFlags::empty()).ok()
    }

    /// Takes pages out of the process's page tables and out of memory. It needs `CAP_SYS_NICE`.
    pub fn page_out(&self, Range { start, end }: Range<u64>) -> io::Result<()> {
        let range = libc::iovec { iov_base: start as *mut _, iov_len: (end - start) as usize };
        let (process, advice) = (self.0.as_raw_fd(), libc::MADV_PAGEOUT);
        // SAFETY: the kernel only reads `range`, and this advice changes no data.
        checked(unsafe { libc::syscall(libc::SYS_process_madvise, process, &range, 1, advice, 0) })
            .map(drop)
    }
}

/// The result of a call of the C library that sets `errno`.
pub fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}

/// From the status that `wait` gives: the exit code, or 128 + the signal that ended it.
pub fn shell_status(status: i32) -> i32 {
    if libc::WIFSIGNALED(status) { 128 + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) }
}

/// Whether a child has ended within the time. It stays unreaped, so that its id stays its own.
pub fn ends_within(pid: u32, time: Duration) -> bool {
    match Handle::open(pid) {
        Some(Handle(process)) => _ = poll::once(process, PollFlags::IN, time),
        None => std::thread::sleep(time),
    }
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    Pid::from_raw(pid as i32)
        .is_none_or(|pid| !matches!(waitid(WaitId::Pid(pid), options), Ok(None)))
}

pub struct Ending {
    /// As a shell gives it.
    pub status: i32,
    /// With those of the children that it waited for.
    pub faults: u64,
}

/// Waits for a child's end.
pub fn reap(pid: u32) -> Option<Ending> {
    while !ends_within(pid, Duration::from_millis(100)) {}
    // SAFETY: `rusage` is plain data, and the call writes only to its two arguments.
    let (status, usage) = unsafe {
        let (mut status, mut usage): (_, libc::rusage) = (0, std::mem::zeroed());
        (libc::wait4(pid as i32, &mut status, 0, &mut usage) > 0).then_some((status, usage))?
    };
    let faults = (usage.ru_minflt + usage.ru_majflt) as u64;
    Some(Ending { status: shell_status(status), faults })
}
