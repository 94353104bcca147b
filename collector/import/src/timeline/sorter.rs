//! Sorts more records than fit in memory. A second thread sorts and writes each full buffer while
//! the next one fills.

use super::spills::{Key, Spills, temporary_file_error};
use crate::Result;
use std::io;
use std::thread::JoinHandle;

/// Of each of the two buffers.
const MEMORY_BYTES: usize = 12 << 20;

#[derive(Clone, Copy)]
struct SortEntry {
    time: i64,
    rank: u64,
    track: u32,
    /// Where the payload's length lies in the arena, with the payload after it.
    offset: u32,
}

impl SortEntry {
    fn key(&self) -> Key {
        Key { track: self.track, time: self.time, rank: self.rank }
    }
}

#[derive(Default)]
struct SortBuffer {
    entries: Vec<SortEntry>,
    arena: Vec<u8>,
}

impl SortBuffer {
    fn sorted(&mut self) -> impl Iterator<Item = (Key, &[u8])> {
        // Traces come in long sorted stretches, which the stable sort finds.
        self.entries.sort_by_key(SortEntry::key);
        self.entries.iter().map(|entry| {
            let record = &self.arena[entry.offset as usize..];
            let (length, rest) = record.split_first_chunk().expect("it was pushed");
            (entry.key(), &rest[..u32::from_le_bytes(*length) as usize])
        })
    }
}

/// Records with equal keys keep their order.
pub struct Sorter {
    filling: SortBuffer,
    /// Gives back the file, and its buffer emptied.
    spilling: Option<JoinHandle<io::Result<(Spills, SortBuffer)>>>,
    memory_bytes: usize,
}

impl Default for Sorter {
    fn default() -> Self {
        Self { filling: SortBuffer::default(), spilling: None, memory_bytes: MEMORY_BYTES }
    }
}

impl Sorter {
    /// The payload is the parts joined.
    #[inline]
    pub fn push(&mut self, Key { track, time, rank }: Key, parts: &[&[u8]]) -> Result<()> {
        let SortBuffer { entries, arena } = &mut self.filling;
        entries.push(SortEntry { time, rank, track, offset: arena.len() as u32 });
        let length: usize = parts.iter().map(|part| part.len()).sum();
        arena.extend((length as u32).to_le_bytes());
        for part in parts.iter().filter(|part| !part.is_empty()) {
            arena.extend_from_slice(part);
        }
        let used = arena.len() + entries.len() * size_of::<SortEntry>();
        if used > self.memory_bytes { self.spill().map_err(temporary_file_error) } else { Ok(()) }
    }

    /// Waits for the buffer that is being written.
    fn spilled(&mut self) -> io::Result<Option<(Spills, SortBuffer)>> {
        let outcome = self.spilling.take().map(JoinHandle::join);
        outcome.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).transpose()
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let first = || Spills::new().map(|spills| (spills, SortBuffer::default()));
        let (mut spills, empty) = self.spilled()?.map_or_else(first, Ok)?;
        let mut full = std::mem::replace(&mut self.filling, empty);
        let write = move || {
            spills.add(full.sorted())?;
            full.entries.clear();
            full.arena.clear();
            Ok((spills, full))
        };
        let thread = std::thread::Builder::new().name("sorter".into()).spawn(write);
        self.spilling = Some(thread.map_err(|cause| {
            io::Error::new(cause.kind(), format!("no thread can be started to sort them: {cause}"))
        })?);
        Ok(())
    }

    pub fn drain(mut self, mut take: impl FnMut(Key, &[u8]) -> Result<()>) -> Result<()> {
        let Some((mut spills, _)) = self.spilled().map_err(temporary_file_error)? else {
            return self.filling.sorted().try_for_each(|(key, payload)| take(key, payload));
        };
        spills.add(self.filling.sorted()).map_err(temporary_file_error)?;
        drop(self);
        spills.merge(take)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilling_gives_the_order_of_a_stable_sort() {
        let key = |n: u32| Key { track: n * 7 % 3, time: i64::from(n * 31 % 17) - 8, rank: 0 };
        let mut expected: Vec<_> = (0..500).map(|n| (key(n), n.to_string().into_bytes())).collect();
        let mut sorter = Sorter { memory_bytes: 1000, ..Sorter::default() };
        expected.iter().for_each(|(key, payload)| sorter.push(*key, &[payload]).unwrap());
        assert!(sorter.spilling.is_some() && sorter.filling.entries.len() < 50);
        let mut sorted = Vec::new();
        let take = |key, payload: &[u8]| {
            sorted.push((key, payload.to_vec()));
            Ok(())
        };
        sorter.drain(take).unwrap();
        expected.sort_by_key(|record| record.0);
        assert_eq!(sorted, expected);
    }
}
