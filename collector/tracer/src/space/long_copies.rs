//! Makes bursts of the long copies in parts of a log that no burst takes. Each may be its site's only one.

use super::{CachedThread, Space, ThreadHandle};
use crate::bursts::{Burst, RARE_LENGTH};
use crate::layout::slot;
use crate::{Attribution, Mode};
use memlens_os::lock;
use memlens_rows::LONG_COPY_BYTES;
use std::sync::atomic::AtomicU64;

impl Space<'_> {
    /// Whether the log of a thread that waits or is stopped may hold one. Asked once for each log.
    pub(super) fn has_logged_long_copy(&self, handle: ThreadHandle) -> bool {
        let block = &self.thread(handle).block;
        let elements = block.get(slot::LOGGED_ELEMENTS);
        block.set(slot::LOGGED_ELEMENTS, 0);
        self.recorder.options.mode == Mode::Counting && elements >= LONG_COPY_BYTES.into()
    }

    /// `rest` is the end of a log.
    pub(super) fn keep_long_copies(&mut self, handle: ThreadHandle, mut rest: &[AtomicU64]) {
        let CachedThread { pid, id: thread, .. } = *self.thread(handle);
        while let Some(from_copy) = self.reader.find_long_copy(rest, &self.cache.probes) {
            let (mut accesses, attribution) = (Vec::new(), Attribution::default());
            rest = self.reader.read(from_copy, &self.cache.probes, &mut accesses, RARE_LENGTH);
            self.note_piece(attribution.clone(), from_copy.len(), accesses.len());
            let time = self.recorder.start.elapsed();
            let burst = Burst { pid, thread, time, weight: 0.0, accesses, attribution };
            lock(&self.recorder.bursts).add_long_copy(burst);
        }
    }
}
