//! Takes the records of allocations from the threads, and plays them into the block map.
//!
//! A ring has two halves, so that the thread fills one while the other is read.

use super::Tracker;
use super::block_map::NO_ALLOCATION;
use crate::layout::allocations::*;
use crate::layout::slot;
use crate::space::{Space, ThreadHandle};
use crate::x86::thread_block::ThreadBlock;
use crate::x86::tick_clock::ticks;
use crate::{Data, Mode};
use memlens_os::lock;
use memlens_rows::Stat;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Larger reservations are left to `/proc/PID/maps`, since marking one takes time by its size.
const MAX_BLOCK_BYTES: u64 = 1 << 38;
/// In place of a cursor. No word of a log lies there.
pub const EARLIER_LOG: u32 = u32::MAX;
/// In place of a node: the range was unmapped.
const UNMAPPED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Record {
    address: u64,
    size: u64,
    node: u32,
    /// The low half of the thread's place in its log of accesses.
    pub cursor: u32,
    time: u64,
}

impl Record {
    fn read(words: &[AtomicU64]) -> Self {
        let word = |index: u32| words[index as usize].load(Relaxed);
        let (node, cursor) = ((word(CURSOR_AND_NODE) >> 32) as u32, word(CURSOR_AND_NODE) as u32);
        Self { address: word(ADDRESS), size: word(SIZE), node, cursor, time: word(TIME) }
    }
}

/// The recorder's side of a thread's ring, in offsets of its block.
pub struct Ring {
    half: u32,
    taken: u32,
    /// How often the table of call stacks had changed when the thread last asked for one.
    pub(super) version: u64,
}

impl Ring {
    pub fn new(block: &ThreadBlock) -> Self {
        block.set(slot::RING_HEAD, 0);
        Self::open(block, slot::RING)
    }

    fn open(block: &ThreadBlock, half: u32) -> Self {
        block.half_word(slot::RING_HEAD).store(half, Relaxed);
        // Two places stay free: for the pending allocation, and for an unmapping within it.
        block.set(slot::RING_LIMIT, (half + HALF_BYTES - 2 * RECORD_BYTES).into());
        Self { half, taken: half, version: 0 }
    }

    fn head(&self, block: &ThreadBlock) -> u32 {
        let head = block.half_word(slot::RING_HEAD).load(Acquire) / RECORD_BYTES * RECORD_BYTES;
        head.clamp(self.taken, self.half + HALF_BYTES)
    }

    fn take(&mut self, block: &ThreadBlock) -> Stretch {
        let head = self.head(block);
        Stretch { block: block.clone(), offsets: std::mem::replace(&mut self.taken, head)..head }
    }
}

/// Records that stay as they are until the server has turned the ring twice.
pub struct Stretch {
    block: ThreadBlock,
    offsets: Range<u32>,
}

impl Stretch {
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let words = self.block.words(self.offsets.start, self.offsets.len() / 8);
        words.chunks_exact(RECORD_BYTES as usize / 8).map(Record::read)
    }
}

pub struct Taken {
    pub own: Stretch,
    pub others: Vec<Stretch>,
}

impl Tracker {
    #[inline]
    pub fn apply(&mut self, record: Record, data: &mut Data) {
        let Record { address, size, node, .. } = record;
        // Failures give zero, an error number or minus one.
        if !(4096..1 << 47).contains(&address) || size > MAX_BLOCK_BYTES {
            return;
        }
        let id = self.call_sites.allocation_id(node);
        match data.allocations.get_mut(usize::from(id)) {
            Some(allocation) => {
                allocation.blocks += 1;
                allocation.bytes = allocation.bytes.saturating_add(size);
                allocation.largest_bytes = allocation.largest_bytes.max(size);
            }
            None => self.call_sites.nameless += u64::from(node != UNMAPPED),
        }
        if size > 0 {
            self.blocks
                .assign(address..address + size, if node == UNMAPPED { NO_ALLOCATION } else { id });
        }
    }

    /// Applies the records of several threads in order of time.
    pub fn merge(
        &mut self,
        own: impl Iterator<Item = Record>,
        others: &[Stretch],
        data: &mut Data,
    ) {
        if others.is_empty() {
            return own.for_each(|record| self.apply(record, data));
        }
        let mut records: Vec<Record> = own.collect();
        others.iter().for_each(|other| records.extend(other.records()));
        records.sort_by_key(|record| record.time);
        records.into_iter().for_each(|record| self.apply(record, data));
    }
}

impl Space<'_> {
    /// From the second thread on, records need their times.
    pub fn note_siblings(&self, handle: ThreadHandle) {
        let first = self.threads.iter().flatten().take(2);
        if first.clone().count() > 1 {
            first
                .chain([self.thread(handle)])
                .for_each(|cached| cached.block.set(slot::HAS_SIBLINGS, 1));
        }
    }

    pub(super) fn ring_is_full(&self, handle: ThreadHandle) -> bool {
        let cached = self.thread(handle);
        u64::from(cached.ring.head(&cached.block)) >= cached.block.get(slot::RING_LIMIT)
    }

    /// Takes all threads' records, and gives an empty ring to the one that is stopped or waiting.
    pub(super) fn take_records(&mut self, handle: ThreadHandle) -> Taken {
        let cached = self.thread_mut(handle);
        let own = cached.ring.take(&cached.block);
        cached.block.set(slot::PENDING_CURSOR, EARLIER_LOG.into());
        if own.offsets.end > cached.ring.half {
            let other_half = 2 * slot::RING + HALF_BYTES - cached.ring.half;
            cached.ring = Ring::open(&cached.block, other_half);
        }
        // A thread that waits with a burst has its turn next, and its records go with its accesses.
        let has_bursts = self.recorder.options.mode != Mode::Exact;
        let mut others = Vec::new();
        for cached in self.threads.iter_mut().flatten() {
            let mut head = cached.ring.head(&cached.block);
            if head == cached.ring.taken {
                continue;
            }
            let start = cached.ring.taken;
            if has_bursts && cached.block.is_asking() {
                let log_start = cached.sampler.log_address(&cached.block) as u32;
                let all = Stretch { block: cached.block.clone(), offsets: start..head };
                let before = all
                    .records()
                    .take_while(|record| [log_start, EARLIER_LOG].contains(&record.cursor))
                    .count();
                let is_handing_in = self.cache.links.hands_in_log(cached.block.request());
                head = if is_handing_in { start + before as u32 * RECORD_BYTES } else { head };
            }
            cached.ring.taken = head;
            others.push(Stretch { block: cached.block.clone(), offsets: start..head });
        }
        Taken { own, others }
    }

    pub(super) fn apply_all(&mut self, taken: Taken) {
        self.data.merge(taken.own.records(), &taken.others, &mut lock(&self.recorder.data));
    }

    pub(super) fn apply_records_so_far(&mut self) {
        let threads = self.threads.iter_mut().flatten();
        let all: Vec<Stretch> = threads.map(|cached| cached.ring.take(&cached.block)).collect();
        self.data.merge(std::iter::empty(), &all, &mut lock(&self.recorder.data));
    }

    /// Notes that a waiting thread is about to unmap a range, in order with its accesses.
    pub fn note_unmapping(&mut self, handle: ThreadHandle, address: u64, size: u64) {
        if self.ring_is_full(handle) {
            let taken = self.take_records(handle);
            self.apply_all(taken);
        }
        let cached = self.thread(handle);
        let (block, head) = (&cached.block, cached.ring.head(&cached.block));
        let time = block.get(slot::HAS_SIBLINGS) * ticks();
        let marked = u64::from(UNMAPPED) << 32 | u64::from(block.get(slot::CURSOR) as u32);
        let size = size.min(MAX_BLOCK_BYTES).next_multiple_of(4096);
        for (word, value) in
            [(ADDRESS, address), (SIZE, size), (CURSOR_AND_NODE, marked), (TIME, time)]
        {
            block.set(head + word * 8, value);
        }
        block.half_word(slot::RING_HEAD).store(head + RECORD_BYTES, Relaxed);
    }

    /// The blocks that a forked child starts with.
    pub fn copy_blocks(&mut self) -> super::BlockMap {
        self.apply_records_so_far();
        let mut blocks = self.data.blocks.clone();
        blocks.coarse = 0;
        blocks
    }

    pub fn set_blocks(&mut self, blocks: super::BlockMap) {
        self.data.blocks = blocks;
    }

    pub fn count_lost_blocks(&self) {
        self.recorder.count(Stat::CoarselyPlacedBlocks, self.data.blocks.coarse);
        self.recorder.count(Stat::UntrackedAllocations, self.data.call_sites.nameless);
    }
}
