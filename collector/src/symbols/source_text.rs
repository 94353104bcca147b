//! Reads the text of the project's files, which lets an editor follow later edits.

use super::{module::Origin, project};
use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

/// Enough for an amalgamation such as `sqlite3.c`.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_RUN_BYTES: u64 = 64 << 20;

#[derive(Debug, Default)]
pub(super) struct SourceReader {
    bytes_read: u64,
    pub missing: u64,
    pub too_large: u64,
    pub newer_than_binary: u64,
    pub found_elsewhere: u64,
}

impl SourceReader {
    /// Whether the file is the project's, and if so its text.
    pub fn read(&mut self, path: &str, origin: &Origin) -> (bool, Option<String>) {
        if project::is_library(path, origin) {
            return (false, None);
        }
        let in_place = path.starts_with('/').then(|| origin.root.files(path.as_ref()).next());
        let found = in_place.flatten().or_else(|| {
            find_by_suffix(path.as_ref(), origin)
                .or_else(|| find_beside_module(path, origin))
                .inspect(|_| self.found_elsewhere += 1)
        });
        if found.is_none() && !project::is_project_when_missing(path) {
            return (false, None);
        }
        let text = found.and_then(|file| self.text(&file, origin).ok());
        self.missing += u64::from(text.is_none());
        (true, text.flatten())
    }

    fn text(&mut self, path: &Path, origin: &Origin) -> io::Result<Option<String>> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() > MAX_FILE_BYTES.min(MAX_RUN_BYTES - self.bytes_read) {
            self.too_large += 1;
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.bytes_read += file.take(metadata.len()).read_to_end(&mut bytes)? as u64;
        if metadata.modified().ok().zip(origin.modified).is_some_and(|(text, code)| text > code) {
            self.newer_than_binary += 1;
        }
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

/// Looks above the module and in the current directory for a file that was built elsewhere or
/// under a remapped path. The longest suffix wins, and a bare file name is not enough unless it is
/// all that the compiler recorded.
fn find_by_suffix(path: &Path, origin: &Origin) -> Option<PathBuf> {
    let current = std::env::current_dir().ok();
    let above_module = origin.path.ancestors().skip(1).filter(|base| base.parent().is_some());
    let bases: Vec<&Path> = above_module.chain(current.as_deref()).collect();
    let parts: Vec<_> = path.components().skip(path.has_root().into()).collect();
    let shortest = if path.has_root() { 2 } else { parts.len().min(2) };
    (shortest..=parts.len()).rev().find_map(|length| {
        let suffix: PathBuf = parts[parts.len() - length..].iter().collect();
        bases.iter().find_map(|base| origin.root.files(&base.join(&suffix)).next())
    })
}

/// A project's top directory has another name inside a container, which leaves only the file's
/// name in common. That is trusted for a file that lies beside the module and is no newer.
fn find_beside_module(path: &str, origin: &Origin) -> Option<PathBuf> {
    let name = Path::new(path).file_name().filter(|_| project::is_project_when_missing(path))?;
    let file = origin.root.files(&origin.path.parent()?.join(name)).next()?;
    (file.metadata().ok()?.modified().ok()? <= origin.modified?).then_some(file)
}
