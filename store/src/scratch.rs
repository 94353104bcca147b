//! A hidden working directory outside a store, in a place that other users and machines may share.
//!
//! As with a store's partial directories, its owner holds a lock on a file inside. That file gets
//! its name only once it is locked, so sweeping needs no lock on the parent.

use memlens_os::ownership::{make_private, open_private};
use std::fs::{self, File};
use std::io;
use std::path::Path;
use tempfile::TempDir;

const PREFIX: &str = ".memlens-scratch-";
const LOCK: &str = "lock";

/// Removes its directory when dropped.
pub(crate) struct Scratch {
    // Closed first, since NFS cannot remove a directory with an open file.
    _lock: File,
    directory: TempDir,
}

impl Scratch {
    /// Also removes what killed processes left in `parent`.
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        for entry in fs::read_dir(parent)?.flatten() {
            let is_abandoned = || {
                let lock = File::options().read(true).write(true).open(entry.path().join(LOCK));
                lock.is_ok_and(|lock| lock.try_lock().is_ok())
            };
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_abandoned() {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let directory = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // Some mounted file systems have neither modes nor locks. Nothing is swept there.
        let _ = make_private(directory.path());
        let unnamed = directory.path().join("unlocked");
        let lock = open_private(&unnamed)?;
        if lock.try_lock().is_ok() {
            fs::rename(unnamed, directory.path().join(LOCK))?;
        }
        Ok(Self { directory, _lock: lock })
    }

    /// For what a query cannot keep in memory. `/tmp` comes last, since it often is memory.
    pub fn for_spilling() -> Option<Self> {
        let chosen = std::env::var_os("TMPDIR").filter(|path| !path.is_empty()).map(Into::into);
        let places = [chosen, Some("/var/tmp".into()), Some(std::env::temp_dir())];
        places.into_iter().flatten().find_map(|place| Self::create(&place).ok())
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}
