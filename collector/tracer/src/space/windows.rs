//! Streams the logs of a thread that is in a [window](crate::window_ration).

use super::{CachedThread, Space, ThreadHandle};
use crate::layout::slot;
use memlens_os::lock;
use memlens_rows::{Stat, StreamPiece, StreamWindow};
use std::sync::atomic::AtomicU64;

/// A log is cut short after so many touches. A few words can stand for gigabytes that were copied.
const MOST_TOUCHES: u64 = 1 << 20;

/// One log of a window.
#[derive(Clone, Copy)]
pub struct WindowLog {
    /// `None` if a later window has begun.
    window: Option<StreamWindow>,
    is_last: bool,
}

impl Space<'_> {
    /// Books the log of a thread that waits or is stopped. `None` if it was in no window. A long copy
    /// ends a window, since its lines are not all handed on.
    pub(super) fn end_window_log(
        &mut self,
        handle: ThreadHandle,
        log: &[AtomicU64],
        has_long_copy: bool,
    ) -> Option<WindowLog> {
        let recorder = self.recorder;
        let CachedThread { block, sampler, .. } = self.thread_mut(handle);
        let last_call = block.get(slot::CALL_BEGAN);
        let has_called = std::mem::replace(&mut sampler.last_call, last_call) != last_call;
        let mut window = sampler.window.take()?;
        let (words, now) = (log.len() as u64, recorder.start.elapsed());
        let is_latest = lock(&recorder.windows).charge(&mut window, words, has_called, now);
        sampler.windowed += words;
        sampler.window = Some(window).filter(|it| it.words_left > 0 && !has_long_copy);
        Some(WindowLog {
            window: is_latest.then_some(window.row),
            is_last: sampler.window.is_none(),
        })
    }

    pub(super) fn stream_window_log(
        &mut self,
        handle: ThreadHandle,
        log: &[AtomicU64],
        of: WindowLog,
    ) {
        let (recorder, WindowLog { window, is_last }) = (self.recorder, of);
        let CachedThread { pid, id: thread, .. } = *self.thread(handle);
        if window.is_none() {
            return;
        }
        let mut count = 0;
        let mut stream = |touches: &[u64]| {
            count += touches.len() as u64;
            recorder.observer.stream(StreamPiece { pid, thread, window, touches })
        };
        self.reader.read_touches(log, &self.cache.probes, MOST_TOUCHES, &mut stream);
        if is_last {
            stream(&[]);
        }
        recorder.count(Stat::AccessesInWindows, count);
    }
}
