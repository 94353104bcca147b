//! The costliest lines of the project, at their present places.

use super::View;
use crate::{
    document::path_of,
    figures::{is_costly, rows_of, weight},
    matching::{local_path, real, suffixes},
    settings::Settings,
    workspace::Workspace,
};
use memlens_store::{Catalog, IndexedFile, Result, Totals};
use serde::Serialize;
use std::cmp::Reverse;
use tower_lsp_server::ls_types::{Range, Uri};

const MAX_HOTSPOTS: usize = 100;

/// A superset of the protocol's `Location`.
#[derive(Debug, Clone, Serialize)]
pub struct Hotspot {
    pub uri: Uri,
    pub range: Range,
    pub function: Option<String>,
    pub message: String,
    pub stale: bool,
}

/// Costliest first, from the first store that has runs for a document at `near`.
pub fn hotspots(workspace: &mut Workspace, near: Option<&Uri>) -> Vec<Hotspot> {
    let stores = workspace.stores_for(near.and_then(path_of).as_deref());
    let costliest = stores.iter().find_map(|store| {
        workspace.stores.check(store);
        workspace.stores.read(store, |catalog| costliest(catalog, &workspace.settings))
    });
    let costliest = costliest.unwrap_or_default();
    let mut found = vec![None; costliest.len()];
    for (rank, (file, _)) in costliest.iter().enumerate() {
        if costliest[..rank].iter().any(|(earlier, _)| earlier == file) {
            continue;
        }
        // Each guess at the file's place is checked as any document is.
        let mut guesses = vec![local_path(file, &workspace.settings)];
        for suffix in suffixes(file.path.as_ref()) {
            guesses.extend(workspace.folders().iter().map(|folder| folder.join(&suffix)));
        }
        guesses.retain(|path| path.is_absolute() && path.is_file());
        guesses
            .sort_by_key(|path| !workspace.folders().iter().any(|folder| path.starts_with(folder)));
        guesses.iter().filter_map(Uri::from_file_path).any(|uri| {
            let place = |view: &View<'_>| {
                let is_match = view.figures.file == *file;
                for (slot, (_, line)) in
                    found.iter_mut().zip(&costliest).filter(|(_, spot)| is_match && spot.0 == *file)
                {
                    *slot = hotspot(view, *line);
                }
                is_match
            };
            workspace.view(&uri, place) == Some(true)
        });
    }
    found.into_iter().flatten().collect()
}

/// The hotspot that ranks after the one on this line, or else the first.
pub fn next_hotspot(hotspots: &[Hotspot], cursor: Option<(&Uri, u32)>) -> Option<Hotspot> {
    let file = |uri| path_of(uri).map(|path| real(&path));
    let current = cursor.and_then(|(uri, line)| {
        hotspots
            .iter()
            .position(|spot| spot.range.start.line == line && file(&spot.uri) == file(uri))
    });
    current.and_then(|current| hotspots.get(current + 1)).or(hotspots.first()).cloned()
}

/// Reads one file at a time, so that a large run takes little memory.
fn costliest(catalog: &Catalog, settings: &Settings) -> Result<Vec<(IndexedFile, usize)>> {
    let run = catalog.run(settings.run.as_ref().map(ToString::to_string).as_deref())?;
    let mut lines = Vec::new();
    for file in catalog.files(run.id)?.into_iter().filter(|file| file.is_project) {
        for (line, row) in rows_of(catalog, &file)? {
            let totals = Totals::of([&row.measures]);
            if is_costly(&totals, &run, settings) {
                lines.push((weight(&totals, &run, settings), file.clone(), line));
            }
        }
        lines.sort_by_key(|&(weight, ..)| Reverse(weight));
        lines.truncate(MAX_HOTSPOTS);
    }
    Ok(lines.into_iter().map(|(_, file, line)| (file, line)).collect())
}

fn hotspot(view: &View<'_>, recorded_line: usize) -> Option<Hotspot> {
    let (line, stale) = view.figures.tracker.position(recorded_line)?;
    let row = view.figures.rows.get(&recorded_line)?;
    let (function, message) = (row.function.clone(), view.explain(&row.measures).headline);
    Some(Hotspot { uri: view.uri.clone(), range: view.range_of(line), function, message, stale })
}
