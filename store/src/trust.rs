//! Refuses a store that someone else could have prepared. Its budget would remove runs, and its
//! links would have other files rewritten.

use crate::{Error, Result, Store};
use memlens_os::git_ls_files;
use memlens_os::ownership::{is_own, is_private};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// What memlens opens at the top of a store. The folder may hold the user's own links besides.
const OPENED: [&str; 8] = [
    "runs",
    "plots",
    "budget",
    "sql-history",
    "catalog.sqlite",
    "catalog.sqlite-wal",
    "catalog.sqlite-shm",
    "catalog.sqlite-journal",
];

impl Store {
    /// The user answers for a store that they named, but not even its links are followed.
    pub fn check_trust(&self) -> Result<()> {
        let path = self.path().to_owned();
        if !self.is_named()
            && let Ok(directory) = path.symlink_metadata()
        {
            if !is_own(&directory) {
                return Err(Error::ForeignStore { path });
            }
            refuse_link(&path)?;
            if directory.is_dir() {
                refuse_tracked(&path)?;
            }
        }
        OPENED.iter().try_for_each(|name| refuse_link(&path.join(name)))?;
        refuse_links_in(&self.runs_directory())
    }
}

fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() { Err(Error::LinkInStore { path: path.into() }) } else { Ok(()) }
}

fn refuse_links_in(directory: &Path) -> Result<()> {
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let link = entries.find(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    link.map_or(Ok(()), |link| Err(Error::LinkInStore { path: link.path() }))
}

fn refuse_tracked(path: &Path) -> Result<()> {
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    let Some(top) = real.ancestors().skip(1).find(|top| top.join(".git").exists()) else {
        return Ok(());
    };
    // Where git cannot be asked, the mode tells: memlens makes a store private, and a checkout does not.
    let may_be_checked_out = || {
        let is_empty = fs::read_dir(&real).is_ok_and(|mut entries| entries.next().is_none());
        !is_empty && !real.metadata().is_ok_and(|directory| is_private(&directory))
    };
    match git_tracks(top, &real) {
        Some(true) => Err(Error::TrackedStore { path: path.into() }),
        None if may_be_checked_out() => Err(Error::PossiblyTrackedStore { path: path.into() }),
        _ => Ok(()),
    }
}

fn git_tracks(top: &Path, path: &Path) -> Option<bool> {
    let mut pattern = OsString::from(":(literal,icase)");
    pattern.push(path.strip_prefix(top).ok()?);
    Some(!git_ls_files(top, &["--".into(), pattern])?.is_empty())
}
