//! Turns threads' counters and timer samples into figures for the program's instructions.

use super::own_time::Time;
use super::visits::Covered;
use super::{Space, ThreadHandle};
use crate::layout::CodeOffset;
use crate::x86::cache::Counter;
use crate::x86::marks::{NO_BLOCK, SETTLED, State, owes};
use crate::x86::pacing;
use crate::{CodePlace, Mode};
use memlens_os::lock;
use memlens_rows::Stat;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const NOT_INTERNED: u32 = u32::MAX;

#[derive(Default)]
pub struct PendingFigures {
    /// For each block, where the profile's indices of its instructions start in `sites`.
    starts: Vec<u32>,
    sites: Vec<u32>,
    passes: Vec<u64>,
    /// By block and instruction.
    cached_time: FxHashMap<(u32, u8), Time>,
    native_time: FxHashMap<CodePlace, Time>,
    /// Times that a thread was sent to native code and did not fault there.
    pub escapes: u64,
    pub covered: Covered,
}

impl Space<'_> {
    /// The profile's indices of a block's instructions.
    fn sites(&mut self, index: u32) -> std::ops::Range<usize> {
        let (figures, block) = (&mut self.figures, &self.cache.blocks[index as usize]);
        figures.starts.resize(self.cache.blocks.len(), NOT_INTERNED);
        if figures.starts[index as usize] == NOT_INTERNED {
            figures.starts[index as usize] = figures.sites.len() as u32;
            let origin = &self.text.origins[block.origin as usize];
            let (place, code) = (origin.place(block.address), self.cache.block_bytes(block));
            lock(&self.recorder.profile).intern(place, code, &mut figures.sites);
        }
        let start = figures.starts[index as usize] as usize;
        start..start + usize::from(block.instructions)
    }

    pub(super) fn site(&mut self, block: u32, instruction: u8) -> u32 {
        let start = self.sites(block).start;
        self.figures.sites[start + usize::from(instruction)]
    }

    /// Adds `count(i)` executions to the instruction at each index `i` of a block.
    fn add_executions(&mut self, handle: ThreadHandle, block: u32, count: &dyn Fn(u8) -> i64) {
        let counted = &self.cache.blocks[block as usize];
        if counted.skips_stub {
            let calls = count(counted.instructions - 1);
            self.add_executions(handle, block - 1, &|_| calls);
        }
        let sites = self.sites(block);
        let mut counts = self.thread(handle).counts;
        let mut profile = lock(&self.recorder.profile);
        for (index, &site) in self.figures.sites[sites].iter().enumerate() {
            profile.add_executions(site, count(index as u8), &mut counts);
        }
        self.thread_mut(handle).counts = counts;
    }

    pub(super) fn add_elements(
        &mut self,
        handle: ThreadHandle,
        block: u32,
        instruction: u8,
        count: u64,
    ) {
        let (site, recorder) = (self.site(block, instruction), self.recorder);
        lock(&recorder.profile).add_elements(
            site,
            count as i64,
            &mut self.thread_mut(handle).counts,
        );
    }

    /// The steps of a thread's counters, which are left zero. Paced ones are given as plain.
    fn take_counters(&self, handle: ThreadHandle) -> Vec<(Counter, i64)> {
        let (kinds, mut wraps) = (&self.cache.counters, 0);
        let counters = self.thread(handle).block.counters(kinds.len());
        let take = |(counter, &kind): (&AtomicU64, &Counter)| {
            let steps = Some(counter.load(Relaxed)).filter(|&steps| steps != 0 || wraps != 0)?;
            counter.store(0, Relaxed);
            match kind {
                Counter::Wraps => wraps = steps.wrapping_neg(),
                Counter::Paced { block, times, step } => {
                    let passes = pacing::passes(steps as u32, std::mem::take(&mut wraps), step);
                    return Some((Counter::Passes { block, from: 0, times }, passes as i64));
                }
                _ => return Some((kind, steps as i64)),
            }
            None
        };
        counters.iter().zip(kinds).filter_map(take).collect()
    }

    /// Moves a thread's counters into the profile.
    pub(super) fn collect_counters(&mut self, handle: ThreadHandle) {
        let counted = self.take_counters(handle);
        self.figures.passes.resize(self.cache.blocks.len(), 0);
        let (mut own, mut added) = (0.0, 0.0);
        for &(counter, steps) in &counted {
            let Counter::Passes { block, times, .. } = counter else { continue };
            let count = steps.wrapping_mul(times.into()).max(0);
            let passes = &mut self.figures.passes[block as usize];
            *passes = passes.saturating_add(count as u64);
            let block = &self.cache.blocks[block as usize];
            own += count as f64 * f64::from(block.instructions);
            added += count as f64 * f64::from(block.added);
        }
        let scale = (self.recorder.options.mode == Mode::Light)
            .then(|| self.scale_of_visit(handle, own, added));
        for (counter, steps) in counted {
            let steps = scale.map_or(steps, |scale| (steps as f64 * scale).round() as i64);
            match counter {
                Counter::Passes { block, from, times } => {
                    let count = steps.wrapping_mul(times.into());
                    self.add_executions(handle, block, &|index| {
                        if index >= from { count } else { 0 }
                    });
                }
                Counter::Elements { block, instruction } => {
                    self.add_elements(handle, block, instruction, steps as u64)
                }
                Counter::Paced { .. } | Counter::Wraps => {}
            }
        }
    }

    /// A block is counted at one point, so a thread that leaves it elsewhere has run more or less.
    pub(super) fn correct_for_leaving(&mut self, handle: ThreadHandle, state: State) {
        let Some(block) = self.cache.blocks.get(state.block as usize) else { return };
        let balanced = [(0, 0), (block.instructions, 1)].contains(&(state.done, state.surplus));
        if block.recorded && !balanced && state.surplus != SETTLED {
            self.add_executions(handle, state.block, &|index| {
                i64::from(index < state.done) - i64::from(state.surplus)
            });
        }
    }

    /// Books a timer sample. Returns whether it was in the cache, or `None` if it was dropped as
    /// the tracer's own.
    pub fn add_time(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        nanoseconds: f64,
    ) -> Option<bool> {
        let Some(position) = self.memory.placement.offset_of(address) else {
            if self.recorder.options.mode != Mode::Light {
                return None;
            }
            let (pid, thread) = (self.thread(handle).pid, self.thread(handle).id);
            if let Some(origin) = self.text.origin(address, pid, thread, self.recorder) {
                let origin = &self.text.origins[origin as usize];
                if !origin.is_recorded(address) {
                    return None;
                }
                let place = origin.place(address);
                self.figures.native_time.entry(place).or_default().add(nanoseconds, true);
            }
            self.thread_mut(handle).stretch.native_ns += nanoseconds;
            return Some(false);
        };
        let (state, instruction) = self.timed_instruction(position)?;
        let time = self.figures.cached_time.entry((state.block, instruction)).or_default();
        time.add(nanoseconds, self.cache.marks.follows_own_instruction(position));
        self.thread_mut(handle).stretch.cached_ns += nanoseconds;
        Some(true)
    }

    /// Books the faults of the instruction at `address` on `data`, unless they are the tracer's own.
    pub fn add_faults(&mut self, address: u64, data: Option<u64>, count: u64) -> Option<()> {
        let position = self
            .memory
            .placement
            .offset_of(address)
            .filter(|_| data.is_none_or(|data| !self.memory.placement.contains(data)))?;
        let state = self.cache.marks.at(position).filter(|state| state.block != NO_BLOCK)?;
        let block = &self.cache.blocks[state.block as usize];
        let instruction = block.recorded.then(|| state.done.min(block.instructions - 1))?;
        let site = self.site(state.block, instruction);
        lock(&self.recorder.profile).add_faults(site, count);
        Some(())
    }

    /// The state at a position, and the index in its block of the instruction whose time that is.
    /// `None` if the time is the tracer's.
    pub(super) fn timed_instruction(&self, position: CodeOffset) -> Option<(State, u8)> {
        let is_stub = self.cache.links.stub_at(position).is_some();
        let state =
            self.cache.marks.at(position).filter(|state| !is_stub && state.block != NO_BLOCK)?;
        let block = &self.cache.blocks[state.block as usize];
        // Logging adds next to nothing to a string instruction or a call, and one can be very long.
        let is_timed = !block.logs || state.owes & (owes::REPEATS | owes::SYSCALL_RCX) != 0;
        (block.recorded && is_timed).then(|| (state, state.done.min(block.instructions - 1)))
    }

    fn added_instructions(&self, block: u32) -> f64 {
        let passes = self.figures.passes.get(block as usize).map_or(0, |&passes| passes).max(1);
        passes as f64 * f64::from(self.cache.blocks[block as usize].added)
    }

    /// Notes what a block's translation has added to its time, or that it had no timer samples.
    fn note_distortion(&mut self, block: u32) {
        let passes = self.figures.passes[block as usize];
        let sites = if passes > 0 { self.sites(block) } else { 0..0 };
        let sites = &self.figures.sites[sites];
        let Some(&last) = sites.last() else { return };
        let mut profile = lock(&self.recorder.profile);
        if self.cache.blocks[block as usize].logs {
            sites.iter().for_each(|&site| profile.add_untimed(site, passes));
        } else {
            profile.add_added(last, self.added_instructions(block));
        }
    }

    /// Moves the timer samples into the profile, once every thread has been removed.
    pub fn finish(&mut self) -> Covered {
        if self.recorder.options.mode == Mode::Counting {
            (0..self.figures.passes.len() as u32).for_each(|block| self.note_distortion(block));
        }
        let mut block_times = FxHashMap::<u32, Time>::default();
        let cached_time = std::mem::take(&mut self.figures.cached_time);
        for (&(block, _), time) in &cached_time {
            block_times.entry(block).or_default().merge(time);
        }
        for ((index, instruction), time) in cached_time {
            let own_share = block_times[&index].own_share(self.added_instructions(index));
            let (site, mut profile) = (self.site(index, instruction), lock(&self.recorder.profile));
            profile.add_time(site, time.own_ns(own_share), time.samples);
            profile.own_shares.insert(site, own_share);
        }
        let mut profile = lock(&self.recorder.profile);
        for (place, time) in self.figures.native_time.drain() {
            match profile.find(place) {
                Some(site) => profile.add_time(site, time.total_ns(), time.samples),
                None => {
                    self.figures.covered.unvisited_ns += time.total_ns();
                    profile.add_unvisited_time(place, time.total_ns(), time.samples);
                }
            }
        }
        drop(profile);
        self.recorder.count(Stat::UnrecordedRseqSections, self.cache.sections.len() as u64);
        self.count_lost_blocks();
        self.recorder.count(Stat::NativeEscapes, self.figures.escapes);
        self.figures.covered
    }
}
