//! Wakes the server when a store may have changed, so that it needs no timer while it is idle.

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::Notify;

#[derive(Default, PartialEq)]
pub struct Watchlist {
    /// They need not exist.
    pub stores: BTreeSet<PathBuf>,
    /// Where a new `.memlens` would be nearer to an open document than its present store.
    pub directories: BTreeSet<PathBuf>,
}

impl Watchlist {
    /// Watches until the result is dropped. A directory that is made later needs a new watch.
    pub fn watch(&self, changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
        // Some systems name the real path in an event, whichever was watched.
        let real = |store: &PathBuf| {
            let top = store.ancestors().find(|top| top.exists())?;
            Some(top.canonicalize().ok()?.join(store.strip_prefix(top).ok()?))
        };
        let stores: Vec<_> =
            self.stores.iter().cloned().chain(self.stores.iter().filter_map(real)).collect();
        let matters = move |path: &PathBuf| {
            path.ends_with(".memlens")
                || stores.iter().any(|store| path.starts_with(store) || store.starts_with(path))
        };
        let on_event = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() && !event.paths.iter().any(&matters) => {}
            _ => changed.notify_one(),
        };
        // Whoever changes the catalog closes it afterwards.
        let kinds = EventKindMask::CREATE
            | EventKindMask::REMOVE
            | EventKindMask::MODIFY_NAME
            | EventKindMask::ACCESS_CLOSE;
        let mut watcher =
            RecommendedWatcher::new(on_event, Config::default().with_event_kinds(kinds))?;
        // Outermost first, so that no directory can appear unseen in between.
        let mut add = |directory: &Path| {
            if directory.is_dir() {
                watcher.watch(directory, RecursiveMode::NonRecursive)
            } else {
                Ok(())
            }
        };
        self.directories.iter().try_for_each(|directory| add(directory))?;
        for store in &self.stores {
            let top = store.ancestors().skip(1).find(|top| top.is_dir());
            let runs = store.join("runs");
            let below = runs.ancestors().take_while(|below| Some(*below) != top);
            Vec::from_iter(below.chain(top)).into_iter().rev().try_for_each(&mut add)?;
        }
        Ok(watcher)
    }
}
