//! What the kernel reports. Times are those of [`memlens_os::clock`].

use memlens_rows::FileOffset;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub time: u64,
    pub pid: u32,
    pub thread: u32,
    pub what: What,
}

#[derive(Serialize, Deserialize)]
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
    Wrote(Box<Written>),
    Hit(Box<Hit>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    pub device: u32,
}

impl FileId {
    pub fn new(major: u32, minor: u32, inode: u64) -> Self {
        Self { inode, device: major << 20 | minor }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    pub range: Range<u64>,
    pub offset: u64,
    pub executable: bool,
    /// `None` for anonymous memory.
    pub file: Option<(FileId, Arc<str>)>,
    /// The path no longer names the file.
    pub is_deleted: bool,
    /// Tells apart the files that have had one inode. Zero if unknown.
    pub generation: u32,
    /// For code, the number of the file's contents in [`super::executables::Executables`].
    pub image: Option<u32>,
}

impl Mapping {
    /// `name` is as `/proc/PID/maps` and perf_event give it.
    pub fn new(range: Range<u64>, offset: u64, executable: bool, id: FileId, name: &str) -> Self {
        let path = name.strip_suffix(" (deleted)").unwrap_or(name);
        let is_file = id.inode != 0
            && path.starts_with('/')
            && !["/dev/zero", "/anon_hugepage"].contains(&path)
            && !path.starts_with("/SYSV");
        let (file, is_deleted) = (is_file.then(|| (id, path.into())), path != name);
        Self { range, offset, executable, file, is_deleted, generation: 0, image: None }
    }

    /// The file, and the offset in it that one of its addresses shows.
    pub fn file_at(&self, address: u64) -> Option<(&(FileId, Arc<str>), FileOffset)> {
        Some((self.file.as_ref()?, FileOffset(self.offset + (address - self.range.start))))
    }
}

/// Those that a running process has.
pub fn mappings(pid: u32) -> impl Iterator<Item = Mapping> {
    memlens_os::procfs::mappings(pid).into_iter().filter_map(|it| {
        let (major, minor) = it.device_numbers()?;
        let id = FileId::new(major, minor, it.inode);
        Some(Mapping::new(it.range, it.offset, it.executable, id, &it.path))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransferKind {
    Read,
    Write,
    Readahead,
    Block { is_write: bool },
}

#[derive(Serialize, Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    pub file: Option<FileId>,
    pub offset: Option<FileOffset>,
    pub bytes: u64,
    pub duration: Option<u64>,
}

/// A probe has fired.
#[derive(Serialize, Deserialize)]
pub struct Hit {
    pub probe: u32,
    pub arguments: [u64; 3],
    /// The string that one of the arguments points to, if it could be read.
    pub text: Option<String>,
}

/// A write to descriptor 1 or 2.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub descriptor: u8,
    pub inode: u64,
    pub text: Box<[u8]>,
    /// The text is only its start.
    pub is_cut: bool,
}
