//! From an instruction pointer to a place in the source.

use super::events::{FileId, Mapping};
use crate::symbols::{Contents, ModuleImage, ModuleSymbols, SourceMap};
use memlens_store::rows::{LocationId, Module, ModuleId};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::Arc;

/// The files that code runs from, opened while they still exist.
#[derive(Default)]
pub struct Executables(FxHashMap<FileId, Option<File>>);

impl Executables {
    pub fn open(&mut self, pid: u32, mapping: &Mapping) -> Option<&File> {
        let (id, path) = mapping.file.as_ref().filter(|_| mapping.executable)?;
        let open = || {
            let Range { start, end } = mapping.range;
            let candidates = [
                format!("/proc/{pid}/root{path}"),
                path.to_string(),
                format!("/proc/{pid}/exe"),
                format!("/proc/{pid}/map_files/{start:x}-{end:x}"),
            ];
            let is_it = |path: &&String| {
                std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.ino() == id.inode)
            };
            // An overlay file system may number the same file differently.
            let is_regular = |path: &&String| std::path::Path::new(path).is_file();
            let found =
                candidates.iter().find(is_it).or(candidates[..2].iter().find(is_regular))?;
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open(found).ok()
        };
        self.0.entry(*id).or_insert_with(open).as_ref()
    }
}

/// What the tracer knew of one address space when it ended.
pub struct ClosedCache {
    pub until: u64,
    /// The tracer's own memory.
    pub range: Range<u64>,
    /// The program's address for each position in the cache that faulted.
    pub origins: Arc<FxHashMap<u64, u64>>,
}

/// The modules and source places of a run, to which those of faulting code are added.
pub struct Code<'a> {
    known: &'a [ModuleSymbols],
    added: Vec<ModuleSymbols>,
    sources: &'a mut SourceMap,
    pub(super) executables: Executables,
    modules: FxHashMap<FileId, Option<usize>>,
    places: FxHashMap<(FileId, u64), Option<LocationId>>,
}

impl<'a> Code<'a> {
    /// `known` are the modules that the run has rows for already, by their ids.
    pub fn new(known: &'a [ModuleSymbols], sources: &'a mut SourceMap) -> Self {
        let (added, executables, modules, places) = Default::default();
        Self { known, added, sources, executables, modules, places }
    }

    pub(super) fn locate(
        &mut self,
        (id, path): &(FileId, Arc<str>),
        offset: u64,
    ) -> Option<LocationId> {
        if let Some(&place) = self.places.get(&(*id, offset)) {
            return place;
        }
        let place = self.module(*id, path).map(|index| {
            let symbols =
                self.known.get(index).unwrap_or_else(|| &self.added[index - self.known.len()]);
            self.sources.locate(ModuleId(index as u32), symbols, symbols.address_of(offset))
        });
        self.places.insert((*id, offset), place);
        place
    }

    fn module(&mut self, id: FileId, path: &str) -> Option<usize> {
        *self.modules.entry(id).or_insert_with(|| {
            let known = self.known.iter().position(|module| module.row(ModuleId(0)).path == path);
            known.or_else(|| {
                let contents =
                    Contents::File(self.executables.0.get(&id)?.as_ref()?.try_clone().ok()?);
                self.added.push(ModuleSymbols::load(ModuleImage {
                    path: path.into(),
                    root: None,
                    contents,
                }));
                Some(self.known.len() + self.added.len() - 1)
            })
        })
    }

    /// A string constant of a program.
    pub(super) fn string(&self, id: FileId, offset: u64) -> Option<String> {
        let mut bytes = [0; 255];
        let length = self.executables.0.get(&id)?.as_ref()?.read_at(&mut bytes, offset).ok()?;
        Some(String::from_utf8_lossy(bytes[..length].split(|&byte| byte == 0).next()?).into())
    }

    pub(super) fn added_rows(&self) -> Vec<Module> {
        let ids = (self.known.len() as u32..).map(ModuleId);
        self.added.iter().zip(ids).map(|(symbols, id)| symbols.row(id)).collect()
    }
}
