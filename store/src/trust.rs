//! Refuses a store that someone else could have prepared. Its budget would remove runs, and its
//! links would have other files rewritten.

use crate::ownership::{is_own, is_private};
use crate::{Error, Result, Store};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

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
            if directory.is_dir() && is_tracked(self) {
                return Err(Error::TrackedStore { path });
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

fn is_tracked(store: &Store) -> bool {
    let Ok(path) = store.path().canonicalize() else { return false };
    let Some(top) = path.ancestors().skip(1).find(|top| top.join(".git").exists()) else {
        return false;
    };
    // Where git cannot be asked, the mode tells: memlens makes a store private, and a checkout does not.
    git_tracks(top, &path).unwrap_or_else(|| {
        let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
        !is_empty && !path.metadata().is_ok_and(|directory| is_private(&directory))
    })
}

fn git_tracks(top: &Path, path: &Path) -> Option<bool> {
    let mut pattern = OsString::from(":(literal,icase)");
    pattern.push(path.strip_prefix(top).ok()?);
    let mut git = Command::new("git");
    // A hook's variables name another repository, or another index.
    let is_of_git = |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_");
    git.env_clear().envs(std::env::vars_os().filter(|(name, _)| !is_of_git(name)));
    // These two would run programs that the repository's configuration names.
    git.env("GIT_NO_LAZY_FETCH", "1").args(["-c", "core.fsmonitor="]);
    git.arg("-C").arg(top).args(["ls-files", "--"]).arg(pattern).stdin(Stdio::null());
    let listing = git.output().ok().filter(|listing| listing.status.success())?;
    Some(!listing.stdout.is_empty())
}
