//! Tells the programs that ptrace would rob of their privileges.

use rustix::process::{getegid, geteuid};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether running this file grants something that the kernel withholds under our ptrace.
pub fn gains_privileges(path: &Path) -> bool {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let Ok(metadata) = path.metadata() else { return false };
    let capability_bytes = rustix::fs::getxattr(path, "security.capability", &mut [0u8; 0]);
    user != 0
        && metadata.is_file()
        && (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user
            || metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group
            || capability_bytes.is_ok_and(|bytes| bytes > 0))
}
