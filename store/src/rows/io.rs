//! Page faults and transfers.

use super::{LocationId, Text};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fault {
    pub time_ns: Option<i64>,
    pub pid: Option<u32>,
    pub thread: Option<u32>,
    pub addr: Option<u64>,
    /// Whether it had to wait for a read.
    pub major: Option<bool>,
    /// The file that is mapped at the address.
    pub path: Option<Text>,
    pub file_offset: Option<u64>,
    /// The code that faulted.
    pub location: Option<LocationId>,
    pub duration_ns: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Io {
    /// `read`, `write`, `readahead` or `block`.
    pub kind: Text,
    pub time_ns: Option<i64>,
    pub thread: Option<u32>,
    pub path: Option<Text>,
    pub file_offset: Option<u64>,
    pub bytes: Option<u64>,
    pub duration_ns: Option<u64>,
    /// Tells a block request's direction.
    pub is_write: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Syscall {
    pub time_ns: i64,
    pub thread: u32,
    pub name: Text,
    /// `None` if it did not return.
    pub duration_ns: Option<u64>,
    /// `None` if it succeeded.
    pub errno: Option<u16>,
}

/// A time that a thread was off the processor.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wait {
    pub time_ns: i64,
    pub thread: u32,
    /// `io`, `sleep` or `preempted`.
    pub reason: Text,
    pub duration_ns: u64,
}
