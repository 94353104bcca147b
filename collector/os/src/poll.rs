//! Waits for descriptors.

use rustix::event::{PollFd, poll};
use rustix::io::Errno;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

pub use rustix::event::PollFlags;

/// When the kernel is short of memory, asking again at once would spin.
const RETRY_AFTER: Duration = Duration::from_millis(10);

/// What the descriptor is ready for. Nothing, if the time ran out or a signal came first.
pub fn once(descriptor: impl AsFd, events: PollFlags, timeout: Duration) -> PollFlags {
    let mut polled = [PollFd::new(&descriptor, events)];
    let _ = poll(&mut polled, timeout.try_into().ok().as_ref());
    polled[0].revents()
}

/// Says which are ready for `events`, or have hung up. None is, if the time ran out.
pub fn any(descriptors: &[BorrowedFd<'_>], events: PollFlags, timeout: Duration) -> Vec<bool> {
    let mut polled: Vec<_> = descriptors.iter().map(|each| PollFd::new(each, events)).collect();
    while let Err(cause) = poll(&mut polled, timeout.try_into().ok().as_ref()) {
        if cause != Errno::INTR {
            std::thread::sleep(RETRY_AFTER);
        }
    }
    polled.iter().map(|entry| !entry.revents().is_empty()).collect()
}
