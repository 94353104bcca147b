//! The text of the project's files as it was when the program started.

use super::module::Origin;
use super::source_text::{MAX_RUN_BYTES, NamedBy, Source};
use memlens_os::lock;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

/// Which files the run will touch is not known yet, so all that debug info names are read.
#[derive(Debug)]
pub struct RunSources {
    pub started: SystemTime,
    is_over: AtomicBool,
    kept: Mutex<KeptSources>,
}

#[derive(Debug, Default)]
struct KeptSources {
    /// By normalized path.
    sources: FxHashMap<String, Source>,
    bytes: u64,
}

impl RunSources {
    pub fn new(started: SystemTime) -> Self {
        Self { started, is_over: AtomicBool::new(false), kept: Mutex::default() }
    }

    /// From now on, reading ahead gains nothing.
    pub(super) fn end_run(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// Reads the file now, if it is the project's and there is room.
    pub(super) fn keep(&self, path: &str, origin: &Origin) {
        let (is_kept, bytes) = {
            let kept = lock(&self.kept);
            (kept.sources.contains_key(path), kept.bytes)
        };
        // Only a module that was built during the run can have another version of a kept file.
        if is_kept && origin.modified.is_none_or(|built| built <= self.started) {
            return;
        }
        let room = MAX_RUN_BYTES.saturating_sub(bytes);
        if let Some(Ok(source)) = Source::read(path, origin, NamedBy::Recording, room) {
            let kept = &mut *lock(&self.kept);
            match kept.sources.entry(path.to_owned()) {
                Entry::Occupied(mut first) => {
                    first.get_mut().is_rebuilt |= first.get().text != source.text
                }
                Entry::Vacant(place) => kept.bytes += place.insert(source).text.len() as u64,
            }
        }
    }

    pub(super) fn take(&self, path: &str) -> Option<Source> {
        lock(&self.kept).sources.remove(path)
    }
}
