//! Collects the files and locations of a run, giving each one id.

use super::source_text::{Counts, NamedBy, SourceReader};
use super::{ModuleSymbols, RawFrame, Resolved, project, readable};
use memlens_rows::{
    FileId, Frame, Location, LocationId, ModuleAddress, ModuleId, SourceFile, Stat, StatCount, Text,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::path::Path;

#[derive(Debug, Default)]
pub struct SourceMap {
    files: Vec<SourceFile>,
    /// By normalized path, and by every spelling of it that was met.
    file_ids: FxHashMap<String, FileId>,
    locations: Vec<Location>,
    /// By hash, because keys would double the memory that long C++ names take.
    location_ids: FxHashMap<u64, LocationId>,
    last: Option<LocationId>,
    names: FxHashSet<Text>,
    sources: SourceReader,
    modules: FxHashSet<ModuleId>,
    counts: Counts,
}

impl SourceMap {
    /// The place in the source of the instruction at `ip`.
    pub fn locate(
        &mut self,
        module: ModuleId,
        symbols: &ModuleSymbols,
        ip: ModuleAddress,
    ) -> LocationId {
        if self.modules.insert(module) {
            self.counts.add(Stat::DebugInfoProblems, symbols.problems().len() as u64);
        }
        let resolved = symbols.resolve(ip);
        self.counts.add(Stat::InstructionsWithGuessedLine, resolved.line_is_guessed.into());
        self.counts.add(Stat::InstructionsWithIncompleteDebugInfo, resolved.is_incomplete.into());

        // Neighbours often share a place, and always do in a function without lines.
        if let Some(id) = self.last.filter(|&id| self.is_same(id, module, &resolved)) {
            return id;
        }
        let naming =
            if symbols.origin.run.is_some() { NamedBy::Recording } else { NamedBy::DebugInfo };
        let id = self.intern(module, symbols, &resolved, naming);
        self.last = Some(id);
        id
    }

    /// A place that something other than debug info describes. `symbols` say where to look for files.
    pub fn place(
        &mut self,
        module: ModuleId,
        symbols: &ModuleSymbols,
        function: Option<&str>,
        frames: Vec<RawFrame<'_>>,
    ) -> LocationId {
        let resolved = Resolved { function, frames, ..Resolved::default() };
        self.intern(module, symbols, &resolved, NamedBy::Profile)
    }

    fn intern(
        &mut self,
        module: ModuleId,
        symbols: &ModuleSymbols,
        resolved: &Resolved<'_>,
        naming: NamedBy,
    ) -> LocationId {
        let hash = FxBuildHasher.hash_one((
            module,
            resolved.function,
            resolved.function_file,
            &resolved.frames,
        ));
        if let Some(&id) = self.location_ids.get(&hash)
            && self.is_same(id, module, resolved)
        {
            return id;
        }
        let convert = |frame: &RawFrame<'_>| Frame {
            function: frame.function.map(|name| self.name(name)),
            file: frame.file.map(|path| self.file_id(path, symbols, naming)),
            line: frame.line,
            column: frame.column,
        };
        // `collect` would make room for four, and most places have one.
        let mut frames = Vec::with_capacity(resolved.frames.len());
        frames.extend(resolved.frames.iter().map(convert));
        let id = LocationId(self.locations.len() as u32);
        let function = resolved.function.map(|name| self.name(name));
        let function_file = resolved.function_file.map(|path| self.file_id(path, symbols, naming));
        self.locations.push(Location { id, module, function, function_file, frames });
        self.location_ids.insert(hash, id);
        id
    }

    /// For a place that a profile names. Debug info says more, if it has a line for `ip`.
    pub fn locate_or_name(
        &mut self,
        module: ModuleId,
        symbols: &ModuleSymbols,
        ip: Option<ModuleAddress>,
        function: Option<&str>,
        line: Option<(&str, u32)>,
    ) -> LocationId {
        let is_unnamed = function.is_none() && line.is_none();
        if let Some(ip) = ip.filter(|&ip| is_unnamed || !symbols.resolve(ip).frames.is_empty()) {
            return self.locate(module, symbols, ip);
        }
        let frame =
            |(file, line)| RawFrame { function, file: Some(file), line: Some(line), column: None };
        self.place(module, symbols, function, line.map(frame).into_iter().collect())
    }

    pub fn location(&self, id: LocationId) -> &Location {
        &self.locations[id.index()]
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.index()]
    }

    /// The rows, each at the index of its id, and the counts of what was missing or guessed.
    pub fn finish(self) -> (Vec<SourceFile>, Vec<Location>, Vec<StatCount>) {
        (self.files, self.locations, self.counts.0.into_iter().map(StatCount::from).collect())
    }

    /// Lets places use the caller's copy of a function's name.
    pub fn share_name(&mut self, name: &Text) {
        self.names.insert(name.clone());
    }

    /// One copy serves all the lines of a function.
    fn name(&mut self, name: &str) -> Text {
        let shared = self.names.get(name).cloned().unwrap_or_else(|| name.into());
        self.names.insert(shared.clone());
        shared
    }

    fn is_same(&self, id: LocationId, module: ModuleId, resolved: &Resolved<'_>) -> bool {
        let (known, Resolved { function, frames, .. }) = (self.location(id), resolved);
        let is_same_frame = |(known, frame): (&Frame, &RawFrame<'_>)| {
            (known.function.as_deref(), known.line, known.column)
                == (frame.function, frame.line, frame.column)
                && known.file.as_ref() == frame.file.and_then(|path| self.file_ids.get(path))
        };
        (known.module, known.function.as_deref(), known.frames.len())
            == (module, *function, frames.len())
            && known.function_file.as_ref()
                == resolved.function_file.and_then(|path| self.file_ids.get(path))
            && known.frames.iter().zip(frames).all(is_same_frame)
    }

    fn file_id(&mut self, spelling: &str, symbols: &ModuleSymbols, naming: NamedBy) -> FileId {
        if let Some(&id) = self.file_ids.get(spelling) {
            return id;
        }
        let id = *self.file_ids.entry(symbols.normalize(spelling)).or_insert_with_key(|path| {
            let id = FileId(self.files.len() as u32);
            // Debug info is asked last, since listing its files parses all of it.
            let is_vouched_for = naming == NamedBy::Profile
                && !project::is_library(path, &symbols.origin)
                && !Path::new(path)
                    .canonicalize()
                    .is_ok_and(|real| readable::is_project_source(&real))
                && symbols.names_source(path);
            let naming = if is_vouched_for { NamedBy::DebugInfo } else { naming };
            let (is_project, text) =
                self.sources.read(path, &symbols.origin, naming, &mut self.counts);
            self.files.push(SourceFile { id, path: path.clone(), is_project, text });
            id
        });
        self.file_ids.insert(spelling.to_owned(), id);
        id
    }
}
