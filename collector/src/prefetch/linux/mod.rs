//! The prefetcher works through the page cache.

mod bandwidth;
mod prefetcher;
mod program;

pub use bandwidth::{cached_bandwidth, direct_bandwidth, scratch_bandwidth};
pub use memlens_os::cgroup::available_memory;

use super::outcome::{PrefetchError, Traffic};
use memlens_os::process::{CapabilitySet, has_capabilities, shell_status};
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
    is_terminated: impl Fn() -> bool,
) -> Result<(u8, Traffic), PrefetchError> {
    let prefetcher = Prefetcher::start(plan, memory)?;
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |cause| PrefetchError::Run(name.clone(), cause);
    let restore = || {
        memlens_os::inherited::restore();
        Ok(())
    };
    // SAFETY: it is async-signal-safe.
    let mut child = unsafe { command.pre_exec(restore) }.spawn().map_err(failed)?;
    let traffic = prefetcher.follow(child.id(), || {
        if is_terminated() {
            memlens_os::signals::send(child.id(), libc::SIGTERM);
        }
        !matches!(child.try_wait(), Ok(None))
    });
    let status = child.wait().map_err(failed)?;
    Ok((shell_status(status.into_raw()) as u8, traffic))
}

/// Whether this user may take pages out of a program's mapping.
pub fn can_drop_mapped() -> bool {
    has_capabilities(CapabilitySet::SYS_NICE)
}
