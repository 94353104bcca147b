//! Removes the caches that killed recorders have left in a process.

use super::Session;
use crate::layout::{CODE_BYTES, Placement, THREAD_BYTES, THREADS_START};
use crate::x86::abi::USER_CODE_SEGMENT;
use crate::x86::call_routine::Routine;
use crate::x86::registers::Registers;
use memlens_os::procfs::{self, Mapping, read_words};
use memlens_os::ptrace::{self, Event, Order};
use std::fs::File;

/// How far above a stack pointer the frame of a running signal handler is looked for.
const HANDLER_STACK_PAGES: u64 = 16;

/// Each is two mappings of one nameless memfd: the data, then the code.
fn caches(mappings: &[Mapping]) -> impl Iterator<Item = Placement> {
    let is_cache =
        |mapping: &&Mapping| mapping.path == "/memfd: (deleted)" && mapping.offset == CODE_BYTES;
    mappings.iter().enumerate().filter(move |(_, data)| is_cache(data)).filter_map(|(at, data)| {
        let has_code = mappings.get(at + 1).is_some_and(|code| code.inode == data.inode);
        // A recorder that was killed between its two calls has mapped it all as data.
        let bytes = data.range.end - data.range.start;
        let blocks = bytes.checked_sub(THREADS_START + if has_code { 0 } else { CODE_BYTES })?;
        let threads = blocks.is_multiple_of(THREAD_BYTES).then_some(blocks / THREAD_BYTES)?;
        Some(Placement { data: data.range.start, threads: threads as u32 })
    })
}

/// Whether a thread at `position` runs in a cache, or will return to it from a signal handler or
/// from the rest of a call.
fn uses(cache: Placement, memory: &File, [stack_pointer, position]: [u64; 2]) -> bool {
    let first_page = stack_pointer & !4095;
    let pages = (0..HANDLER_STACK_PAGES).map(|page| first_page + page * 4096);
    let stack: Vec<u64> = pages.map_while(|page| read_words(memory, page, 512)).flatten().collect();
    // In a signal's frame the flags and the segments follow the address to return to, and in a
    // call's the stack pointer does, which is just above.
    let leads_back = |(words, address): (&[u64], u64)| {
        address >= stack_pointer
            && cache.offset_of(words[0]).is_some()
            && (words[2] as u16 == USER_CODE_SEGMENT
                || words[1].wrapping_sub(address) < Routine::STACK_BYTES)
    };
    cache.contains(position) || stack.windows(3).zip((first_page..).step_by(8)).any(leads_back)
}

/// What a killed recorder has left of a stopped thread's state.
pub enum Leftover {
    /// Its GS base, which it does not use any more.
    SegmentBase,
    /// It is still in the cache, and has yet to notice.
    Position,
}

pub fn leftover(thread: u32, registers: &Registers) -> Option<Leftover> {
    let mappings = procfs::mappings(thread);
    let is_in_cache = |address| caches(&mappings).any(|cache| cache.contains(address));
    let is_mapped = |address| mappings.iter().any(|mapping| mapping.range.contains(&address));
    let base = registers.block_address();
    // Once the cache is removed, only the alignment shows that the base was a block's.
    let was_block = is_in_cache(base) || base.is_multiple_of(1 << 20) && !is_mapped(base);
    if is_in_cache(registers.position()) {
        Some(Leftover::Position)
    } else {
        was_block.then_some(Leftover::SegmentBase)
    }
}

impl Session<'_, '_> {
    /// The caches that no thread is in, where the stopped `thread` is about to map a new one. A
    /// thread that has left one never goes back.
    pub(super) fn abandoned_caches(
        &mut self,
        thread: u32,
        registers: &Registers,
    ) -> Vec<Placement> {
        let mut found: Vec<_> = caches(&procfs::mappings(thread)).collect();
        let Some(memory) = found.first().and_then(|_| procfs::memory(thread).ok()) else {
            return Vec::new();
        };
        let space = self.tasks[&thread].space;
        let others =
            self.tasks.iter().filter(|&(&other, task)| task.space == space && other != thread);
        let others: Vec<u32> = others.map(|(&other, _)| other).collect();
        let places = others.into_iter().map(|other| self.place_of(other));
        for place in places.chain([Some([registers.stack_pointer(), registers.position()])]) {
            found.retain(|&cache| place.is_some_and(|place| !uses(cache, &memory, place)));
        }
        found
    }

    /// A thread's stack pointer and position. One that runs has to be stopped for that.
    fn place_of(&mut self, thread: u32) -> Option<[u64; 2]> {
        procfs::resting_place(thread).or_else(|| {
            ptrace::order(Order::Interrupt, thread, 0).ok()?;
            let event = ptrace::wait(thread)?;
            self.backlog.push((thread, event));
            let registers = Registers::of(thread).ok().filter(|_| event != Event::Birth)?;
            Some([registers.stack_pointer(), registers.position()])
        })
    }
}
