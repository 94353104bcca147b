//! Drops files from the page cache, and sees how much of them is in it.

use super::error::{ConditionError, EvictionError};
use memlens_os::process::{checked, page_bytes};
use memlens_os::procfs::{self, Status};
use rustix::fs::{Advice, SeekFrom};
use std::fs::File;
use std::io;
use std::num::NonZero;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// `mincore` takes a byte for each page, so a file is looked at in pieces.
const PIECE_BYTES: u64 = 1 << 30;
/// Pages that are being read or written stay, so a second try may drop more.
const TRIES: u32 = 6;
/// How many places are read when the kernel hides which pages it holds.
const SPOT_CHECKS: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Eviction {
    pub file_bytes: u64,
    /// What was cached before. The kernel tells only a file's owner and those who may write it.
    pub dropped_bytes: Option<u64>,
}

/// The bytes of `file` that are in the page cache, or `None` if the kernel will not say.
pub fn resident_bytes(file: &File) -> io::Result<Option<u64>> {
    let (length, page) = (file.metadata()?.len(), page_bytes());
    let count = |offset: u64, bytes: u64| {
        let mut options = memmap2::MmapOptions::new();
        let map = options.offset(offset).len(bytes as usize).map_raw_read_only(file)?;
        let mut pages = vec![0u8; bytes.div_ceil(page) as usize];
        // SAFETY: the range is mapped, and the vector has a byte for each of its pages.
        checked(unsafe { libc::mincore(map.as_mut_ptr().cast(), map.len(), pages.as_mut_ptr()) })?;
        io::Result::Ok(pages.iter().filter(|&&state| state & 1 != 0).count() as u64)
    };
    // A kernel that will not say calls every page resident, even one far beyond the end.
    if count((length + PIECE_BYTES).next_multiple_of(PIECE_BYTES), page)? > 0 {
        return Ok(None);
    }
    let pieces = (0..length).step_by(PIECE_BYTES as usize);
    let pages: io::Result<u64> = pieces.map(|at| count(at, PIECE_BYTES.min(length - at))).sum();
    Ok(Some((pages? * page).min(length)))
}

/// Drops a file from the page cache, and fails unless it is gone. It needs only the right to read.
pub fn evict(path: &Path) -> Result<Eviction, ConditionError> {
    try_evict(path).map_err(|cause| ConditionError::Evict(path.into(), cause))
}

fn try_evict(path: &Path) -> Result<Eviction, EvictionError> {
    // Opening a FIFO would wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata =
        Some(file.metadata()?).filter(|it| it.is_file()).ok_or(EvictionError::NotRegular)?;
    let (file_bytes, dropped_bytes) = (metadata.len(), resident_bytes(&file)?);
    let mut left = 0;
    for attempt in 0..TRIES {
        // Dirty pages cannot be dropped. Some read-only file systems refuse the call.
        let _ = file.sync_data();
        advise(&file, 0, 0, Advice::DontNeed);
        left = resident_bytes(&file)?.unwrap_or_else(|| spot_check(&file, file_bytes));
        if left == 0 {
            return Ok(Eviction { file_bytes, dropped_bytes });
        }
        std::thread::sleep(Duration::from_millis(5 << attempt));
    }
    let reason = match (is_in_memory(&file), mapper(metadata.ino(), path)) {
        (true, _) => "it lies on a file system in memory, such as tmpfs. Move it to a disk.".into(),
        (_, Some(process)) => format!("{process} has it mapped. End that first."),
        _ => "another process has it mapped, or is reading it. End that first.".into(),
    };
    Err(EvictionError::Stays { left, bytes: file_bytes, reason })
}

/// A length of zero reaches to the end. Advice that is not taken only costs time.
pub(crate) fn advise(file: &File, offset: u64, bytes: u64, advice: Advice) {
    let _ = rustix::fs::fadvise(file, offset, NonZero::new(bytes), advice);
}

/// Estimates the cached bytes from how many of some small reads reach no disk.
fn spot_check(file: &File, length: u64) -> u64 {
    let from_disk = || Status::io_of_this_thread().number::<u64>("read_bytes");
    advise(file, 0, 0, Advice::Random);
    let step = length.div_ceil(SPOT_CHECKS).next_multiple_of(2 << 20).max(1);
    let is_cached = |&offset: &u64| {
        let is_hole = rustix::fs::seek(file, SeekFrom::Data(offset)) != Ok(offset);
        let before = from_disk();
        !is_hole
            && file.read_at(&mut [0], offset).is_ok()
            && before.is_some()
            && from_disk() == before
    };
    let cached = (0..length).step_by(step as usize).filter(is_cached).count() as u64;
    advise(file, 0, 0, Advice::DontNeed);
    (cached * step).min(length)
}

fn is_in_memory(file: &File) -> bool {
    const TMPFS_RAMFS_HUGETLBFS: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x9584_58f6];
    rustix::fs::fstatfs(file).is_ok_and(|it| TMPFS_RAMFS_HUGETLBFS.contains(&(it.f_type as u32)))
}

/// Describes a process that has the file mapped.
fn mapper(inode: u64, path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let is_it = |mapping: &procfs::Mapping| {
        mapping.inode == inode && mapping.path.ends_with(&*path.to_string_lossy())
    };
    let pid =
        procfs::processes().into_iter().find(|&pid| procfs::mappings(pid).iter().any(is_it))?;
    Some(format!("process {pid} ({})", procfs::thread_name(pid)?))
}

/// Drops the whole page cache, which takes root. `root` is where `/proc` is found.
pub fn drop_all(root: &Path) -> Result<(), ConditionError> {
    let control: PathBuf = root.join("proc/sys/vm/drop_caches");
    let failed = |cause| ConditionError::DropCaches(control.clone(), cause);
    let file = File::options().write(true).open(&control).map_err(failed)?;
    if root == Path::new("/") {
        rustix::fs::sync();
    }
    file.write_all_at(b"3\n", 0).map_err(failed)
}
