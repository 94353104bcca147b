//! The server's whole state: folders, settings, stores and open documents. Nothing here waits for
//! the client.

use crate::{
    document::{Document, path_of},
    features::{self, View},
    figures::Figures,
    matching::{self, Subject},
    settings::{Abilities, Settings},
    stores::{State, Stores},
};
use memlens_store::Store;
use serde_json::Value;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};
use tower_lsp_server::ls_types::{
    MessageType, PublishDiagnosticsParams, TextDocumentContentChangeEvent, Uri,
};

/// Something to tell the client unasked.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Message(MessageType, String),
    Diagnostics(PublishDiagnosticsParams),
    /// Hints and lenses are out of date although no document changed.
    Refresh,
}

#[derive(Default)]
pub struct Workspace {
    pub abilities: Abilities,
    pub settings: Settings,
    pub stores: Stores,
    /// From the command line.
    store: Option<PathBuf>,
    folders: Vec<PathBuf>,
    documents: HashMap<PathBuf, Document>,
    diagnostics: Vec<PublishDiagnosticsParams>,
    needs_refresh: bool,
}

impl Workspace {
    pub fn new(store: Option<PathBuf>) -> Self {
        Self { store, ..Self::default() }
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn change_folders(&mut self, added: &[Uri], removed: &[Uri]) {
        self.folders
            .retain(|folder| !removed.iter().filter_map(path_of).any(|gone| gone == *folder));
        self.folders.extend(added.iter().filter_map(path_of));
        self.reload();
    }

    pub fn configure(&mut self, value: &Value) {
        match Settings::parse(value) {
            Ok(Some(settings)) if settings != self.settings => {
                self.settings = settings;
                self.reload();
            }
            Ok(_) => {}
            Err(message) => _ = self.stores.warn(message),
        }
    }

    pub fn open(&mut self, uri: Uri, text: &str, version: i32) {
        let Some(path) = path_of(&uri) else { return };
        let mut document = Document::new(uri, path.clone(), text, Some(version));
        document.diagnostics =
            self.documents.remove(&path).map(|old| old.diagnostics).unwrap_or_default();
        self.update(&mut document);
        self.diagnose(&mut document);
        self.documents.insert(path, document);
    }

    pub fn edit(&mut self, uri: &Uri, changes: &[TextDocumentContentChangeEvent], version: i32) {
        let Some(mut document) = path_of(uri).and_then(|path| self.documents.remove(&path)) else {
            return;
        };
        document.edit(changes, self.abilities.encoding);
        document.version = Some(version);
        self.diagnose(&mut document);
        self.documents.insert(document.path.clone(), document);
    }

    pub fn close(&mut self, uri: &Uri) {
        if let Some(mut document) = path_of(uri).and_then(|path| self.documents.remove(&path)) {
            document.figures = None;
            self.diagnose(&mut document);
        }
    }

    /// Answers from a document's current figures; `None` if it has none. A document that is not
    /// open is read from disk.
    pub fn view<T>(&mut self, uri: &Uri, answer: impl FnOnce(&View<'_>) -> T) -> Option<T> {
        let path = path_of(uri)?;
        self.follow_stores(&path);
        if let Some(document) = self.documents.get(&path) {
            return self.view_of(document).as_ref().map(answer);
        }
        let text = matching::read(&path)?;
        let mut document = Document::new(uri.clone(), path, &text, None);
        self.update(&mut document);
        self.view_of(&document).as_ref().map(answer)
    }

    pub fn has_documents(&self) -> bool {
        !self.documents.is_empty()
    }

    /// Picks up the runs that have come and gone.
    pub fn poll(&mut self) {
        for path in Vec::from_iter(self.documents.keys().cloned()) {
            self.follow_stores(&path);
        }
        let sought = || self.documents.values().flat_map(|document| &document.sought_in);
        self.stores.retain(|store| sought().any(|(sought, _)| sought == store));
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let messages = self.stores.take_messages().into_iter();
        let messages = messages.map(|(level, text)| Notice::Message(level, text));
        let diagnostics = self.diagnostics.drain(..).map(Notice::Diagnostics);
        let refresh = std::mem::take(&mut self.needs_refresh).then_some(Notice::Refresh);
        messages.chain(diagnostics).chain(refresh).collect()
    }

    /// Where figures for a file may be, best first. A library's file lies outside the project, so
    /// the stores of all folders follow the file's own.
    pub fn stores_for(&self, path: Option<&Path>) -> Vec<Store> {
        let base = self.folders.first().map_or(Path::new("."), PathBuf::as_path);
        let configured = self.settings.store.as_ref().map(|store| base.join(store));
        let discover =
            |directory| Store::discover(configured.as_deref().or(self.store.as_deref()), directory);
        let own = path.and_then(Path::parent).map(discover).filter(Store::exists);
        let folders = self.folders.iter().map(PathBuf::as_path);
        let directories =
            path.and_then(|path| self.folder_of(path)).into_iter().chain(folders).chain([base]);
        let mut stores = Vec::from_iter(own);
        for store in directories.map(discover) {
            if !stores.contains(&store) {
                stores.push(store);
            }
        }
        stores
    }

    fn folder_of(&self, path: &Path) -> Option<&Path> {
        let holders = self.folders.iter().filter(|folder| path.starts_with(folder));
        holders.max_by_key(|folder| folder.as_os_str().len()).map(PathBuf::as_path)
    }

    fn view_of<'a>(&'a self, document: &'a Document) -> Option<View<'a>> {
        let Document { uri, text, figures, .. } = document;
        let figures = figures.as_ref()?;
        Some(View {
            uri,
            text,
            figures,
            catalog: self.stores.catalog(&figures.store),
            settings: &self.settings,
            abilities: self.abilities,
        })
    }

    fn reload(&mut self) {
        self.documents.values_mut().for_each(|document| document.sought_in.clear());
        self.poll();
    }

    fn follow_stores(&mut self, path: &Path) {
        let Some((path, mut document)) = self.documents.remove_entry(path) else { return };
        if self.update(&mut document) {
            self.needs_refresh = true;
            self.diagnose(&mut document);
        }
        self.documents.insert(path, document);
    }

    /// Loads the document's figures again if its stores have changed, and returns whether any
    /// figures came or went.
    fn update(&mut self, document: &mut Document) -> bool {
        let stores = self.stores_for(Some(&document.path)).into_iter();
        let states: Vec<_> =
            stores.map(|store| (store.clone(), self.stores.check(&store))).collect();
        if states == document.sought_in {
            return false;
        }
        if states.iter().all(|(_, state)| *state == State::Empty) {
            self.stores.tell_empty(&states[0].0);
        }
        // Without a folder, the project is where its store is.
        let above_store = states[0].0.path().parent().filter(|top| document.path.starts_with(top));
        let folder = self.folder_of(&document.path).or(above_store).map(Path::to_owned);
        let (path, text, settings) = (&document.path, &document.text, &self.settings);
        let subject =
            Subject { path, text, folder: folder.as_deref(), folders: &self.folders, settings };
        let mut figures = states.iter().find_map(|(store, _)| {
            self.stores.read(store, |catalog| Figures::load(catalog, &subject))?
        });
        let previous = document.figures.take();
        let has_changed = previous.is_some() || figures.is_some();
        // A tracker that has seen the edits knows more than a new one.
        if let Some((previous, figures)) = previous.zip(figures.as_mut())
            && previous.tracker.recorded().keys() == figures.tracker.recorded().keys()
        {
            figures.tracker = previous.tracker;
        }
        (document.figures, document.sought_in) = (figures, states);
        has_changed
    }

    fn diagnose(&mut self, document: &mut Document) {
        let diagnostics =
            self.view_of(document).as_ref().map(features::diagnostics).unwrap_or_default();
        if diagnostics != document.diagnostics {
            document.diagnostics.clone_from(&diagnostics);
            let (uri, version) = (document.uri.clone(), document.version);
            self.diagnostics.push(PublishDiagnosticsParams { uri, diagnostics, version });
        }
    }
}
