//! What the kernel reports, kept as it comes and put in order when the run is over.

use std::ops::Range;
use std::sync::Arc;

/// At 40 bytes each, these take 1.6 GB.
const MAX_EVENTS: usize = 40_000_000;

/// The clock of all events.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub struct Event {
    pub time: u64,
    pub pid: u32,
    pub thread: u32,
    pub what: What,
}

pub enum What {
    /// A fault whose end is a later event, because the thread slept or the buffer was drained.
    FaultBegan,
    /// With a duration, the event's time is the fault's start; without, its end.
    Fault {
        major: bool,
        duration: Option<std::num::NonZeroU32>,
        addr: u64,
        ip: u64,
    },
    Runs,
    Stops {
        preempted: bool,
    },
    /// The thread is about to sleep until a device has answered.
    WaitsForIo,
    Mapped(Box<Mapping>),
    /// A new thread, or a new process if `parent` is not the event's `pid`.
    Born {
        parent: u32,
        parent_thread: u32,
    },
    Renamed {
        by_exec: bool,
        name: Box<str>,
    },
    Ended,
    Call {
        number: u16,
        error: u16,
        duration: u64,
        first: u64,
    },
    Transfer(Box<Transfer>),
    /// One name of a file's path. They come from the last to the first.
    Named {
        is_first: bool,
        name: Box<(FileId, String)>,
    },
    Wrote {
        descriptor: u8,
        text: Box<[u8]>,
    },
    Hit(Box<Hit>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    pub inode: u64,
    pub device: u32,
}

impl FileId {
    pub fn new(major: u32, minor: u32, inode: u64) -> Self {
        Self { inode, device: major << 20 | minor }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub offset: u64,
    pub executable: bool,
    /// `None` for anonymous memory.
    pub file: Option<(FileId, Arc<str>)>,
}

impl Mapping {
    /// `name` is as `/proc/PID/maps` and perf_event give it.
    pub fn new(range: Range<u64>, offset: u64, executable: bool, id: FileId, name: &str) -> Self {
        let path = name.strip_suffix(" (deleted)").unwrap_or(name);
        let is_file = id.inode != 0
            && path.starts_with('/')
            && !["/dev/zero", "/anon_hugepage"].contains(&path)
            && !path.starts_with("/SYSV");
        Self { range, offset, executable, file: is_file.then(|| (id, path.into())) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransferKind {
    Read,
    Write,
    Readahead,
    Block { is_write: bool },
}

pub struct Transfer {
    pub kind: TransferKind,
    pub file: Option<FileId>,
    pub offset: Option<u64>,
    pub bytes: u64,
    pub duration: Option<u64>,
}

/// A probe has fired.
pub struct Hit {
    pub probe: u32,
    pub arguments: [u64; 3],
    /// The string that one of the arguments points to, if it could be read.
    pub text: Option<String>,
}

#[derive(Default)]
pub struct Log {
    pub events: Vec<Event>,
    /// `--delay` and `--duration`. Outside them, only what names things is kept.
    pub window: Range<u64>,
    pub dropped: u64,
}

impl Log {
    pub fn push(&mut self, event: Event) {
        if event.time < self.window.end && self.events.len() >= MAX_EVENTS {
            self.dropped += 1;
        } else if self.window.contains(&event.time) {
            self.events.push(event);
        }
    }

    pub fn push_always(&mut self, event: Event) {
        if event.time < self.window.end {
            self.events.push(event);
        }
    }
}
