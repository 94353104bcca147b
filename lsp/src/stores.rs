//! The open catalogs, and what to tell the user when one cannot be read.

use memlens_store::{Catalog, Error, Store};
use std::collections::{HashMap, HashSet};
use tower_lsp_server::ls_types::MessageType;

#[derive(Default)]
pub struct Stores {
    open: HashMap<Store, Entry>,
    last_version: u64,
    /// Each problem is told once, however many documents and requests meet it.
    told: HashSet<String>,
    told_empty: bool,
    messages: Vec<(MessageType, String)>,
}

struct Entry {
    catalog: Catalog,
    version: u64,
    has_runs: bool,
}

/// What a store was like when it was last looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Empty,
    Unreadable,
    /// The number changes whenever runs may have come or gone.
    Ready(u64),
}

impl Stores {
    /// Takes microseconds unless the store has changed.
    pub fn check(&mut self, store: &Store) -> State {
        let known = self
            .open
            .remove(store)
            .and_then(|mut entry| Some((entry.catalog.refresh().ok()?, entry)));
        let entry = match known {
            Some((false, entry)) => Ok(entry),
            Some((true, entry)) => self.entry(entry.catalog),
            None => Catalog::open(store).and_then(|catalog| self.entry(catalog)),
        };
        match entry {
            Ok(entry) => {
                let state = if entry.has_runs {
                    State::Ready(entry.version)
                } else if entry.catalog.unreadable().next().is_some() {
                    State::Unreadable
                } else {
                    State::Empty
                };
                self.open.insert(store.clone(), entry);
                state
            }
            Err(Error::Empty { .. }) => State::Empty,
            Err(error) => {
                self.warn(error.to_string());
                State::Unreadable
            }
        }
    }

    fn entry(&mut self, catalog: Catalog) -> Result<Entry, Error> {
        if let Some((_, error)) = catalog.unreadable().last() {
            self.warn(error.to_string());
        }
        let has_runs = !catalog.runs()?.is_empty();
        self.told_empty &= !has_runs;
        self.last_version += 1;
        Ok(Entry { catalog, version: self.last_version, has_runs })
    }

    pub fn catalog(&self, store: &Store) -> Option<&Catalog> {
        self.open.get(store).filter(|entry| entry.has_runs).map(|entry| &entry.catalog)
    }

    /// Reads from a store that [`Self::check`] found ready, and reports a failure.
    pub fn read<T>(
        &mut self,
        store: &Store,
        read: impl FnOnce(&Catalog) -> Result<T, Error>,
    ) -> Option<T> {
        let error = match read(self.catalog(store)?) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        // Opening a catalog again can rebuild it. Once is enough to find out.
        if self.warn(error.to_string()) && matches!(error, Error::DamagedCatalog { .. }) {
            self.open.remove(store);
        }
        None
    }

    /// Closes the catalogs that are no longer wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(&Store) -> bool) {
        self.open.retain(|store, _| is_wanted(store));
    }

    /// Says how to record, unless that was said and no run has been seen since.
    pub fn tell_empty(&mut self, store: &Store) {
        if !std::mem::replace(&mut self.told_empty, true) {
            let message = Error::Empty { store: store.path().into() }.to_string();
            self.messages.push((MessageType::INFO, message));
        }
    }

    pub fn tell(&mut self, level: MessageType, message: String) {
        self.messages.push((level, message));
    }

    /// Changes whenever runs may have come to or gone from any store.
    pub fn version(&self) -> u64 {
        self.last_version
    }

    /// Returns whether the message is new.
    pub fn warn(&mut self, message: String) -> bool {
        let is_new = self.told.insert(message.clone());
        self.messages.extend(is_new.then_some((MessageType::WARNING, message)));
        is_new
    }

    pub fn take_messages(&mut self) -> Vec<(MessageType, String)> {
        std::mem::take(&mut self.messages)
    }
}
