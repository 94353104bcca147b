//! Sets the observer's hooks, and reports the threads that reach them.
//!
//! A function's return is caught at its return address, which gets a hook of its own when it is
//! first seen. So the stack is left alone, and tail calls need no care.

use super::{CachedThread, Space, ThreadHandle};
use crate::layout::{CodeOffset, slot};
use crate::x86::marks::{State, owes};
use crate::{Hit, HookKind, Mode, Moment, Placed, Size};
use memlens_rows::{ModuleId, Stat};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// Calls of reported functions that one thread may be in at once.
const MAX_OPEN_CALLS: usize = 1 << 16;
/// Above every stack pointer.
const NO_CALL: u64 = 1 << 55;

#[derive(Default)]
pub struct Hooks {
    kinds: FxHashMap<u64, Vec<HookKind>>,
    /// How many origins have had their hooks set.
    origins: usize,
    /// Where modules lie, by start: the end, the module, and what is added to its offsets.
    placed: BTreeMap<u64, (u64, ModuleId, u64)>,
}

#[derive(Clone, Copy)]
struct OpenCall {
    tag: u32,
    entered: Duration,
    return_address: u64,
    /// Once it has returned.
    stack_pointer: u64,
}

#[derive(Default)]
pub struct Calls {
    open: Vec<OpenCall>,
    /// The address of the latest report, and where the thread went on from it.
    latest: Option<(u64, CodeOffset)>,
    /// The addresses and stack pointers of reports that a signal will cause to be made again.
    repeats: Vec<(u64, u64)>,
}

impl Calls {
    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }
}

impl Space<'_> {
    /// Sets the hooks of the code that has been found since the last call.
    pub(super) fn set_hooks(&mut self, pid: u32) {
        while let Some(origin) = self.text.origins.get(self.hooks.origins) {
            self.hooks.origins += 1;
            let (range, module) = (origin.range.clone(), origin.module.clone());
            let offset_to_address = origin.place(0).offset.0.wrapping_neg();
            if !module.generated {
                self.forget_replaced(&range, module.id, offset_to_address);
            }
            if module.hooks.is_empty() || self.recorder.options.mode == Mode::Light {
                continue;
            }
            let memory = &self.text.memory;
            self.recorder.observer.placed(&Placed {
                module: module.id,
                pid,
                offset_to_address,
                memory,
            });
            for hook in module.hooks.iter() {
                let address = hook.offset.plus(offset_to_address).0;
                if !range.contains(&address) {
                    continue;
                }
                if let HookKind::Allocator(allocator) = hook.kind {
                    self.cache.hook(address, |actions| actions.allocates = Some(allocator));
                    continue;
                }
                let kinds = self.hooks.kinds.entry(address).or_default();
                kinds.extend(Some(hook.kind).filter(|kind| !kinds.contains(kind)));
                self.cache.hook(address, |actions| actions.reports = true);
            }
        }
    }

    /// Forgets what is known of the other modules that lay where this one does now.
    fn forget_replaced(&mut self, range: &Range<u64>, module: ModuleId, offset_to_address: u64) {
        let placed = &mut self.hooks.placed;
        let overlapping = placed.range(..range.end).rev().take_while(|old| old.1.0 > range.start);
        let gone: Vec<_> = overlapping.map(|(&start, &old)| (start, old)).collect();
        gone.iter().for_each(|(start, _)| _ = placed.remove(start));
        placed.insert(range.start, (range.end, module, offset_to_address));
        let others = gone.iter().filter(|(_, old)| (old.1, old.2) != (module, offset_to_address));
        for range in others.map(|&(start, (end, ..))| start..end) {
            self.hooks.kinds.retain(|address, _| !range.contains(address));
            self.cache.hooks.actions.retain(|address, _| !range.contains(address));
            self.forget_call_sites();
        }
    }

    pub(super) fn expect_return(&self, handle: ThreadHandle) {
        let cached = self.thread(handle);
        let innermost = cached.calls.open.last().map_or(NO_CALL, |call| call.stack_pointer);
        cached.block.set(slot::CALL_ENDS_AT, innermost.wrapping_neg());
    }

    /// Answers a thread that has reached a hook at `address`, and goes on at `onward`.
    pub(super) fn report(&mut self, handle: ThreadHandle, address: u64, onward: CodeOffset) {
        let block = self.thread(handle).block.clone();
        let registers = block.registers();
        let allocator =
            self.cache.hooks.actions.get(&address).and_then(|actions| actions.allocates);
        if let Some(allocator) = allocator.filter(|allocator| allocator.size == Size::Guess) {
            self.guess_size(address, allocator, &registers);
            return self.send(handle, address, self.current_flavor(handle), false);
        }
        let (time, stack_pointer) = (self.recorder.start.elapsed(), block.stack_pointer());
        // A return that comes again finds its call closed.
        let may_repeat = self.hooks.kinds.contains_key(&address);
        let calls = &mut self.thread_mut(handle).calls;
        calls.latest = may_repeat.then_some((address, onward));
        if calls.repeats.pop_if(|repeat| *repeat == (address, stack_pointer)).is_none() {
            let moments = self.moments(handle, address, stack_pointer, time);
            let (CachedThread { pid, id: thread, .. }, memory) =
                (self.thread(handle), &self.text.memory);
            for (tag, moment) in moments {
                let (pid, thread) = (*pid, *thread);
                let hit = Hit { tag, moment, pid, thread, time, address, registers, memory };
                self.recorder.observer.hit(&hit);
            }
        }
        self.expect_return(handle);
        block.answer(self.memory.placement.address(onward));
    }

    fn moments(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        stack_pointer: u64,
        time: Duration,
    ) -> Vec<(u32, Moment)> {
        let (mut moments, mut open) =
            (Vec::new(), std::mem::take(&mut self.thread_mut(handle).calls.open));
        while let Some(call) = open.pop_if(|call| call.stack_pointer <= stack_pointer) {
            let OpenCall { tag, entered, .. } = call;
            let has_returned =
                (call.return_address, call.stack_pointer) == (address, stack_pointer);
            let moment =
                if has_returned { Moment::Return { entered } } else { Moment::Unwound { entered } };
            moments.push((tag, moment));
        }
        for kind in self.hooks.kinds.get(&address).cloned().unwrap_or_default() {
            let tag = match kind {
                HookKind::Function { tag } => tag,
                HookKind::Allocator(_) => continue,
                HookKind::Point { tag } => {
                    moments.push((tag, Moment::Point));
                    continue;
                }
            };
            let return_address = self.text.read_word(stack_pointer).unwrap_or(0);
            let stack_pointer = stack_pointer.wrapping_add(8);
            // A call at the same depth is over, unless it has become this one by a tail call.
            while let Some(ended) = open.pop_if(|call| {
                call.stack_pointer == stack_pointer
                    && (call.tag == tag || call.return_address != return_address)
            }) {
                moments.push((ended.tag, Moment::Unwound { entered: ended.entered }));
            }
            if open.len() == MAX_OPEN_CALLS {
                self.recorder.count(Stat::UnreportedDeepCalls, 1);
                continue;
            }
            moments.push((tag, Moment::Entry));
            open.push(OpenCall { tag, entered: time, return_address, stack_pointer });
            self.cache.hook(return_address, |actions| actions.ends_call = true);
        }
        self.thread_mut(handle).calls.open = open;
        moments
    }

    /// A thread that leaves the cache between its report and the hooked instruction will come back
    /// to the hook, and must not be reported twice.
    pub(super) fn note_repeat(
        &mut self,
        handle: ThreadHandle,
        at: CodeOffset,
        state: State,
        sp: u64,
    ) {
        let cached = self.thread(handle);
        let Some((address, onward)) = cached.calls.latest else { return };
        let is_answered = state.owes & owes::REGISTERS != 0
            && at < self.cache.links.ask_for_target[0]
            && cached.block.get(slot::ANSWER) == self.memory.placement.address(onward);
        let is_past = at >= onward
            && state.done == 0
            && self.cache.marks.at(onward).is_some_and(|mark| mark.block == state.block);
        if is_answered || is_past {
            let repeats = &mut self.thread_mut(handle).calls.repeats;
            // Handlers that never return leave theirs behind.
            repeats.drain(..repeats.len().saturating_sub(16));
            repeats.push((address, sp));
        }
    }
}
