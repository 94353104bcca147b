//! Asks git about a repository that someone else may have prepared.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};

/// What `git ls-files -z` prints in the repository at `top`. `None` if git is missing or fails.
pub fn git_ls_files(top: &Path, arguments: &[impl AsRef<OsStr>]) -> Option<Vec<u8>> {
    let mut git = Command::new("git");
    // A hook's variables name another repository, or another index. `GIT_CONFIG*` may hold the
    // `safe.directory` without which git refuses a CI checkout.
    let is_kept = |name: &OsString| {
        let name = name.as_encoded_bytes();
        !name.starts_with(b"GIT_") || name.starts_with(b"GIT_CONFIG")
    };
    git.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_kept(name)));
    // These two would run programs that the repository's configuration names.
    git.env("GIT_NO_LAZY_FETCH", "1").args(["-c", "core.fsmonitor="]);
    git.arg("-C").arg(top).args(["ls-files", "-z"]).args(arguments).stdin(Stdio::null());
    git.output().ok().filter(|listing| listing.status.success()).map(|listing| listing.stdout)
}
