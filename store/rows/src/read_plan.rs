//! How a program used its files, and the plan that is made from that.

use crate::row;
use crate::table::{named_enum, stored_by_name};
use serde::{Deserialize, Serialize};

named_enum! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum UseKind {
        Fault = "fault",
        Read = "read",
        Readahead = "readahead",
        /// A sampled access to a mapping.
        Access = "access",
    }
}

stored_by_name!(UseKind, None);

row! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct FileUse {
        pub kind: UseKind,
        pub time_ns: i64,
        pub offset: u64 as ["file_offset"],
        pub bytes: u64,
        /// How long a major fault or a read took.
        pub wait_ns: u64,
    }
}

/// What to read ahead of an unmodified program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadPlan {
    /// [`Self::VERSION`]
    pub memlens_read_plan: u32,
    pub files: Vec<PlannedFile>,
    /// For the program's own memory and these files' pages together.
    pub memory_bytes: Option<u64>,
    /// The room that is left for the steps that do not stay.
    pub window_bytes: u64,
    /// The program's memory outside the files, in the recorded run.
    pub program_bytes: u64,
    /// The time of the first pass and of each later one, without waits for storage.
    pub first_ms: f64,
    pub token_ms: Option<f64>,
    /// How long the recorded run waited for each byte from storage, or 0 if it read too few.
    pub wait_ms_per_byte: f64,
    /// What the predictions took storage to deliver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth_bytes_per_s: Option<u64>,
    /// After the last step comes this one again.
    pub repeats_from: usize,
    pub steps: Vec<ReadStep>,
}

impl ReadPlan {
    pub const VERSION: u32 = 1;

    /// What is left of a budget for the files' pages, beside the program's own memory, the
    /// prefetcher's, and the kernel's tables for them all.
    pub fn room(memory_bytes: u64, program_bytes: u64) -> u64 {
        memory_bytes.saturating_sub(program_bytes.saturating_add((12 << 20) + memory_bytes / 32))
    }
}

/// With enough to tell that it has changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedFile {
    pub path: String,
    pub bytes: u64,
    pub modified_unix_ns: i64,
    /// Of some blocks that are spread over the file.
    pub sample_crc32: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadStep {
    pub file: usize,
    pub offset: u64,
    pub bytes: u64,
    /// When the program would first use it, if it never waited.
    pub due_ms: f64,
    /// It stays in memory after its first use.
    pub resident: bool,
    /// The program uses it through a mapping, and not with `read`.
    pub mapped: bool,
}
