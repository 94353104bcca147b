//! Takes hold of a module and of the files that have its debug info, before they can change.

use super::{
    bytes,
    debug_files::{DebugFile, DebugFileSearch},
    elf::Elf,
    root::Root,
    snapshot::Snapshot,
};
use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Debug)]
pub struct ModuleImage {
    /// As the process sees it.
    pub path: String,
    /// The process's root directory. Debug files and sources are looked for under it first.
    pub root: Option<PathBuf>,
    pub contents: Contents,
}

#[derive(Debug)]
pub enum Contents {
    File(File),
    /// A file as it was earlier.
    Snapshot(Arc<Snapshot>),
    /// An ELF image that has no file, such as the vDSO.
    Bytes(Vec<u8>),
    /// Code made at run time, with the text of `perf-PID.map`. Its addresses are the runtime ones.
    Generated {
        perf_map: Option<String>,
    },
}

/// Nothing in them is parsed or inflated yet.
#[derive(Default)]
pub(super) struct ModuleFiles {
    pub path: PathBuf,
    pub root: Root,
    pub perf_map: Option<String>,
    pub elf: Option<Elf>,
    pub debug: Option<DebugFiles>,
    pub problems: Vec<String>,
}

pub(super) struct DebugFiles {
    /// The module itself, unless its debug info was moved.
    pub main: DebugFile,
    pub supplementary: Option<Elf>,
    pub package: Option<Elf>,
}

impl ModuleFiles {
    pub fn take(image: ModuleImage) -> Self {
        let mut files = Self { path: image.path.into(), root: Root(image.root), ..Self::default() };
        let elf = match image.contents {
            Contents::File(file) => Elf::of(&file),
            Contents::Snapshot(snapshot) => Elf::of_snapshot(snapshot),
            Contents::Bytes(image) => Elf::new(bytes::owned(image)),
            Contents::Generated { perf_map } => return Self { perf_map, ..files },
        };
        match elf {
            Ok(elf) => {
                let mut search =
                    DebugFileSearch { root: &files.root, problems: &mut files.problems };
                files.debug = DebugFiles::find(&elf, &files.path, &mut search);
                files.elf = Some(elf);
            }
            Err(cause) => files.problems.push(cause.in_file(&files.path)),
        }
        files
    }

    /// The size of the file that has its lines, unless there is none or it is a distribution's.
    pub fn own_lines_bytes(&self) -> Option<usize> {
        let elf = match &self.debug {
            Some(debug) if debug.main.is_from_distribution() => return None,
            Some(debug) => &debug.main.elf,
            None => self.elf.as_ref().filter(|elf| elf.has_section(".go.buildinfo"))?,
        };
        Some(elf.bytes().len())
    }
}

impl DebugFiles {
    fn find(elf: &Elf, path: &Path, search: &mut DebugFileSearch<'_>) -> Option<Self> {
        let own = || DebugFile { elf: elf.clone(), path: path.to_owned() };
        let main =
            elf.has_section(".debug_info").then(own).or_else(|| search.separate(elf, path))?;
        let package = search.package(path, &main.path);
        Some(Self { supplementary: search.supplementary(&main), package, main })
    }
}
