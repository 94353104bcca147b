//! Tells, without reading a file, whether its contents may have changed.

use std::fs::{File, Metadata};
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The kernel dates a change by its last tick, of which there are at least 100 a second.
const TICK: Duration = Duration::from_millis(20);
/// Of file systems that keep no fractions. FAT counts in twos.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileStamp {
    /// Device and inode, which a later file may get again.
    pub inode: (u64, u64),
    pub length: u64,
    /// A program can set this to anything, as `cp -p` does.
    pub modified: SystemTime,
    /// The last write, or change of name, links or mode.
    pub changed: SystemTime,
}

impl FileStamp {
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let modified = metadata.modified()?;
        let (inode, changed) = inode_and_change(&metadata).unwrap_or(((0, 0), modified));
        Ok(Self { inode, length: metadata.len(), modified, changed })
    }

    /// Whether any change from now on gives another stamp. One in the same tick would not.
    pub fn is_settled(&self) -> bool {
        let since_epoch = self.changed.duration_since(UNIX_EPOCH).unwrap_or_default();
        let tick = if since_epoch.subsec_nanos() == 0 { COARSE_TICK } else { TICK };
        // A file server's clock may be ahead of ours.
        self.changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > tick
    }
}

#[cfg(unix)]
fn inode_and_change(metadata: &Metadata) -> Option<((u64, u64), SystemTime)> {
    use std::os::unix::fs::MetadataExt;
    let time = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    Some(((metadata.dev(), metadata.ino()), UNIX_EPOCH.checked_add(time)?))
}

#[cfg(not(unix))]
fn inode_and_change(_: &Metadata) -> Option<((u64, u64), SystemTime)> {
    None
}
