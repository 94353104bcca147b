//! Drops files from the page cache, and sees how much of them is in it.

use super::ConditionError;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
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

pub fn page_size() -> u64 {
    // SAFETY: no pointers are involved.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The bytes of `file` that are in the page cache, or `None` if the kernel will not say.
pub fn resident_bytes(file: &File) -> io::Result<Option<u64>> {
    let (length, page) = (file.metadata()?.len(), page_size());
    let count = |offset: u64, bytes: u64| {
        let mut options = memmap2::MmapOptions::new();
        let map = options.offset(offset).len(bytes as usize).map_raw_read_only(file)?;
        let mut pages = vec![0u8; bytes.div_ceil(page) as usize];
        // SAFETY: the range is mapped, and the vector has a byte for each of its pages.
        match unsafe { libc::mincore(map.as_mut_ptr().cast(), map.len(), pages.as_mut_ptr()) } {
            0 => Ok(pages.iter().filter(|&&state| state & 1 != 0).count() as u64),
            _ => Err(io::Error::last_os_error()),
        }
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
    let failed = |cause: &dyn std::fmt::Display| {
        ConditionError(format!("cannot evict {}: {cause}", path.display()))
    };
    // Opening a FIFO would wait for a writer.
    let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let file = opened.map_err(|cause| failed(&cause))?;
    let metadata = file.metadata().map_err(|cause| failed(&cause))?;
    if !metadata.is_file() {
        return Err(failed(&"it is not a regular file. Name the files themselves."));
    }
    let resident = || resident_bytes(&file).map_err(|cause| failed(&cause));
    let (file_bytes, dropped_bytes) = (metadata.len(), resident()?);
    let mut left = 0;
    for attempt in 0..TRIES {
        // Dirty pages cannot be dropped. Some read-only file systems refuse the call.
        let _ = file.sync_data();
        advise(&file, libc::POSIX_FADV_DONTNEED);
        left = resident()?.unwrap_or_else(|| spot_check(&file, file_bytes));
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
    Err(failed(&format!("{left} of its {file_bytes} bytes stay cached, because {reason}")))
}

fn advise(file: &File, advice: i32) {
    // SAFETY: no pointers are involved. Whether it worked is checked afterwards.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, advice) };
}

/// Estimates the cached bytes from how many of some small reads reach no disk.
fn spot_check(file: &File, length: u64) -> u64 {
    let from_disk = || {
        let text = fs::read_to_string("/proc/thread-self/io").ok()?;
        text.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse::<u64>().ok())
    };
    advise(file, libc::POSIX_FADV_RANDOM);
    let step = length.div_ceil(SPOT_CHECKS).next_multiple_of(2 << 20).max(1);
    let is_cached = |&offset: &u64| {
        // SAFETY: no pointers are involved.
        let is_hole = unsafe { libc::lseek(file.as_raw_fd(), offset as _, libc::SEEK_DATA) }
            != offset as libc::off_t;
        let before = from_disk();
        !is_hole
            && file.read_at(&mut [0], offset).is_ok()
            && before.is_some()
            && from_disk() == before
    };
    let cached = (0..length).step_by(step as usize).filter(is_cached).count() as u64;
    advise(file, libc::POSIX_FADV_DONTNEED);
    (cached * step).min(length)
}

fn is_in_memory(file: &File) -> bool {
    const TMPFS_RAMFS_HUGETLBFS: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x9584_58f6];
    // SAFETY: the structure is plain data, and the call writes only to it.
    unsafe {
        let mut status: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut status) == 0
            && TMPFS_RAMFS_HUGETLBFS.contains(&(status.f_type as u32))
    }
}

/// Describes a process that has the file mapped.
fn mapper(inode: u64, path: &Path) -> Option<String> {
    let (inode, path) = (format!(" {inode} "), path.canonicalize().ok()?);
    fs::read_dir("/proc").ok()?.flatten().find_map(|entry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let maps = fs::read_to_string(entry.path().join("maps")).ok()?;
        maps.lines()
            .find(|line| line.contains(&inode) && line.ends_with(&*path.to_string_lossy()))?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        Some(format!("process {pid} ({})", name.trim_end()))
    })
}

/// Drops the whole page cache, which takes root. `root` is where `/proc` is found.
pub fn drop_all(root: &Path) -> Result<(), ConditionError> {
    let control: PathBuf = root.join("proc/sys/vm/drop_caches");
    let failed = |cause: io::Error| {
        ConditionError(format!(
            "cannot write {}: {cause}. Run it as root and outside a container, or name the files to evict.",
            control.display()
        ))
    };
    let file = File::options().write(true).open(&control).map_err(failed)?;
    if root == Path::new("/") {
        // SAFETY: no pointers are involved.
        unsafe { libc::sync() };
    }
    file.write_all_at(b"3\n", 0).map_err(failed)
}
