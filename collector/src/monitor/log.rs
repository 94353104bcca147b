//! Keeps a run's events as they come, and gives them back in order of time.
//!
//! They are compressed in memory, to a few bytes each. Writing them to disk would disturb the very
//! I/O that is measured.

use super::events::{Event, What};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::ops::Range;

const MAX_EVENTS: usize = 40_000_000;
/// So many are sorted together.
const BATCH_EVENTS: usize = 1 << 17;
/// A call is reported when it ends but dated by its start, so a long one has its block unpacked
/// early. Small blocks keep that cheap.
const BLOCK_EVENTS: usize = 1 << 12;
const ZSTD_LEVEL: i32 = 1;

/// A file's names have the time of the call that they belong to, and must come before it.
type SortKey = (u64, bool);

fn order(event: &Event) -> SortKey {
    (event.time, !matches!(event.what, What::Named { .. }))
}

#[derive(Default)]
pub struct Log {
    /// Not yet looked at by [`super::live::Live`].
    pub fresh: Vec<Event>,
    unpacked: Vec<Event>,
    blocks: Vec<PackedEvents>,
    count: usize,
    /// `--delay` and `--duration`. Outside them, only what names things is kept.
    pub window: Range<u64>,
    pub dropped: u64,
}

/// Events in order, each with the time since the one before.
struct PackedEvents {
    first: SortKey,
    compressed: Box<[u8]>,
}

impl Log {
    pub fn push(&mut self, event: Event) {
        if event.time < self.window.end && self.count >= MAX_EVENTS {
            self.dropped += 1;
        } else if self.window.contains(&event.time) {
            self.fresh.push(event);
        }
    }

    pub fn push_always(&mut self, event: Event) {
        if event.time < self.window.end {
            self.fresh.push(event);
        }
    }

    /// Takes an event that has been looked at.
    pub fn keep(&mut self, event: Event) {
        self.count += 1;
        self.unpacked.push(event);
        if self.unpacked.len() >= BATCH_EVENTS {
            self.pack();
        }
    }

    fn pack(&mut self) {
        self.unpacked.sort_by_key(order);
        for events in self.unpacked.chunks_mut(BLOCK_EVENTS) {
            match PackedEvents::pack(events) {
                Ok(block) => self.blocks.push(block),
                Err(_) => self.dropped += events.len() as u64,
            }
        }
        self.unpacked.clear();
    }

    /// Events of one time come in the order in which they were kept.
    pub fn replay<E: From<io::Error>>(
        &mut self,
        mut take: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        self.pack();
        let mut blocks = std::mem::take(&mut self.blocks);
        let mut open: Vec<Vec<Event>> = blocks.iter().map(|_| Vec::new()).collect();
        let firsts = blocks.iter().enumerate().map(|(index, block)| Reverse((block.first, index)));
        let mut heads: BinaryHeap<_> = firsts.collect();
        while let Some(mut head) = heads.peek_mut() {
            let index = head.0.1;
            let events = &mut open[index];
            if events.is_empty() {
                *events = blocks[index].unpack()?;
                events.reverse();
            }
            events.pop().map(&mut take).transpose()?;
            if let Some(next) = events.last() {
                head.0.0 = order(next);
            } else {
                events.shrink_to_fit();
                PeekMut::pop(head);
            }
        }
        Ok(())
    }
}

impl PackedEvents {
    /// The events are sorted and not empty. Their times are spoiled.
    fn pack(events: &mut [Event]) -> io::Result<Self> {
        let first = order(&events[0]);
        let mut previous = first.0;
        for event in events.iter_mut() {
            event.time -= std::mem::replace(&mut previous, event.time);
        }
        let bytes = postcard::to_allocvec(events).map_err(io::Error::other)?;
        Ok(Self { first, compressed: zstd::bulk::compress(&bytes, ZSTD_LEVEL)?[..].into() })
    }

    fn unpack(&mut self) -> io::Result<Vec<Event>> {
        let bytes = zstd::decode_all(&*std::mem::take(&mut self.compressed))?;
        let mut events: Vec<Event> = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
        let mut time = self.first.0;
        for event in &mut events {
            time += event.time;
            event.time = time;
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_back_as_a_stable_sort_leaves_them() {
        // Every thousandth is a long call, which began at the start.
        let time = |n: u32| if n % 1000 == 7 { 5 } else { u64::from(n / 3 + n * 7 % 50) };
        let mut expected: Vec<_> = (0..BATCH_EVENTS as u32 * 2 + 9).map(|n| (time(n), n)).collect();
        let mut log = Log::default();
        for &(time, thread) in &expected {
            log.keep(Event { time, pid: 1, thread, what: What::Runs });
        }
        assert!(log.blocks.len() > 2 && log.unpacked.len() == 9);
        let mut replayed = Vec::new();
        let take = |event: Event| {
            replayed.push((event.time, event.thread));
            io::Result::Ok(())
        };
        log.replay(take).unwrap();
        expected.sort_by_key(|&(time, _)| time);
        assert!(replayed == expected);
    }
}
