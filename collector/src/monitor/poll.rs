//! Waits for any of several descriptors.

use std::os::fd::RawFd;

pub const FOREVER: i32 = -1;

/// Says which are ready for `events`, or have hung up. None is, if the time ran out.
pub fn wait(descriptors: &[RawFd], events: i16, timeout_ms: i32) -> Vec<bool> {
    let entry = |&fd| libc::pollfd { fd, events, revents: 0 };
    let mut polled: Vec<_> = descriptors.iter().map(entry).collect();
    // SAFETY: the array has as many entries as is said.
    while unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, timeout_ms) } < 0 {
        if std::io::Error::last_os_error().kind() != std::io::ErrorKind::Interrupted {
            // The kernel is short of memory, and asking again at once would spin.
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
    polled.iter().map(|entry| entry.revents != 0).collect()
}
