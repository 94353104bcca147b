//! The costliest lines of the project, at their present places.

use crate::{
    document::path_of,
    figures::{is_costly, weight},
    matching::real,
    workspace::Workspace,
};
use memlens_report::wording::{explain, inlay_hint};
use memlens_rows::names::short_name;
use memlens_store::{Scope, TOP_LINES, TopLine};
use serde::Serialize;
use std::cmp::Reverse;
use tower_lsp_server::ls_types::{Location, Range, Uri};

/// A superset of the protocol's `Location`.
#[derive(Debug, Clone, Serialize)]
pub struct Hotspot {
    pub uri: Uri,
    pub range: Range,
    pub function: Option<String>,
    /// As in an inlay hint.
    pub label: String,
    pub message: String,
    pub stale: bool,
}

/// Costliest first, of the run that a document at `near` shows, or else of the store's.
pub fn hotspots(workspace: &mut Workspace, near: Option<&Uri>) -> Vec<Hotspot> {
    let Some((store, run)) = workspace.shown_run(near) else { return Vec::new() };
    let top = workspace.stores.read(&store, |catalog| catalog.top_lines(run.id));
    let (Some(mut top), Some(catalog)) = (top, workspace.stores.catalog(&store)) else {
        return Vec::new();
    };
    let (settings, places) = (&workspace.settings, workspace.places());
    top.retain(|top| is_costly(&top.totals, &run, settings, settings.threshold));
    top.sort_by_key(|top| (Reverse(weight(&top.totals, &run, settings)), top.file, top.line));
    let hotspot = |&TopLine { file, line, .. }: &TopLine| {
        let place = places.find(catalog, &run, file, line.checked_sub(1)? as usize)?;
        let row = catalog.line(run.id, Scope::Project, file, line).ok()??;
        let Location { uri, range } = place.location;
        Some(Hotspot {
            uri,
            range,
            label: inlay_hint(&row.measures),
            message: explain(&row.measures, run.totals.cost_ns.unwrap_or(0)).headline,
            function: row.function.as_deref().map(short_name),
            stale: place.is_stale,
        })
    };
    top.iter().take(TOP_LINES).filter_map(hotspot).collect()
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
