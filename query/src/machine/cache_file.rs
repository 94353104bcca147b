//! The calibration in the user's cache directory. A home may be shared between machines, so the
//! file is named after the processor.

use super::Machine;
use std::io;
use std::path::PathBuf;

/// Where the calibration of this kind of machine is kept, if the user has a cache directory.
fn cache_path(machine: &Machine) -> Option<PathBuf> {
    let absolute =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let directory =
        absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    let words = machine.processor.split(|c: char| !c.is_ascii_alphanumeric());
    let name: String = words.filter(|word| !word.is_empty()).flat_map(|word| ["-", word]).collect();
    Some(directory.join("memlens").join(format!("machine{}.json", name.to_lowercase())))
}

/// A missing, damaged or outdated file is as good as none.
pub fn load(reported: &Machine) -> Option<Machine> {
    let machine: Machine =
        serde_json::from_slice(&std::fs::read(cache_path(reported)?).ok()?).ok()?;
    let applies =
        machine.processor == reported.processor && machine.page_bytes == reported.page_bytes;
    (applies && machine.is_plausible()).then_some(machine)
}

pub fn save(machine: &Machine) -> io::Result<PathBuf> {
    let path = cache_path(machine)
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME names a directory"))?;
    if let Some(directory) = path.parent() {
        std::fs::create_dir_all(directory)?;
    }
    // A recording that starts meanwhile must not read half a file.
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    std::fs::write(&partial, serde_json::to_vec_pretty(machine)?)?;
    std::fs::rename(&partial, &path)?;
    Ok(path)
}
