//! The completions that wait in an io_uring, as `/proc/PID/fdinfo` shows them since Linux 5.16.

pub struct Completions {
    ready: u32,
    /// One is from a timeout request, which ends any wait.
    has_timeout: bool,
}

impl Completions {
    pub fn parse(info: &str) -> Option<Self> {
        let field = |name: &str| -> Option<u32> {
            info.lines().find_map(|line| line.strip_prefix(name))?.trim().parse().ok()
        };
        Some(Self {
            ready: field("CqTail:")?.wrapping_sub(field("CqHead:")?),
            has_timeout: info.contains(&format!("res:-{},", libc::ETIME)),
        })
    }

    pub fn end_wait_for(&self, wanted: u32) -> bool {
        self.ready >= wanted || self.has_timeout
    }
}
