//! The completions that wait in an io_uring, as `/proc/PID/fdinfo` shows them since Linux 5.16.

use memlens_os::procfs::Status;

pub struct Completions {
    ready: u32,
    /// One is from a timeout request, which ends any wait.
    has_timeout: bool,
}

impl Completions {
    pub fn parse(info: &Status) -> Option<Self> {
        Some(Self {
            ready: info.number::<u32>("CqTail")?.wrapping_sub(info.number("CqHead")?),
            has_timeout: info.0.contains(&format!("res:-{},", libc::ETIME)),
        })
    }

    pub fn end_wait_for(&self, wanted: u32) -> bool {
        self.ready >= wanted || self.has_timeout
    }
}
