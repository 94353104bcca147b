//! A private copy of an ELF file's tables, as they were at one moment.
//!
//! A mapping of the file itself would follow `strip` or `cp`, which write in place: it would show
//! another program's lines, or raise SIGBUS. The copy keeps every offset, so any parser can read
//! it. Large sections of code and data are not copied: they read as zeros, and take no memory.

use super::file_stamp::FileStamp;
use super::section_table::{SectionTable, part};
use memlens_os::lock;
use memmap2::{Mmap, MmapOptions};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

/// A section of this size is copied whatever it holds.
const SMALL_SECTION_BYTES: u64 = 64 << 10;
/// A larger copy goes to a temporary file, since look-ups touch little of so much debug info.
const MAX_MEMORY_BYTES: u64 = 64 << 20;
/// For a file that is written to while it is read.
const ATTEMPTS: usize = 3;

/// How the names start of the sections that are read, apart from DWARF's.
#[rustfmt::skip]
const READ_SECTIONS: [&str; 13] = [
    ".symtab", ".strtab", ".shstrtab", ".dyn", ".gnu.version", ".gnu_debugdata", ".note",
    ".eh_frame", ".plt", ".iplt", ".rela.dyn", ".rela.plt", ".rela.iplt",
];
/// The DWARF sections that nothing reads.
#[rustfmt::skip]
const UNREAD_DWARF: [&str; 10] = [
    "loc", "loclists", "macinfo", "macro", "names", "types",
    "pubnames", "pubtypes", "gnu_pubnames", "gnu_pubtypes",
];

/// The snapshots in use, by inode, so that the readers of one file share one.
static IN_USE: Mutex<BTreeMap<(u64, u64), Vec<SharedSnapshot>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

struct SharedSnapshot {
    /// `None` if the file had been written too recently for its stamp to vouch for it.
    stamp: Option<FileStamp>,
    snapshot: Weak<Snapshot>,
}

#[derive(Debug)]
pub struct Snapshot {
    id: u64,
    bytes: Mmap,
    copied: Vec<Range<u64>>,
    pub(super) modified: SystemTime,
}

impl Deref for Snapshot {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Snapshot {
    /// The file as it is now. While its contents stay the same, so does the snapshot.
    pub fn of(file: &File) -> io::Result<Arc<Self>> {
        for _ in 0..ATTEMPTS {
            let stamp = FileStamp::of(file)?;
            let trusted_stamp = (stamp.is_settled() && cfg!(unix)).then_some(stamp);
            let is_current = |each: &&SharedSnapshot| each.stamp == Some(stamp);
            let known = (lock(&IN_USE).get(&stamp.inode))
                .and_then(|all| all.iter().filter(is_current).find_map(|it| it.snapshot.upgrade()));
            if let Some(known) = known {
                return Ok(known);
            }
            let copy = Self::copy(file, &stamp);
            if FileStamp::of(file)? != stamp {
                continue;
            }
            let (copy, mut taken) = (copy?, lock(&IN_USE));
            let versions = taken.entry(stamp.inode).or_default();
            let mut living = versions.iter().filter_map(|each| each.snapshot.upgrade());
            let snapshot = living.find(|old| old.equals(&copy)).unwrap_or_else(|| copy.into());
            let weak = Arc::downgrade(&snapshot);
            versions.retain(|old| old.snapshot.strong_count() > 0 && !old.snapshot.ptr_eq(&weak));
            versions.push(SharedSnapshot { stamp: trusted_stamp, snapshot: weak });
            return Ok(snapshot);
        }
        Err(io::Error::other("it is being written to"))
    }

    /// No other snapshot has it, and it is not zero.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The copied bytes from `offset` on, if that was copied.
    pub fn copied_from(&self, offset: u64) -> Option<&[u8]> {
        let range = self.copied.iter().find(|range| range.contains(&offset))?;
        Some(self.slice(&(offset..range.end)))
    }

    fn slice(&self, offsets: &Range<u64>) -> &[u8] {
        &self.bytes[offsets.start as usize..offsets.end as usize]
    }

    fn equals(&self, other: &Self) -> bool {
        (self.len(), &self.copied) == (other.len(), &other.copied)
            && self.copied.iter().all(|range| self.slice(range) == other.slice(range))
    }

    fn copy(file: &File, stamp: &FileStamp) -> io::Result<Self> {
        let mut copied = wanted_ranges(SectionTable::read(file)?);
        // The file may have grown since its stamp was taken.
        copied.retain(|range| range.end <= stamp.length);
        let size: u64 = copied.iter().map(|range| range.end - range.start).sum();
        let on_disk = (size > MAX_MEMORY_BYTES).then(|| copy_to_disk(file, stamp.length, &copied));
        let in_memory = || copy_to_memory(file, stamp.length, &copied);
        let bytes = on_disk.and_then(Result::ok).map_or_else(in_memory, Ok)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { id, bytes, copied, modified: stamp.modified })
    }
}

fn wanted_ranges(table: SectionTable<'_>) -> Vec<Range<u64>> {
    // Go's table of lines points into the program's data.
    let is_go = table.sections.iter().any(|(name, _)| name.ends_with(".gopclntab"));
    let is_read = |name: &str| match name.strip_prefix(".debug_").or(name.strip_prefix(".zdebug_"))
    {
        Some(dwarf) => !UNREAD_DWARF.contains(&dwarf),
        None if is_go => name != ".text",
        None => READ_SECTIONS.iter().any(|start| name.starts_with(start)),
    };
    let sections = (table.sections.into_iter())
        .filter(|(name, range)| range.end - range.start <= SMALL_SECTION_BYTES || is_read(name));
    memlens_rows::union(sections.map(|(_, range)| range).chain(table.headers).collect())
}

fn copy_to_memory(file: &File, length: u64, ranges: &[Range<u64>]) -> io::Result<Mmap> {
    let mut copy = MmapOptions::new().len(length as usize).no_reserve_swap().map_anon()?;
    for range in ranges {
        part(file, range)?.read_exact(&mut copy[range.start as usize..range.end as usize])?;
    }
    copy.make_read_only()
}

fn copy_to_disk(file: &File, length: u64, ranges: &[Range<u64>]) -> io::Result<Mmap> {
    if length > file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut copy = tempfile::tempfile()?;
    copy.set_len(length)?;
    for range in ranges {
        copy.seek(SeekFrom::Start(range.start))?;
        io::copy(&mut part(file, range)?, &mut copy)?;
    }
    // SAFETY: the file has no name, and its only descriptor is closed here.
    unsafe { Mmap::map(&copy) }
}

/// That of `ulimit -f`. Going beyond it raises a fatal signal.
fn file_size_limit() -> u64 {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes only to `limit`.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur
    }
    #[cfg(not(unix))]
    u64::MAX
}
