//! Where memlens keeps what it can make again.

use std::path::PathBuf;

/// `None` if the user has no cache directory. It may not exist yet.
pub fn cache_directory() -> Option<PathBuf> {
    let absolute =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    Some(caches.join("memlens"))
}
