//! Finds the owners and callers of the accesses in bursts that were read from a log.
//!
//! Only what the thread could change is taken while it waits. The rest is done as it runs on.

use super::rings::{EARLIER_LOG, Record, Taken};
use super::stack::Stack;
use super::stack_window::StackWindow;
use crate::layout::slot;
use crate::space::{Space, ThreadHandle};
use crate::{Attribution, BlockKind, FrameRegisters, Owner};
use memlens_os::lock;
use memlens_rows::{Access, AccessKind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The stores of an allocator that is making a block of this size are taken to fill it.
const LONG_TO_FILL: u64 = 16 << 10;

/// A stretch of a log that went into a burst.
pub struct Piece {
    attribution: Attribution,
    /// The words of the log from its start on.
    words_left: usize,
    accesses: usize,
}

/// A thread as it was at the end of its log.
pub struct ThreadSnapshot {
    stack: Stack,
    stack_pointer: Option<u64>,
    /// The allocation that was under way throughout the log, as a long `calloc` or `realloc` is.
    filling: Option<Owner>,
    taken: Taken,
    /// The low half of the address of the log's end.
    cursor: u32,
}

impl Space<'_> {
    /// Looks at a thread that is stopped or waiting, before its log is read and opened anew.
    pub fn snapshot(&mut self, handle: ThreadHandle, may_hold_burst: bool) -> ThreadSnapshot {
        let block = self.thread(handle).block.clone();
        self.data.regions.begin_look();
        let frame = (may_hold_burst && block.is_asking()).then(|| FrameRegisters {
            ip: block.get(slot::TARGET),
            sp: block.stack_pointer(),
            bp: block.frame_pointer(),
        });
        let stack = frame.zip(self.recorder.observer.unwinder());
        ThreadSnapshot {
            stack: stack
                .map(|(frame, unwinder)| self.unwind(handle, frame, unwinder, StackWindow::live()))
                .unwrap_or_default(),
            stack_pointer: frame.map(|frame| frame.sp),
            filling: frame.and_then(|frame| self.filling(handle, frame.sp)),
            taken: self.take_records(handle),
            cursor: block.get(slot::CURSOR) as u32,
        }
    }

    fn filling(&self, handle: ThreadHandle, stack_pointer: u64) -> Option<Owner> {
        let block = &self.thread(handle).block;
        let returns_at = block.get(slot::PENDING_SP);
        let is_under_way = block.half_word(slot::PENDING_KEY).load(Relaxed) != 0
            && block.get(slot::PENDING_SIZE) >= LONG_TO_FILL
            && returns_at > stack_pointer
            && self.text.read_word(returns_at - 8) == Some(block.get(slot::PENDING_RETURN));
        let log_start = self.thread(handle).sampler.log_address(block) as u32;
        let is_throughout =
            [log_start, EARLIER_LOG].contains(&(block.get(slot::PENDING_CURSOR) as u32));
        let id = self.data.call_sites.allocation_id(block.get(slot::PENDING_NODE) as u32);
        let kind = lock(&self.recorder.data).allocations.get(usize::from(id))?.kind;
        (is_under_way && is_throughout && kind == BlockKind::Heap)
            .then_some(Owner::Allocation(id.into()))
    }

    /// Notes that the log's last `words_left` words begin with so many accesses of a burst.
    pub fn note_piece(&mut self, attribution: Attribution, words_left: usize, accesses: usize) {
        if accesses > 0 && self.recorder.observer.unwinder().is_some() {
            self.data.pieces.push(Piece { attribution, words_left, accesses });
        }
    }

    /// Plays the allocations that the snapshot holds, and fills in the pieces of `log` on the way.
    pub fn attribute_bursts(
        &mut self,
        handle: ThreadHandle,
        snapshot: ThreadSnapshot,
        log: &[AtomicU64],
    ) {
        let pieces = std::mem::take(&mut self.data.pieces);
        self.reader.returns.clear();
        let Some(first) = pieces.first() else { return self.apply_all(snapshot.taken) };
        let ThreadSnapshot { stack, stack_pointer, filling, taken, cursor } = snapshot;
        let words_left = |record: &Record| match record.cursor {
            EARLIER_LOG => usize::MAX,
            at => cursor.wrapping_sub(at) as usize / 8,
        };
        let mut records = taken.own.records().peekable();
        let earlier = std::iter::from_fn(|| records.next_if(|r| words_left(r) >= first.words_left));
        self.data.merge(earlier, &taken.others, &mut lock(&self.recorder.data));

        let mut log = &log[log.len() - first.words_left..];
        let (mut accesses, mut owners, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let mut wanted = 0;
        while !log.is_empty() {
            let piece = pieces.get(starts.len());
            if let Some(piece) = piece.filter(|piece| piece.words_left >= log.len()) {
                starts.push(accesses.len());
                wanted = accesses.len() + piece.accesses;
                continue;
            }
            while let Some(record) = records.next_if(|record| words_left(record) >= log.len()) {
                self.data.apply(record, &mut lock(&self.recorder.data));
            }
            let until = records.peek().map_or(0, words_left).max(piece.map_or(0, |p| p.words_left));
            let (stretch, rest) = log.split_at(log.len() - until);
            self.reader.read(stretch, &self.cache.probes, &mut accesses, usize::MAX);
            let sampled =
                accesses.get(owners.len()..wanted.min(accesses.len())).unwrap_or_default();
            self.find_owners(handle, sampled, stack_pointer, &mut owners);
            owners.resize(accesses.len(), Owner::Unknown);
            log = rest;
        }
        // Damage was counted at the first reading.
        self.reader.damaged = 0;
        self.data.merge(records, &[], &mut lock(&self.recorder.data));

        for (owner, access) in owners.iter_mut().zip(&accesses) {
            *owner = filling.filter(|_| access.kind == AccessKind::Store).unwrap_or(*owner);
        }
        let callers = self.callers(handle, stack, &accesses, wanted.min(accesses.len()));
        let all: Vec<_> = owners.into_iter().zip(callers).collect();
        for (piece, start) in pieces.iter().zip(starts) {
            piece.attribution.extend(all.get(start..start + piece.accesses).unwrap_or_default());
        }
    }

    fn find_owners(
        &mut self,
        handle: ThreadHandle,
        accesses: &[Access],
        sp: Option<u64>,
        owners: &mut Vec<Owner>,
    ) {
        let blocks: Vec<_> = {
            let data = lock(&self.recorder.data);
            let block = |access: &Access| {
                let id = self.data.blocks.get(access.addr.0)?;
                Some((u32::from(id), data.allocations[usize::from(id)].kind))
            };
            accesses.iter().map(block).collect()
        };
        for (access, block) in accesses.iter().zip(blocks) {
            owners.push(self.owner(handle, access.addr.0, block, sp));
        }
    }
}
