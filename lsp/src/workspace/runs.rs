//! Which store and which run a command means, and the runs that the user has chosen.

use super::Workspace;
use crate::{
    document::path_of,
    settings::{RunName, Settings},
    stores::State,
    watcher::Watchlist,
};
use memlens_store::{Run, RunId, Store};
use std::path::{Path, PathBuf};
use tower_lsp_server::ls_types::Uri;

/// It goes before the settings of the same names, until those change or its run is removed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice {
    pub run: Option<RunId>,
    pub baseline: Option<RunId>,
}

impl Workspace {
    pub fn choose(&mut self, store: &Store, change: impl FnOnce(&mut Choice)) {
        change(self.choices.entry(store.clone()).or_default());
        self.reload();
    }

    /// The settings, with the runs that are chosen in this store.
    pub(super) fn settings_for(&self, store: &Store) -> Settings {
        let choice = self.choices.get(store).copied().unwrap_or_default();
        let chosen = |id: Option<RunId>| {
            Some(RunName::Id(self.stores.catalog(store)?.run_by_id(id?).ok()??.id.0))
        };
        let mut settings = self.settings.clone();
        settings.run = chosen(choice.run).or(settings.run);
        settings.baseline = chosen(choice.baseline).or(settings.baseline);
        settings
    }

    /// The first of a document's stores that has runs, or else the first.
    pub fn store_near(&mut self, near: Option<&Uri>) -> Store {
        if let Some(store) = near.and_then(|uri| self.view(uri, |view| view.figures.store.clone()))
        {
            return store;
        }
        let mut states = self.states_for(near.and_then(path_of).as_deref());
        let ready = states.iter().position(|(_, state)| matches!(state, State::Ready(_)));
        states.swap_remove(ready.unwrap_or(0)).0
    }

    pub fn folder_near(&self, near: Option<&Uri>) -> PathBuf {
        let own = near.and_then(path_of).and_then(|path| self.folder_of(&path).map(Path::to_owned));
        let first = || self.folders.first().cloned().or_else(|| std::env::current_dir().ok());
        own.or_else(first).unwrap_or_else(|| ".".into())
    }

    /// The run that a document shows, or else the one that its store would.
    pub fn shown_run(&mut self, near: Option<&Uri>) -> Option<(Store, Run)> {
        let store = self.store_near(near);
        let run =
            near.and_then(|uri| self.view(uri, |view| view.figures.run.clone())).or_else(|| {
                let name = self.settings_for(&store).run.map(|name| name.to_string());
                self.stores.read(&store, |catalog| catalog.run(name.as_deref()))
            });
        Some((store, run?))
    }

    pub fn latest_run(&mut self, store: &Store) -> Option<Run> {
        self.stores.check(store);
        self.stores.read(store, |catalog| catalog.runs())?.pop()
    }

    /// Where a change could alter what the editor shows.
    pub fn watchlist(&self) -> Watchlist {
        let mut list = Watchlist::default();
        list.stores.extend(self.sought().map(|store| store.path().to_owned()));
        for (path, document) in &self.documents {
            let above_store =
                document.sought_in.first().and_then(|(store, _)| store.path().parent());
            let Some(top) = self.folder_of(path).or(above_store) else { continue };
            let between = path.ancestors().skip(1).take_while(|at| at.starts_with(top));
            list.directories.extend(between.map(Path::to_owned));
        }
        list
    }

    pub(super) fn sought(&self) -> impl Iterator<Item = &Store> {
        let of_documents = self.documents.values().flat_map(|document| &document.sought_in);
        of_documents.chain(&self.overviewed).map(|(store, _)| store)
    }
}
