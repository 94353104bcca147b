//! The prefetcher works through the page cache.

mod bandwidth;
mod budget;
mod prefetcher;
mod program;

pub use bandwidth::{cached_bandwidth, direct_bandwidth, scratch_bandwidth};
pub use budget::available as available_memory;

use super::{PrefetchError, Tally, verify};
use memlens_rows::ReadPlan;
use prefetcher::Prefetcher;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

/// Runs the command to its end, and returns its status as a shell would. `memory` replaces the
/// plan's budget. Each time that `is_terminated` says so, the command gets SIGTERM.
pub fn run_with(
    plan: ReadPlan,
    memory: Option<u64>,
    command: &mut Command,
    is_terminated: fn() -> bool,
) -> Result<(u8, Tally), PrefetchError> {
    let mut prefetcher = Prefetcher::new(plan, memory)?;
    prefetcher.begin();
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |cause: std::io::Error| PrefetchError(format!("cannot run {name}: {cause}"));
    let restore = || {
        memlens_os::inherited::restore();
        Ok(())
    };
    // SAFETY: it is async-signal-safe.
    let mut child = unsafe { command.pre_exec(restore) }.spawn().map_err(failed)?;
    let tally = prefetcher.follow(child.id(), || {
        if is_terminated() {
            // SAFETY: no pointers are involved, and the child has not been waited for.
            unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
        }
        !matches!(child.try_wait(), Ok(None))
    });
    let status = child.wait().map_err(failed)?;
    Ok((status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8, tally))
}

/// Whether this user may take pages out of a program's mapping.
pub fn can_drop_mapped() -> bool {
    const SYS_NICE: u64 = 1 << 23;
    crate::conditions::capabilities() & SYS_NICE != 0
}

pub(super) fn advise(file: &std::fs::File, offset: u64, bytes: u64, advice: i32) {
    use std::os::fd::AsRawFd;
    // SAFETY: no pointers are involved. Advice that is not taken only costs time.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), offset as _, bytes as _, advice) };
}

/// Starts the read, and does not wait for it. The kernel cuts a request down to the device's limit,
/// which is seldom below this size.
fn request(file: &std::fs::File, offset: u64, bytes: u64) {
    const PIECE: u64 = 128 << 10;
    for at in (0..bytes).step_by(PIECE as usize) {
        advise(file, offset + at, PIECE.min(bytes - at), libc::POSIX_FADV_WILLNEED);
    }
}
