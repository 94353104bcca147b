//! Page faults and transfers.

use super::{FileOffset, LocationId, RuntimeAddress, Text};
use crate::row;

row! {
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Fault in "faults" {
        pub time_ns: Option<i64>,
        pub pid: Option<u32>,
        pub thread: Option<u32>,
        pub addr: Option<RuntimeAddress>,
        /// Whether it had to wait for a read.
        pub major: Option<bool>,
        /// The file that is mapped at the address.
        pub path: Option<Text>,
        pub file_offset: Option<FileOffset>,
        /// The code that faulted.
        pub location: Option<LocationId>,
        pub duration_ns: Option<u64>,
    }
}

/// The faults of a line or a function.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct FaultTotals {
    pub minor: u64,
    pub major: u64,
    pub minor_ns: u64,
    pub major_ns: u64,
    /// The file that most of the major faults read, or else most of the minor ones map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl FaultTotals {
    pub fn time_ns(&self) -> u64 {
        self.minor_ns.saturating_add(self.major_ns)
    }

    pub fn add(&mut self, other: &Self) {
        self.minor = self.minor.saturating_add(other.minor);
        self.major = self.major.saturating_add(other.major);
        self.minor_ns = self.minor_ns.saturating_add(other.minor_ns);
        self.major_ns = self.major_ns.saturating_add(other.major_ns);
    }
}

row! {
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Io in "io" {
        /// `read`, `write`, `readahead` or `block`.
        pub kind: Text,
        pub time_ns: Option<i64>,
        pub thread: Option<u32>,
        pub path: Option<Text>,
        pub file_offset: Option<FileOffset>,
        pub bytes: Option<u64>,
        /// Tells a block request's direction.
        pub is_write: Option<bool>,
        pub duration_ns: Option<u64>,
    }

    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Syscall in "syscalls" {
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
    pub struct Wait in "waits" {
        pub time_ns: i64,
        pub thread: u32,
        /// `io`, `sleep` or `preempted`.
        pub reason: Text,
        pub duration_ns: u64,
    }

    /// Faults that differ only in time and address.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct FaultGroup {
        pub location: Option<LocationId>,
        pub path: Option<Text>,
        pub major: bool,
        pub count: u64,
        pub duration_ns: Option<u64>,
    }
}
