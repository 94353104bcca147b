//! A hidden working directory: in a store, where a run is written before it gets its final name, or
//! in a place that other users and machines may share.
//!
//! Its owner holds a lock on a file inside. The kernel drops the lock when the owner dies, in
//! whatever way, so an unlocked directory is safe to remove.

use crate::{Error, Result, Store};
use memlens_os::ownership::{inherit_owner, make_private, open_private};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const PREFIX_IN_STORE: &str = ".partial-";
const PREFIX_OUTSIDE: &str = ".memlens-scratch-";
const LOCK: &str = "lock";

/// Removes its directory when dropped.
pub(crate) struct Scratch {
    // Closed first, since NFS cannot remove a directory with an open file.
    _lock: File,
    directory: TempDir,
}

impl Scratch {
    /// Also removes what killed processes left there.
    pub fn in_store(store: &Store) -> Result<Self> {
        // The store's lock keeps a sweep from seeing the directory before it is locked.
        let _housekeeping = store.lock()?;
        let runs = store.runs_directory();
        remove_abandoned(&runs, PREFIX_IN_STORE);
        let create = || {
            let directory = tempfile::Builder::new().prefix(PREFIX_IN_STORE).tempdir_in(&runs)?;
            inherit_owner(directory.path());
            let lock = open_private(&directory.path().join(LOCK))?;
            lock.lock().map(|()| Self { directory, _lock: lock })
        };
        create().map_err(Error::io("write to", &runs))
    }

    /// Like [`Scratch::in_store`]. The lock gets its name only once it is held, so sweeping needs no
    /// lock on `parent`.
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        remove_abandoned(parent, PREFIX_OUTSIDE);
        let directory = tempfile::Builder::new().prefix(PREFIX_OUTSIDE).tempdir_in(parent)?;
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

    pub fn run_path(&self) -> PathBuf {
        self.path().join("run.duckdb")
    }
}

/// Removes what killed writers left behind. A failure only leaves it for the next sweep.
pub(crate) fn sweep(store: &Store) {
    if let Ok(_housekeeping) = store.lock() {
        remove_abandoned(&store.runs_directory(), PREFIX_IN_STORE);
    }
}

fn remove_abandoned(parent: &Path, prefix: &str) {
    let is_abandoned =
        |path: &Path| match File::options().read(true).write(true).open(path.join(LOCK)) {
            Ok(lock) => lock.try_lock().is_ok(),
            // Outside a store, its owner may be about to name the lock.
            Err(cause) => cause.kind() == io::ErrorKind::NotFound && prefix == PREFIX_IN_STORE,
        };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix) && is_abandoned(&entry.path()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_removes_abandoned_directories_and_keeps_live_ones() {
        let top = tempfile::tempdir().unwrap();
        let store = Store::at(top.path());
        store.create().unwrap();
        let live = Scratch::in_store(&store).unwrap();
        let killed = store.runs_directory().join(".partial-killed");
        let killed_early = store.runs_directory().join(".partial-early");
        fs::create_dir(&killed).unwrap();
        fs::create_dir(&killed_early).unwrap();
        fs::write(killed.join(LOCK), "").unwrap();

        sweep(&store);
        assert!(live.directory.path().exists());
        assert!(!killed.exists() && !killed_early.exists());
    }
}
