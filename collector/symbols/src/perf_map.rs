//! Reads `perf-PID.map`, in which a runtime names the code that it generates.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

const MAX_BYTES: u64 = 256 << 20;

/// Anyone can put a file in `/tmp`, and process ids come round again. So the map must be a regular
/// file of ours, of root or of the process's `user`, and no older than `started`.
pub fn read(path: &Path, user: Option<u32>, started: Option<SystemTime>) -> Option<String> {
    let (file, mut bytes) = (open(path, user)?, Vec::new());
    let is_current = |file: &std::fs::Metadata| file.is_file() && file.modified().ok() >= started;
    file.metadata().ok().filter(is_current)?;
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(unix)]
fn open(path: &Path, user: Option<u32>) -> Option<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
    let ours = memlens_os::ownership::user();
    [Some(0), Some(ours), user].contains(&Some(file.metadata().ok()?.uid())).then_some(file)
}

#[cfg(not(unix))]
fn open(_: &Path, _: Option<u32>) -> Option<File> {
    None
}
