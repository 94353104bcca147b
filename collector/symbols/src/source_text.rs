//! Reads the text of the project's files, which lets an editor follow later edits.

use super::{file_stamp::FileStamp, module::Origin, project, readable};
use memlens_rows::Stat;
use std::path::{Path, PathBuf};
use std::{collections::BTreeMap, fs::File, io::Read, time::SystemTime};

/// Enough for an amalgamation such as `sqlite3.c`.
const MAX_FILE_BYTES: u64 = 16 << 20;
pub(super) const MAX_RUN_BYTES: u64 = 64 << 20;

/// What names a file, which decides whether it may be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NamedBy {
    /// The debug info of a program that the user ran.
    Recording,
    /// The debug info of a binary that a profile names, which may have come with the profile.
    DebugInfo,
    /// Only a profile.
    Profile,
}

#[derive(Debug)]
pub(super) struct Source {
    pub text: String,
    modified: SystemTime,
    is_elsewhere: bool,
    /// A module of the run was built from a later version.
    pub is_rebuilt: bool,
}

impl Source {
    /// `None` if the file is not the project's. `room` is the most bytes that may be read.
    /// An error is the stat that says why it has no text.
    pub fn read(
        path: &str,
        origin: &Origin,
        naming: NamedBy,
        room: u64,
    ) -> Option<Result<Self, Stat>> {
        if project::is_library(path, origin) {
            return None;
        }
        let in_place = path.starts_with('/').then(|| origin.root.files(path.as_ref()).next());
        let in_place = in_place.flatten().map(|file| permitted(file, naming));
        if let Some(Some(file)) = &in_place {
            return Some(Self::of_file(file, origin, room));
        }
        let elsewhere = find_by_suffix(path.as_ref(), origin, naming)
            .or_else(|| permitted(find_beside_module(path, origin)?, naming));
        match elsewhere.map(|file| Self::of_file(&file, origin, room)) {
            Some(source) => Some(source.map(|source| Self { is_elsewhere: true, ..source })),
            None if in_place.is_some() => Some(Err(Stat::SourcesNotRead)),
            None => project::is_project_when_missing(path).then_some(Err(Stat::SourcesMissing)),
        }
    }

    fn of_file(path: &Path, origin: &Origin, room: u64) -> Result<Self, Stat> {
        let file = File::open(path).map_err(|_| Stat::SourcesMissing)?;
        let stamp = || FileStamp::of(&file).map_err(|_| Stat::SourcesMissing);
        let FileStamp { length, modified, .. } = stamp()?;
        if length > MAX_FILE_BYTES.min(room) {
            return Err(Stat::SourcesTooLarge);
        }
        let mut bytes = Vec::new();
        (&file).take(length).read_to_end(&mut bytes).map_err(|_| Stat::SourcesMissing)?;
        if let Some(run) = &origin.run {
            // A build that is part of the run may write the sources of what it then runs.
            let built = origin.modified.filter(|&built| built <= SystemTime::now());
            if stamp()?.changed > built.map_or(run.started, |built| built.max(run.started)) {
                return Err(Stat::SourcesChangedDuringRun);
            }
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Self { text, modified, is_elsewhere: false, is_rebuilt: false })
    }
}

/// What was missing or guessed.
#[derive(Debug, Default)]
pub(super) struct Counts(pub BTreeMap<Stat, u64>);

impl Counts {
    pub fn add(&mut self, stat: Stat, amount: u64) {
        if amount > 0 {
            *self.0.entry(stat).or_default() += amount;
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct SourceReader {
    bytes_read: u64,
}

impl SourceReader {
    /// Whether the file is the project's, and if so its text. Each of its flaws is counted.
    pub fn read(
        &mut self,
        path: &str,
        origin: &Origin,
        naming: NamedBy,
        counts: &mut Counts,
    ) -> (bool, Option<String>) {
        let room = MAX_RUN_BYTES.saturating_sub(self.bytes_read);
        let kept = origin.run.as_ref().and_then(|run| run.take(path));
        let kept = kept.filter(|source| source.text.len() as u64 <= room);
        match kept.map(Ok).or_else(|| Source::read(path, origin, naming, room)) {
            Some(Ok(Source { text, modified, is_elsewhere, is_rebuilt })) => {
                let is_newer = origin.modified.is_some_and(|built| modified > built);
                self.bytes_read += text.len() as u64;
                counts.add(Stat::SourcesRebuiltDuringRun, is_rebuilt.into());
                counts.add(Stat::SourcesFoundElsewhere, is_elsewhere.into());
                counts.add(Stat::SourcesNewerThanBinary, is_newer.into());
                (true, Some(text))
            }
            Some(Err(cause)) => {
                counts.add(cause, 1);
                (true, None)
            }
            None => (false, None),
        }
    }
}

/// The path by which to read a file, if it may be read.
fn permitted(file: PathBuf, naming: NamedBy) -> Option<PathBuf> {
    match naming {
        NamedBy::Recording => Some(file),
        NamedBy::DebugInfo => file.canonicalize().ok().filter(|real| readable::is_source(real)),
        NamedBy::Profile => {
            file.canonicalize().ok().filter(|real| readable::is_project_source(real))
        }
    }
}

/// Looks above the module and in the current directory for a file that was built elsewhere or
/// under a remapped path. The longest suffix wins, and a bare file name is not enough unless it is
/// all that the compiler recorded.
fn find_by_suffix(path: &Path, origin: &Origin, naming: NamedBy) -> Option<PathBuf> {
    let current = std::env::current_dir().ok();
    let above_module = origin.path.ancestors().skip(1).filter(|base| base.parent().is_some());
    let bases: Vec<&Path> = above_module.chain(current.as_deref()).collect();
    let parts: Vec<_> = path.components().skip(path.has_root().into()).collect();
    let shortest = if path.has_root() { 2 } else { parts.len().min(2) };
    (shortest..=parts.len()).rev().find_map(|length| {
        let suffix: PathBuf = parts[parts.len() - length..].iter().collect();
        let mut files = bases.iter().flat_map(|base| origin.root.files(&base.join(&suffix)));
        files.find_map(|file| permitted(file, naming))
    })
}

/// A project's top directory has another name inside a container, which leaves only the file's
/// name in common. That is trusted for a file that lies beside the module and is no newer.
fn find_beside_module(path: &str, origin: &Origin) -> Option<PathBuf> {
    let name = Path::new(path).file_name().filter(|_| project::is_project_when_missing(path))?;
    let file = origin.root.files(&origin.path.parent()?.join(name)).next()?;
    (file.metadata().ok()?.modified().ok()? <= origin.modified?).then_some(file)
}
