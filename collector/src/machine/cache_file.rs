//! The calibration in the user's cache directory. A home may be shared between machines, so the
//! file is named after the processor.

use super::calibration::is_busy_now;
use memlens_os::ownership::{create_directories, inherit_owner, open_private};
use memlens_rows::{Machine, Origin};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

/// A calibration that failed, or that met a busy machine, is not tried again sooner.
const RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The right to calibrate unasked, which one process has at a time.
pub struct Attempt(File);

impl Attempt {
    /// `None` unless a calibration is due, and could be kept.
    pub fn begin() -> Option<Self> {
        let reported = crate::machine::system::describe();
        let path = cache_path(&reported)?;
        let is_recent = |file: &std::fs::Metadata| {
            file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < RETRY_AFTER))
        };
        let is_due = || match load(&reported) {
            Some(kept) if kept.origin == Origin::Provisional => {
                !path.metadata().is_ok_and(|file| is_recent(&file)) && !is_busy_now()
            }
            kept => kept.is_none(),
        };
        if !is_due() {
            return None;
        }
        create_directories(path.parent()?).ok()?;
        let mut lock = open_private(&path.with_extension("lock")).ok()?;
        // A file system may have no locks, and two calibrations at once only come out provisional.
        let is_held = matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        // The file is left with something in it unless the attempt succeeds.
        let has_failed = lock.metadata().is_ok_and(|file| file.len() > 0 && is_recent(&file));
        if is_held || has_failed || !is_due() {
            return None;
        }
        lock.write_all(b"\n").ok().map(|()| Self(lock))
    }

    pub fn succeed(self) {
        // At worst the next attempt waits for longer.
        let _ = self.0.set_len(0);
    }
}

/// Where the calibration of this kind of machine is kept, if the user has a cache directory.
fn cache_path(machine: &Machine) -> Option<PathBuf> {
    let directory = memlens_os::cache_directory()?;
    let words = machine.processor.split(|c: char| !c.is_ascii_alphanumeric());
    let name: String = words.filter(|word| !word.is_empty()).flat_map(|word| ["-", word]).collect();
    Some(directory.join(format!("machine{}.json", name.to_lowercase())))
}

/// A missing, damaged or outdated file is as good as none.
pub fn load(reported: &Machine) -> Option<Machine> {
    let machine: Machine =
        serde_json::from_slice(&std::fs::read(cache_path(reported)?).ok()?).ok()?;
    let applies =
        machine.processor == reported.processor && machine.page_bytes == reported.page_bytes;
    (applies && machine.is_plausible()).then_some(machine)
}

/// Keeps a description for [`current`](super::current), and returns where.
pub fn save(machine: &Machine) -> io::Result<PathBuf> {
    let path = cache_path(machine)
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME names a directory"))?;
    if let Some(directory) = path.parent() {
        create_directories(directory)?;
    }
    // A recording that starts meanwhile must not read half a file.
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    std::fs::write(&partial, serde_json::to_vec_pretty(machine)?)?;
    inherit_owner(&partial);
    std::fs::rename(&partial, &path)?;
    Ok(path)
}
