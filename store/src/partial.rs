//! The directory in which a run is written before it gets its final name.
//!
//! Its writer holds a lock on a file inside. The kernel drops the lock when the writer dies, in
//! whatever way, so an unlocked directory is safe to remove.

use crate::{Error, Result, Store};
use memlens_os::ownership::{inherit_owner, open_private};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const PREFIX: &str = ".partial-";
const LOCK: &str = "lock";

/// Removes its directory when dropped.
pub(crate) struct Partial {
    directory: TempDir,
    _lock: File,
}

impl Partial {
    pub fn create(store: &Store) -> Result<Self> {
        // The store's lock keeps a sweep from seeing the directory before it is locked.
        let _housekeeping = store.lock()?;
        let runs = store.runs_directory();
        remove_abandoned(&runs);
        let failed = Error::io("write to", &runs);
        let directory =
            tempfile::Builder::new().prefix(PREFIX).tempdir_in(&runs).map_err(&failed)?;
        inherit_owner(directory.path());
        let lock = open_private(&directory.path().join(LOCK)).map_err(&failed)?;
        lock.lock().map_err(&failed)?;
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn run_path(&self) -> PathBuf {
        self.directory.path().join("run.duckdb")
    }
}

/// Removes what killed writers left behind. A failure only leaves it for the next sweep.
pub(crate) fn sweep(store: &Store) {
    if let Ok(_housekeeping) = store.lock() {
        remove_abandoned(&store.runs_directory());
    }
}

fn remove_abandoned(runs: &Path) {
    for entry in fs::read_dir(runs).into_iter().flatten().flatten() {
        if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
            continue;
        }
        let abandoned = match File::options().write(true).open(entry.path().join(LOCK)) {
            Ok(lock) => lock.try_lock().is_ok(),
            Err(cause) => cause.kind() == std::io::ErrorKind::NotFound,
        };
        if abandoned {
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
        let live = Partial::create(&store).unwrap();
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
