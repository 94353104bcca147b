//! Streams the logs of a thread that is in a [window](crate::window_ration).

use super::{CachedThread, Space, ThreadHandle};
use crate::Attribution;
use crate::bursts::{Burst, RARE_LENGTH};
use crate::layout::slot;
use memlens_os::lock;
use memlens_rows::{LONG_COPY_BYTES, Stat, StreamPiece, StreamWindow};
use std::sync::atomic::AtomicU64;

/// A log is cut short after so many touches. A few words can stand for gigabytes that were copied.
const MOST_TOUCHES: u64 = 1 << 20;

/// One log of a window.
#[derive(Clone, Copy)]
pub struct WindowLog {
    /// `None` if a later window has begun.
    window: Option<StreamWindow>,
    is_last: bool,
    /// It may then hold bursts, as each long copy begins one.
    pub has_long_copy: bool,
}

impl Space<'_> {
    /// Books the log of a thread that waits or is stopped. `None` if it was in no window.
    pub(super) fn end_window_log(
        &mut self,
        handle: ThreadHandle,
        log: &[AtomicU64],
    ) -> Option<WindowLog> {
        let recorder = self.recorder;
        let CachedThread { block, sampler, .. } = self.thread_mut(handle);
        let has_long_copy = block.get(slot::LOGGED_ELEMENTS) >= LONG_COPY_BYTES.into();
        block.set(slot::LOGGED_ELEMENTS, 0);
        let mut window = sampler.window.take()?;
        let now = recorder.start.elapsed();
        let is_latest = lock(&recorder.windows).charge(&mut window, log.len() as u64, now);
        sampler.window = Some(window).filter(|it| it.words_left > 0 && !has_long_copy);
        Some(WindowLog {
            window: is_latest.then_some(window.row),
            is_last: sampler.window.is_none(),
            has_long_copy,
        })
    }

    pub(super) fn read_window_log(
        &mut self,
        handle: ThreadHandle,
        log: &[AtomicU64],
        of: WindowLog,
    ) {
        let (recorder, probes) = (self.recorder, &self.cache.probes);
        let CachedThread { pid, id: thread, .. } = *self.thread(handle);
        if of.window.is_some() {
            let mut count = 0;
            let mut stream = |touches: &[u64]| {
                count += touches.len() as u64;
                recorder.observer.stream(StreamPiece { pid, thread, window: of.window, touches })
            };
            self.reader.read_touches(log, probes, MOST_TOUCHES, &mut stream);
            of.is_last.then(|| stream(&[]));
            recorder.count(Stat::AccessesInWindows, count);
        }
        recorder.count(Stat::DamagedLogs, std::mem::take(&mut self.reader.damaged));
        let mut rest = if of.has_long_copy { log } else { &[] };
        while let Some(from_copy) = self.reader.find_long_copy(rest, &self.cache.probes) {
            let (mut accesses, attribution) = (Vec::new(), Attribution::default());
            rest = self.reader.read(from_copy, &self.cache.probes, &mut accesses, RARE_LENGTH);
            self.note_piece(attribution.clone(), from_copy.len(), accesses.len());
            let time = recorder.start.elapsed();
            let burst = Burst { pid, thread, time, weight: 0.0, accesses, attribution };
            lock(&recorder.bursts).add_long_copy(burst);
        }
    }
}
