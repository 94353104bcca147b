//! Whose files are the user's own, and who gets those that root creates.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::Path;

#[cfg(unix)]
pub fn user() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// The user and the group that ran `sudo`.
#[cfg(unix)]
fn sudo_user() -> Option<(u32, Option<u32>)> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    (user() == 0).then(|| Some((id("SUDO_UID")?, id("SUDO_GID"))))?
}

/// Under `sudo`, the invoking user's files count too, as they do for git.
#[cfg(unix)]
pub fn is_own(file: &Metadata) -> bool {
    file.uid() == user() || sudo_user().is_some_and(|(user, _)| file.uid() == user)
}

#[cfg(unix)]
pub fn have_one_owner(a: &Path, b: &Path) -> bool {
    let owner = |path: &Path| path.symlink_metadata().ok().map(|file| file.uid());
    owner(a).is_some_and(|user| owner(b) == Some(user))
}

#[cfg(unix)]
pub fn is_writable(directory: &Path) -> bool {
    let path = std::ffi::CString::new(directory.as_os_str().as_encoded_bytes());
    // SAFETY: the call only reads the string, which ends with a zero.
    path.is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

/// Gives a new directory to the user who ran `sudo`, unless it lies where they cannot go.
#[cfg(unix)]
pub fn give_to_sudo_user(directory: &Path) {
    let Some((user, group)) = sudo_user() else { return };
    let is_closed = |above: Metadata| above.uid() == 0 && above.mode() & 0o011 == 0;
    if !directory.ancestors().skip(1).any(|above| above.metadata().is_ok_and(is_closed)) {
        let _ = lchown(directory, Some(user), group);
    }
}

/// Gives what root has created to the owner of its directory, who could not use it otherwise. Some
/// file systems have no owners, so a failure is no error.
pub fn inherit_owner(path: &Path) {
    #[cfg(unix)]
    if user() == 0
        && let Some(parent) = path.parent().and_then(|parent| parent.metadata().ok())
    {
        let _ = lchown(path, Some(parent.uid()), Some(parent.gid()));
    }
}

/// Like `fs::create_dir_all`, with [`inherit_owner`] for each new directory. Says whether `path` is new.
pub fn create_directories(path: &Path) -> io::Result<bool> {
    if let Some(parent) = path.parent().filter(|parent| !parent.exists() && *parent != "") {
        create_directories(parent)?;
    }
    match fs::create_dir(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(false),
        created => created.map(|()| inherit_owner(path)).map(|()| true),
    }
}

/// Opens a file for writing, but not through a link. A missing one is created for the owner of its
/// directory alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW);
    match options.write(true).clone().create_new(true).open(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => options.open(path),
        created => created.inspect(|_| inherit_owner(path)),
    }
}

/// Takes all rights from the group and from others.
#[cfg(unix)]
pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, PermissionsExt::from_mode(path.metadata()?.mode() & 0o700))
}

#[cfg(unix)]
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & 0o077 == 0
}

#[cfg(not(unix))]
pub use without_owners::*;

#[cfg(not(unix))]
mod without_owners {
    use super::*;

    pub fn is_own(_: &Metadata) -> bool {
        true
    }

    pub fn is_private(_: &Metadata) -> bool {
        true
    }

    pub fn have_one_owner(_: &Path, _: &Path) -> bool {
        true
    }

    pub fn is_writable(_: &Path) -> bool {
        true
    }

    pub fn give_to_sudo_user(_: &Path) {}

    pub fn make_private(_: &Path) -> io::Result<()> {
        Ok(())
    }
}
