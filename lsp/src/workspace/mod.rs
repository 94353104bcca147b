//! The server's whole state: folders, settings, stores and open documents. Nothing here waits for
//! the client.

mod runs;

use crate::{
    document::{Document, path_of},
    features::{self, View},
    figures::Figures,
    matching::{self, Subject},
    places::{Alignments, Places},
    settings::{Abilities, Settings},
    stores::{State, Stores},
};
use itertools::Itertools;
use memlens_store::Store;
use serde_json::Value;
use std::{
    collections::{HashMap, HashSet},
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
    /// Its document and line.
    pub last_hotspot: Option<(Uri, u32)>,
    /// Files that show the results of commands, and are removed when the server ends.
    pub results: Vec<tempfile::TempPath>,
    /// From the command line.
    store: Option<PathBuf>,
    folders: Vec<PathBuf>,
    documents: HashMap<PathBuf, Document>,
    choices: HashMap<Store, runs::Choice>,
    /// The folders' stores, for an editor that shows them while no document is open.
    overviewed: Vec<(Store, State)>,
    /// With the version of the stores that they are for.
    alignments: (u64, Alignments),
    diagnostics: Vec<PublishDiagnosticsParams>,
    needs_refresh: bool,
}

impl Workspace {
    pub fn new(store: Option<PathBuf>) -> Self {
        Self { store, ..Self::default() }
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
                for choice in self.choices.values_mut() {
                    choice.run.take_if(|_| settings.run != self.settings.run);
                    choice.baseline.take_if(|_| settings.baseline != self.settings.baseline);
                }
                self.settings = settings;
                self.reload();
            }
            Ok(_) => {}
            Err(message) => _ = self.stores.warn(message.to_string()),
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
        let was_garbled = document.is_garbled;
        document.edit(changes, version, self.abilities.encoding);
        if document.is_garbled && !was_garbled {
            let name = document.path.display();
            self.stores.warn(format!(
                "edits of {name} came out of order. Open it again to see its figures"
            ));
        }
        self.needs_refresh |= document.is_garbled != was_garbled;
        self.diagnose(&mut document);
        self.documents.insert(document.path.clone(), document);
        self.follow_references(uri);
    }

    /// Moves the related locations that point into an edited document.
    fn follow_references(&mut self, edited: &Uri) {
        let refers = |document: &&Document| {
            let related = document.diagnostics.iter().flat_map(|found| &found.related_information);
            let mut files = related.flatten().map(|related| path_of(&related.location.uri));
            document.uri != *edited && files.any(|file| file == path_of(edited))
        };
        let paths =
            Vec::from_iter(self.documents.values().filter(refers).map(|found| found.path.clone()));
        for path in paths {
            let Some(mut document) = self.documents.remove(&path) else { continue };
            self.diagnose(&mut document);
            self.documents.insert(path, document);
        }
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

    pub fn places(&self) -> Places<'_> {
        Places {
            documents: &self.documents,
            folders: &self.folders,
            settings: &self.settings,
            encoding: self.abilities.encoding,
            alignments: &self.alignments.1,
        }
    }

    /// Picks up the runs that have come and gone.
    pub fn poll(&mut self) {
        for path in Vec::from_iter(self.documents.keys().cloned()) {
            self.follow_stores(&path);
        }
        if self.abilities.shows_overview {
            let states = self.states_for(None);
            self.needs_refresh |= states != self.overviewed;
            self.overviewed = states;
        }
        let sought: HashSet<_> = self.sought().cloned().collect();
        self.stores.retain(|store| sought.contains(store));
    }

    fn states_for(&mut self, path: Option<&Path>) -> Vec<(Store, State)> {
        let stores = self.stores_for(path).into_iter();
        let states = stores.map(|store| (store.clone(), self.stores.check(&store))).collect();
        if self.alignments.0 != self.stores.version() {
            self.alignments = (self.stores.version(), Alignments::default());
        }
        states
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
    fn stores_for(&self, path: Option<&Path>) -> Vec<Store> {
        let base = self.folders.first().map_or(Path::new("."), PathBuf::as_path);
        let discover = |directory| match &self.settings.store {
            // A cloned project can bring both its settings and the store that they name.
            Some(store) if store.is_relative() => Store::found_at(base.join(store)),
            store => Store::discover(store.as_deref().or(self.store.as_deref()), directory),
        };
        let own = path.and_then(Path::parent).map(discover).filter(Store::exists);
        let folders = self.folders.iter().map(PathBuf::as_path);
        let directories =
            path.and_then(|path| self.folder_of(path)).into_iter().chain(folders).chain([base]);
        own.into_iter().chain(directories.map(discover)).unique().collect()
    }

    fn folder_of(&self, path: &Path) -> Option<&Path> {
        let holders = self.folders.iter().filter(|folder| path.starts_with(folder));
        holders.max_by_key(|folder| folder.as_os_str().len()).map(PathBuf::as_path)
    }

    fn view_of<'a>(&'a self, document: &'a Document) -> Option<View<'a>> {
        let Document { uri, text, figures, .. } = document;
        let figures = figures.as_ref().filter(|_| !document.is_garbled)?;
        Some(View {
            uri,
            text,
            figures,
            catalog: self.stores.catalog(&figures.store),
            settings: &self.settings,
            abilities: self.abilities,
            places: self.places(),
        })
    }

    fn reload(&mut self) {
        self.documents.values_mut().for_each(|document| document.sought_in.clear());
        self.overviewed.clear();
        self.alignments.1 = Alignments::default();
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
        let states = self.states_for(Some(&document.path));
        if states == document.sought_in {
            return false;
        }
        if states.iter().all(|(_, state)| *state == State::Empty) {
            self.stores.tell_empty(&states[0].0);
        }
        // Without a folder, the project is where its store is.
        let above_store = states[0].0.path().parent().filter(|top| document.path.starts_with(top));
        let folder = self.folder_of(&document.path).or(above_store).map(Path::to_owned);
        // The old rows go before the new ones come, since a long file has many.
        let previous = document.figures.take().map(|figures| figures.tracker);
        let (path, text, folder) = (&document.path, &document.text, folder.as_deref());
        let mut figures = states.iter().find_map(|(store, _)| {
            let settings = &self.settings_for(store);
            let subject = Subject { path, text, folder, folders: &self.folders, settings };
            self.stores.read(store, |catalog| Figures::load(catalog, &subject))?
        });
        let has_changed = previous.is_some() || figures.is_some();
        // A tracker that has seen the edits knows more than a new one.
        if let Some((previous, figures)) = previous.zip(figures.as_mut())
            && previous.recorded().keys() == figures.tracker.recorded().keys()
        {
            figures.tracker = previous;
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
