//! Decides which of a run's files a document is, even if the code was built elsewhere.

use crate::{settings::Settings, text::Text, tracking::Tracker, zones};
use itertools::Itertools;
use memlens_store::{Catalog, IndexedFile, Result, Run, Scope};
use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

/// The share of its lines that a file elsewhere must have in common with the document.
const MIN_SIMILARITY: f64 = 0.5;
/// The same, if their paths have only the file name in common.
const MIN_SIMILARITY_BY_NAME: f64 = 0.8;

/// A document, and all that bears on its identity.
pub struct Subject<'a> {
    pub path: &'a Path,
    pub text: &'a Text,
    /// The workspace folder that holds it.
    pub folder: Option<&'a Path>,
    pub folders: &'a [PathBuf],
    pub settings: &'a Settings,
}

impl Subject<'_> {
    /// The files of all runs that have the document's name, latest run first.
    pub fn candidates(&self, catalog: &Catalog) -> Result<Vec<IndexedFile>> {
        let real = real(self.path);
        let mut files = Vec::new();
        for name in [self.path, &real].into_iter().filter_map(Path::file_name).dedup() {
            files.extend(catalog.files_ending_with(&name.to_string_lossy())?);
        }
        files.sort_by_key(|file| Reverse(file.run));
        Ok(files)
    }

    /// The one among a run's candidates that is this document, and how their lines correspond.
    pub fn identify<'f>(
        &self,
        catalog: &Catalog,
        run: &Run,
        files: &'f [IndexedFile],
    ) -> Result<Option<(&'f IndexedFile, Tracker)>> {
        let track = |text: String| Tracker::new(Text::new(&text), self.text);
        if let Some(file) = files.iter().find(|file| self.is_at(&local_path(file, self.settings))) {
            let text = catalog.source_text(run.id, file.id)?.or_else(|| self.text_during(run));
            return match text {
                Some(text) => Ok(Some((file, track(text)))),
                None => Ok(self.align_by_zones(catalog, file)?.map(|(_, tracker)| (file, tracker))),
            };
        }
        let mut matches = Vec::new();
        for file in files {
            let recorded = recorded_path(file);
            let shared = shared_suffix(&recorded, self.path);
            if self.has_rival(&recorded, shared) {
                continue;
            }
            let aligned = match catalog.source_text(run.id, file.id)?.map(track) {
                Some(tracker) => Some((tracker.similarity(self.text), tracker)),
                None => self.align_by_zones(catalog, file)?,
            };
            let least = if shared > 1 { MIN_SIMILARITY } else { MIN_SIMILARITY_BY_NAME };
            if let Some((similarity, tracker)) = aligned.filter(|aligned| aligned.0 >= least) {
                matches.push(((shared, (similarity * 1000.0) as u32), file, tracker));
            }
        }
        matches.sort_by_key(|&(rank, ..)| rank);
        let best = matches.pop().filter(|best| matches.last().is_none_or(|next| next.0 < best.0));
        Ok(best.map(|(_, file, tracker)| (file, tracker)))
    }

    /// For a file that is known only by its zones, the saved text stands for the recorded one. The
    /// number is the share of the zones that it opens on their lines.
    fn align_by_zones(
        &self,
        catalog: &Catalog,
        file: &IndexedFile,
    ) -> Result<Option<(f64, Tracker)>> {
        let zones = catalog.zones(file.run, file.id)?;
        if zones.is_empty()
            || !catalog.indexed_lines(file.run, Scope::Innermost, file.id)?.is_empty()
            || !catalog.indexed_lines(file.run, Scope::Project, file.id)?.is_empty()
        {
            return Ok(None);
        }
        let saved = read(self.path).map_or_else(|| self.text.clone(), |text| Text::new(&text));
        let opened = zones.iter().filter(|zone| zones::is_opened_in(zone, &saved)).count();
        Ok(Some((opened as f64 / zones.len() as f64, Tracker::new(saved, self.text))))
    }

    fn is_at(&self, path: &Path) -> bool {
        path.is_absolute() && (path == self.path || real(path) == real(self.path))
    }

    /// Whether another file of the workspace has more of the recorded path than the document has.
    /// Then the document is a look-alike, such as a copy made for an experiment.
    fn has_rival(&self, recorded: &Path, shared: usize) -> bool {
        let is_inside = |base: &&Path| self.folder.is_none_or(|folder| base.starts_with(folder));
        let bases: Vec<_> = self.path.ancestors().skip(1).take_while(is_inside).collect();
        let is_rival = |path: &Path| path.is_file() && !self.is_at(path);
        let mut tops = bases.iter().copied().chain(self.folders.iter().map(PathBuf::as_path));
        (tops.any(|top| recorded.starts_with(top)) && is_rival(recorded))
            || suffixes(recorded)
                .filter(|suffix| suffix.components().count() > shared)
                .any(|suffix| bases.iter().any(|base| is_rival(&base.join(&suffix))))
    }

    /// A run keeps no text of library files. The file on disk will do if it is as old as the run.
    fn text_during(&self, run: &Run) -> Option<String> {
        let started = UNIX_EPOCH + Duration::from_nanos(run.info.started_unix_ns.try_into().ok()?);
        (self.path.metadata().ok()?.modified().ok()? <= started).then(|| read(self.path))?
    }
}

/// A trace may come from Windows.
pub fn recorded_path(file: &IndexedFile) -> PathBuf {
    if file.path.starts_with('/') { file.path.clone() } else { file.path.replace('\\', "/") }.into()
}

pub fn local_path(file: &IndexedFile, settings: &Settings) -> PathBuf {
    settings.mapped(&recorded_path(file))
}

/// The relative paths that `path` ends with, longest first.
pub fn suffixes(path: &Path) -> impl Iterator<Item = PathBuf> {
    let first = usize::from(path.has_root());
    (first..path.components().count()).map(|skipped| path.components().skip(skipped).collect())
}

/// Only a regular file is read: a pipe would hang the server.
pub fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn shared_suffix(a: &Path, b: &Path) -> usize {
    a.components().rev().zip(b.components().rev()).take_while(|(a, b)| a == b).count()
}
