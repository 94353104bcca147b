//! Finds a recorded line in the workspace as it is now, in a file that need not be open.

use crate::{
    document::Document,
    matching::{self, Subject, local_path, recorded_path, suffixes},
    settings::Settings,
    text::{Encoding, Text},
};
use memlens_rows::FileId;
use memlens_store::{Catalog, IndexedFile, Run, RunId, Store};
use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
    time::SystemTime,
};
use tower_lsp_server::ls_types::{Location, Range, Uri};

/// The files that have been aligned with their recorded texts. It must be emptied when runs,
/// folders or settings change.
#[derive(Default)]
pub struct Alignments(RefCell<HashMap<(Store, RunId, FileId), Option<Alignment>>>);

struct Alignment {
    path: PathBuf,
    revision: Revision,
    /// By recorded line: where it is, and whether it is stale.
    lines: Vec<Option<(Range, bool)>>,
}

#[derive(PartialEq)]
enum Revision {
    Open(Option<i32>),
    Saved(Option<SystemTime>),
}

#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub documents: &'a HashMap<PathBuf, Document>,
    pub folders: &'a [PathBuf],
    pub settings: &'a Settings,
    pub encoding: Encoding,
    pub alignments: &'a Alignments,
}

pub struct Place {
    pub location: Location,
    pub is_stale: bool,
}

impl Places<'_> {
    /// `line` counts from 0.
    pub fn find(&self, catalog: &Catalog, run: &Run, file: FileId, line: usize) -> Option<Place> {
        // The tracker of an open document has seen its edits.
        let tracked = self.documents.values().find_map(|document| {
            let figures = document.figures.as_ref()?;
            let is_it = (figures.run.id, figures.file.id) == (run.id, file);
            (is_it && figures.store == *catalog.store()).then_some((document, figures))
        });
        if let Some((Document { uri, text, .. }, figures)) = tracked {
            let (line, is_stale) = figures.tracker.position(line)?;
            let location = Location::new(uri.clone(), text.range_of(line, self.encoding));
            return Some(Place { location, is_stale });
        }
        let align = || self.align(catalog, run, &catalog.file(run.id, file).ok()??);
        let mut alignments = self.alignments.0.borrow_mut();
        let known = alignments.entry((catalog.store().clone(), run.id, file)).or_insert_with(align);
        if known.as_ref().is_some_and(|known| known.revision != self.revision(&known.path)) {
            *known = align();
        }
        let Alignment { path, lines, .. } = known.as_ref()?;
        let (range, is_stale) = (*lines.get(line)?)?;
        Some(Place { location: Location::new(Uri::from_file_path(path)?, range), is_stale })
    }

    fn revision(&self, path: &Path) -> Revision {
        match self.documents.get(path) {
            Some(document) => Revision::Open(document.version),
            None => Revision::Saved(path.metadata().and_then(|file| file.modified()).ok()),
        }
    }

    /// Each guess at the file's place is checked as any document is.
    fn align(&self, catalog: &Catalog, run: &Run, file: &IndexedFile) -> Option<Alignment> {
        let folder_of = |path: &Path| self.folders.iter().find(|folder| path.starts_with(folder));
        let mut guesses = vec![local_path(file, self.settings)];
        for suffix in suffixes(&recorded_path(file)) {
            let tops =
                self.folders.iter().map(PathBuf::as_path).chain(catalog.store().path().parent());
            guesses.extend(tops.map(|top| top.join(&suffix)));
        }
        guesses.retain(|path| path.is_absolute() && path.is_file());
        guesses.sort_by_key(|path| folder_of(path).is_none());
        guesses.into_iter().find_map(|path| {
            let revision = self.revision(&path);
            let text = match self.documents.get(&path) {
                Some(document) => document.text.clone(),
                None => Text::new(&matching::read(&path)?),
            };
            let (folders, settings) = (self.folders, self.settings);
            let folder = folder_of(&path).map(PathBuf::as_path);
            let subject = Subject { path: &path, text: &text, folder, folders, settings };
            let mut candidates = subject.candidates(catalog).ok()?;
            candidates.retain(|candidate| candidate.run == run.id);
            let (found, tracker) = subject.identify(catalog, run, &candidates).ok()??;
            let place = |line| {
                let (line, is_stale) = tracker.position(line)?;
                Some((text.range_of(line, self.encoding), is_stale))
            };
            let lines = (0..tracker.recorded().lines().len()).map(place).collect();
            (found == file).then_some(Alignment { path, revision, lines })
        })
    }
}
