//! Counts how often a file has been written anew. Its own times tell only of the last change.

use WriteHistory::*;
use inotify::{EventMask, Inotify, WatchMask};
use rustc_hash::FxHashMap;
use std::fs::File;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum WriteHistory {
    Unwritten,
    FirstRewrite,
    /// The first writer has closed it, and nothing has happened since.
    RewrittenOnce,
    ChangedAgain,
}

#[derive(Default)]
pub struct Rewrites {
    inotify: Option<Inotify>,
    /// By watch.
    states: FxHashMap<i32, WriteHistory>,
}

impl Rewrites {
    /// `None` if the user's limits allow no more watches.
    pub fn watch(&mut self, file: &File) -> Option<i32> {
        self.inotify = self.inotify.take().or_else(|| Inotify::init().ok());
        let changes = WatchMask::MODIFY | WatchMask::ATTRIB | WatchMask::CLOSE_WRITE;
        let path = memlens_os::procfs::own_path(file);
        let watch = self.inotify.as_ref()?.watches().add(path, changes).ok()?;
        self.states.insert(watch.get_watch_descriptor_id(), Unwritten);
        Some(watch.get_watch_descriptor_id())
    }

    /// Whether the file had its first contents at some moment. `has_changed_since` says whether its
    /// last change came after that moment.
    pub fn was_unwritten(&mut self, watch: i32, has_changed_since: bool) -> bool {
        self.catch_up();
        match self.states.get(&watch) {
            Some(Unwritten) => true,
            Some(FirstRewrite | RewrittenOnce) => has_changed_since,
            Some(ChangedAgain) | None => false,
        }
    }

    fn catch_up(&mut self) {
        let mut buffer = [0; 4096];
        while let Some(Ok(events)) = self.inotify.as_mut().map(|it| it.read_events(&mut buffer)) {
            for event in events {
                if event.mask.contains(EventMask::Q_OVERFLOW) {
                    self.states.clear();
                }
                if let Some(state) = self.states.get_mut(&event.wd.get_watch_descriptor_id()) {
                    *state = match *state {
                        RewrittenOnce | ChangedAgain => ChangedAgain,
                        _ if event.mask.contains(EventMask::CLOSE_WRITE) => RewrittenOnce,
                        _ if event.mask.contains(EventMask::MODIFY) => FirstRewrite,
                        unchanged => unchanged,
                    };
                }
            }
        }
    }
}
