//! Empties threads' logs into bursts and, in exact mode, into the stream of all accesses.

use super::windows::WindowLog;
use super::{CachedThread, Space, ThreadHandle};
use crate::bursts::{Burst, RARE_LENGTH};
use crate::layout::{Flavor, slot};
use crate::recorder::Recorder;
use crate::window_ration::Window;
use crate::x86::thread_block::ThreadBlock;
use crate::{Attribution, Mode, Period};
use memlens_os::lock;
use memlens_rows::{Access, SiteId, Stat, StreamPiece, TOUCH_SITE_SHIFT};
use std::sync::atomic::AtomicU64;

/// Under the time clock the budget never runs out by itself; it only measures the work done.
const ENDLESS: u64 = 1 << 62;
/// A check takes no more than this off the budget at once.
const MAX_OVERDRAFT: i64 = 1 << 15;

/// One thread's place between bursts.
pub struct Sampler {
    half: u32,
    log_start: u32,
    burst: Vec<Access>,
    attribution: Attribution,
    /// What its budget was last set to.
    granted: u64,
    /// The work that the coming burst stands for, as far as it is known.
    stretch: u64,
    /// In exact mode, the words of the log still to pass before the next burst.
    skip: u64,
    /// During an extra burst, the budget that was left for the regular one.
    set_aside: Option<u64>,
    pub window: Option<Window>,
    /// The words of windows since the last burst. They took nothing off the budget.
    pub windowed: u64,
    /// When its latest system call began, as of its last log.
    pub last_call: u64,
}

impl Sampler {
    pub fn new(block: &ThreadBlock, recorder: &Recorder) -> Self {
        let mut sampler = Self {
            half: 0,
            log_start: 0,
            burst: Vec::new(),
            attribution: Attribution::default(),
            granted: 0,
            stretch: 0,
            skip: 0,
            set_aside: None,
            window: None,
            windowed: 0,
            last_call: 0,
        };
        let mut bursts = lock(&recorder.bursts);
        let (first, usual) = (bursts.first_period(), bursts.next_period());
        sampler.grant(block, recorder, first, usual);
        sampler.open_log(block, recorder);
        sampler
    }

    /// Where its log starts, in the process.
    pub fn log_address(&self, block: &ThreadBlock) -> u64 {
        block.address() + u64::from(self.log_start)
    }

    fn grant(&mut self, block: &ThreadBlock, recorder: &Recorder, period: u64, stands_for: u64) {
        (self.granted, self.stretch, self.skip) = match recorder.options.period {
            Period::Loads(_) => (period, stands_for, period),
            Period::Time(_) => (ENDLESS, 0, ENDLESS),
        };
        self.set_aside = None;
        block.set(slot::BUDGET, self.granted);
    }

    fn length(&self, recorder: &Recorder) -> usize {
        let usual = recorder.options.burst as usize;
        if self.set_aside.is_some() { usual.min(RARE_LENGTH) } else { usual }
    }

    fn open_log(&mut self, block: &ThreadBlock, recorder: &Recorder) {
        let wanted = match (recorder.options.mode, self.window) {
            (Mode::Exact, _) => u64::MAX,
            (_, Some(window)) => window.words_left,
            // Most accesses take one word, and in a large program two.
            _ => (self.length(recorder) - self.burst.len()) as u64 * 5 / 4 + 16,
        };
        self.log_start = block.open_log(self.half, wanted);
    }
}

impl Space<'_> {
    /// The copy in which a thread goes on after an interruption.
    pub(super) fn current_flavor(&self, handle: ThreadHandle) -> Flavor {
        let cached = self.thread(handle);
        let in_burst = !cached.sampler.burst.is_empty()
            || cached.sampler.window.is_some()
            || !cached.block.log(cached.sampler.log_start).is_empty();
        if in_burst || self.recorder.options.mode == Mode::Exact {
            Flavor::Tracing
        } else {
            Flavor::Counting
        }
    }

    /// Answers a thread whose log is full, and reads the log while the thread runs on.
    pub(super) fn turn_log(&mut self, handle: ThreadHandle, target: u64) {
        let recorder = self.recorder;
        let cached = self.thread_mut(handle);
        let block = cached.block.clone();
        let words = block.log(cached.sampler.log_start);
        cached.sampler.half ^= 1;
        let exact = recorder.options.mode == Mode::Exact;
        let may_hold_burst = !exact || cached.sampler.skip < words.len() as u64;
        let has_long_copy = self.has_logged_long_copy(handle);
        let window = self.end_window_log(handle, words, has_long_copy);
        let snapshot = self.snapshot(handle, has_long_copy || may_hold_burst && window.is_none());
        if exact || window.is_some() {
            // Without a pause the simulator falls behind, and a thread that spun would slow it.
            if self.thread(handle).sampler.window.is_none() {
                block.set(slot::SPINS, 1);
                self.final_answers += 1;
            }
            self.thread_mut(handle).sampler.open_log(&block, recorder);
            self.send(handle, target, self.current_flavor(handle), false);
            self.read_log(handle, words, window, has_long_copy);
        } else {
            self.read_log(handle, words, None, has_long_copy);
            self.thread_mut(handle).sampler.open_log(&block, recorder);
            self.send(handle, target, self.current_flavor(handle), false);
        }
        self.attribute_bursts(handle, snapshot, words);
    }

    /// Takes what a stopped or waiting thread has logged so far, and ends its burst.
    pub(super) fn close_log(&mut self, handle: ThreadHandle) {
        let cached = self.thread(handle);
        let block = cached.block.clone();
        let words = block.log(cached.sampler.log_start);
        let has_long_copy = self.has_logged_long_copy(handle);
        let window = self.end_window_log(handle, words, has_long_copy);
        let snapshot =
            self.snapshot(handle, has_long_copy || !words.is_empty() && window.is_none());
        self.read_log(handle, words, window, has_long_copy);
        self.attribute_bursts(handle, snapshot, words);
        if !self.thread(handle).sampler.burst.is_empty() {
            self.end_burst(handle);
        }
        let recorder = self.recorder;
        self.thread_mut(handle).sampler.open_log(&block, recorder);
    }

    fn read_log(
        &mut self,
        handle: ThreadHandle,
        mut words: &[AtomicU64],
        window: Option<WindowLog>,
        has_long_copy: bool,
    ) {
        if words.is_empty() {
            return;
        }
        let (recorder, exact) = (self.recorder, self.recorder.options.mode == Mode::Exact);
        for index in self.reader.known()..self.cache.probes.len() {
            let probe = &self.cache.probes[index];
            let site = self.site(probe.block, probe.instruction);
            self.recorder.count(
                Stat::SitesBeyondExactLimit,
                u64::from(site >> (64 - TOUCH_SITE_SHIFT) != 0),
            );
            self.reader.learn(&self.cache.probes[index], SiteId(site), exact);
        }
        let CachedThread { pid, id: thread, fs_base, .. } = *self.thread(handle);
        self.reader.set_fs_base(fs_base);
        if let Some(window) = window {
            self.stream_window_log(handle, words, window);
        }
        if exact {
            let stream = &mut |touches: &[u64]| {
                recorder.observer.stream(StreamPiece { pid, thread, window: None, touches })
            };
            self.reader.read_touches(words, &self.cache.probes, u64::MAX, stream);
        }
        let length = self.thread(handle).sampler.length(recorder);
        while window.is_none() && !words.is_empty() {
            let sampler = &mut self.threads[handle.0].as_mut().expect("looked at above").sampler;
            if exact {
                let rest = self.reader.skip(words, &self.cache.probes, sampler.skip);
                sampler.skip = sampler.skip.saturating_sub((words.len() - rest.len()) as u64);
                words = rest;
            }
            let (words_left, before) = (words.len(), sampler.burst.len());
            words = self.reader.read(words, &self.cache.probes, &mut sampler.burst, length);
            sampler.burst.truncate(length);
            let (attribution, after) = (sampler.attribution.clone(), sampler.burst.len());
            self.note_piece(attribution, words_left, after.saturating_sub(before));
            if after >= length {
                self.end_burst(handle);
                if !exact {
                    break;
                }
            }
        }
        if has_long_copy {
            self.keep_long_copies(handle, words);
        }
        recorder.count(Stat::DamagedLogs, std::mem::take(&mut self.reader.damaged));
    }

    fn end_burst(&mut self, handle: ThreadHandle) {
        self.final_answers += 1;
        let recorder = self.recorder;
        // Only a long copy begins a burst before the budget has run out.
        let follows_long_copies =
            recorder.options.mode == Mode::Counting && self.cache.paces_in_quanta();
        let cached = self.thread_mut(handle);
        let accesses = std::mem::take(&mut cached.sampler.burst);
        let attribution = std::mem::take(&mut cached.sampler.attribution);
        let (pid, thread, length) = (cached.pid, cached.id, accesses.len() as u64);
        let time = recorder.start.elapsed();
        let mut burst = Burst { pid, thread, time, weight: 0.0, accesses, attribution };
        let mut bursts = lock(&recorder.bursts);
        if let Some(budget) = cached.sampler.set_aside.take() {
            bursts.add_rare(burst);
            return cached.block.set(slot::BUDGET, budget);
        }
        let budget = cached.block.get(slot::BUDGET) as i64;
        if follows_long_copies && budget > 0 {
            return bursts.add_long_copy(burst);
        }
        let stretch = cached.sampler.stretch.max(length)
            + std::mem::take(&mut cached.sampler.windowed)
            + budget.clamp(-MAX_OVERDRAFT, 0).unsigned_abs();
        if length > 0 {
            burst.weight = stretch as f64;
            bursts.add(burst);
        }
        // The period runs from the start of one burst to the start of the next.
        let period = bursts.next_period();
        cached.sampler.grant(&cached.block, recorder, period.saturating_sub(length), period);
        drop(bursts);
        if recorder.options.mode == Mode::Counting && length == u64::from(recorder.options.burst) {
            cached.sampler.window = lock(&recorder.windows).advance(stretch, time);
        }
    }

    /// Has a waiting thread take a short extra burst in the loop that it is about to reach. Late
    /// in a run the period is long, and a brief loop would otherwise never be seen.
    pub(super) fn sample_new_loop(&mut self, handle: ThreadHandle) {
        const FIRST_LAPS: u64 = 32;
        let recorder = self.recorder;
        if recorder.options.period != Period::Loads(None)
            || recorder.options.mode != Mode::Counting
            || self.current_flavor(handle) != Flavor::Counting
        {
            return;
        }
        let cached = self.thread_mut(handle);
        let budget = cached.block.get(slot::BUDGET);
        let is_far_off = budget as i64 > 1 << 14;
        if is_far_off
            && cached.sampler.set_aside.is_none()
            && lock(&recorder.bursts).may_take_extra(recorder.start.elapsed())
        {
            cached.sampler.set_aside = Some(budget);
            cached.block.set(slot::BUDGET, FIRST_LAPS);
            cached.sampler.open_log(&cached.block, recorder);
        }
    }

    /// Has every thread start a burst at its next check. A running thread may overwrite the news,
    /// so callers repeat it.
    pub fn start_bursts(&mut self) {
        let exact = self.recorder.options.mode == Mode::Exact;
        for cached in self.threads.iter_mut().flatten() {
            let left = if exact { cached.sampler.skip } else { cached.block.get(slot::BUDGET) };
            if cached.sampler.granted == ENDLESS && (1..=ENDLESS).contains(&left) {
                cached.sampler.stretch = ENDLESS - left;
            }
            cached.sampler.skip = 0;
            cached.block.set(slot::BUDGET, 0);
        }
    }

    /// Has every thread come to the server at its next check, where a closed recorder sends it
    /// back to native code.
    pub fn evict(&self) {
        for cached in self.threads.iter().flatten() {
            cached.block.set(slot::BUDGET, 0);
            cached.block.call_in_log();
        }
    }

    /// Undoes `evict` for a thread that is about to enter the cache again.
    pub(super) fn reset_budget(&mut self, handle: ThreadHandle) {
        let recorder = self.recorder;
        self.thread_mut(handle).sampler.window.iter_mut().for_each(|it| it.words_left = 0);
        self.close_log(handle);
        let mut bursts = lock(&recorder.bursts);
        let (first, usual) = (bursts.first_period(), bursts.next_period());
        let cached = self.thread_mut(handle);
        cached.sampler.grant(&cached.block, recorder, first, usual);
    }
}
