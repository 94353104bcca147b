//! Makes the patch for the files as they are on disk now.

use super::load::Load;
use crate::error::Result;
use crate::wording::refusal_text;
use memlens_plan::prefetch::{apply, fixes, line_now, merge, unified_diff};
use memlens_store::{Catalog, IndexedFile};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
enum NoEdit {
    #[error("build this code with -g")]
    NoLines,
    #[error("the line is in a library")]
    InLibrary,
    #[error("{0} cannot be read: {1}")]
    Unreadable(String, std::io::Error),
    #[error("`patch` changes only files below the current directory, so run this further up")]
    OutOfReach,
    #[error("the line has changed since the run")]
    Changed,
}

impl NoEdit {
    fn stop(&self, load: &mut Load) {
        load.obstacle = Some(format!("There is no edit: {self}."));
    }
}

/// Sets the obstacle of each load that should be prefetched and is not in the patch.
pub fn write(catalog: &Catalog, loads: &mut [Load]) -> Result<Vec<u8>> {
    let mut by_file: BTreeMap<String, (IndexedFile, Vec<&mut Load>)> = BTreeMap::new();
    for load in loads.iter_mut().filter(|load| load.advice().is_some()) {
        match load.file.clone() {
            Some(it) => by_file.entry(it.path.clone()).or_insert((it, Vec::new())).1.push(load),
            None => NoEdit::NoLines.stop(load),
        }
    }
    let mut patch = Vec::new();
    for (file, mut loads) in by_file.into_values() {
        let recorded = catalog.source_text(file.run, file.id)?;
        match file_patch(&file, recorded.as_deref(), &mut loads) {
            Ok(part) => patch.extend(part),
            Err(problem) => loads.into_iter().for_each(|load| problem.stop(load)),
        }
    }
    Ok(patch)
}

fn file_patch(
    file: &IndexedFile,
    recorded: Option<&str>,
    loads: &mut [&mut Load],
) -> Result<Vec<u8>, NoEdit> {
    if !file.is_project {
        return Err(NoEdit::InLibrary);
    }
    let unreadable = |cause| NoEdit::Unreadable(file.path.clone(), cause);
    let path = Path::new(&file.path).canonicalize().map_err(unreadable)?;
    let here = Path::new(".").canonicalize().map_err(unreadable)?;
    let name = path.strip_prefix(here).ok().filter(|_| path.is_file()).and_then(Path::to_str);
    let name = name.ok_or(NoEdit::OutOfReach)?;
    let bytes = std::fs::read(&path).map_err(unreadable)?;
    let lossy = String::from_utf8_lossy(&bytes);
    // Latin-1 gives every other encoding's bytes back unchanged.
    let is_utf8 = lossy.as_bytes() == bytes;
    let latin = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let (text, name) = if is_utf8 {
        (lossy.to_string(), name.into())
    } else {
        (latin(&bytes), latin(name.as_bytes()))
    };

    let mut wanted = Vec::new();
    for load in loads.iter_mut() {
        let now = |line| recorded.map_or(Some(line), |old| line_now(old, &lossy, line));
        match load.row.line.and_then(now).zip(load.advice()) {
            Some(advice) => wanted.push(advice),
            None => NoEdit::Changed.stop(load),
        }
    }
    let found = fixes(&path, &text, &wanted);
    for (load, fix) in loads.iter_mut().filter(|load| load.obstacle.is_none()).zip(&found) {
        load.obstacle = fix.as_ref().err().map(refusal_text);
    }
    let diff = unified_diff(&name, &text, &apply(&text, &merge(found.iter().flatten())));
    Ok(if is_utf8 { diff.into_bytes() } else { diff.chars().map(|c| c as u8).collect() })
}
