//! Sorts more records than fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

const MEMORY_BYTES: usize = 48 << 20;
const FILE_BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub track: u32,
    pub time: i64,
    pub rank: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    time: i64,
    rank: u64,
    track: u32,
    /// Where the payload's length lies in the arena, with the payload after it.
    offset: u32,
}

impl Entry {
    fn key(&self) -> Key {
        Key { track: self.track, time: self.time, rank: self.rank }
    }
}

/// Records with equal keys keep their order.
pub struct Sorter {
    entries: Vec<Entry>,
    arena: Vec<u8>,
    /// Each is sorted.
    spills: Vec<File>,
    memory_bytes: usize,
}

impl Default for Sorter {
    fn default() -> Self {
        Self { entries: vec![], arena: vec![], spills: vec![], memory_bytes: MEMORY_BYTES }
    }
}

impl Sorter {
    /// The payload is the parts joined.
    #[inline]
    pub fn push(&mut self, Key { track, time, rank }: Key, parts: &[&[u8]]) -> io::Result<()> {
        self.entries.push(Entry { time, rank, track, offset: self.arena.len() as u32 });
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.arena.extend((length as u32).to_le_bytes());
        parts.iter().for_each(|part| self.arena.extend_from_slice(part));
        let used = self.arena.len() + self.entries.len() * size_of::<Entry>();
        if used > self.memory_bytes { self.spill() } else { Ok(()) }
    }

    fn sort(&mut self) {
        // Traces come in long sorted stretches, which the stable sort finds.
        self.entries.sort_by_key(Entry::key);
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let mut out = BufWriter::with_capacity(FILE_BUFFER_BYTES, tempfile::tempfile()?);
        for entry in self.entries.drain(..) {
            let payload = payload(&self.arena, &entry);
            out.write_all(&entry.track.to_le_bytes())?;
            out.write_all(&entry.time.to_le_bytes())?;
            out.write_all(&entry.rank.to_le_bytes())?;
            out.write_all(&(payload.len() as u32).to_le_bytes())?;
            out.write_all(payload)?;
        }
        self.arena.clear();
        let mut file = out.into_inner()?;
        file.rewind()?;
        self.spills.push(file);
        Ok(())
    }

    pub fn drain<E>(
        mut self,
        failed: impl Fn(io::Error) -> E,
        mut take: impl FnMut(Key, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.spills.is_empty() {
            self.sort();
            return self.entries.iter().try_for_each(|e| take(e.key(), payload(&self.arena, e)));
        }
        self.spill().map_err(&failed)?;
        drop((self.entries, self.arena));
        let reader = |file| BufReader::with_capacity(FILE_BUFFER_BYTES, file);
        let mut spills: Vec<_> = self.spills.into_iter().map(reader).collect();
        let mut heads = BinaryHeap::new();
        for (index, spill) in spills.iter_mut().enumerate() {
            heads.extend(read_key(spill).map_err(&failed)?.map(|key| Reverse((key, index))));
        }
        let mut payload = Vec::new();
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index)) = *head;
            let spill = &mut spills[index];
            payload.resize(u32::from_le_bytes(array(spill).map_err(&failed)?) as usize, 0);
            spill.read_exact(&mut payload).map_err(&failed)?;
            take(key, &payload)?;
            match read_key(spill).map_err(&failed)? {
                Some(next) => head.0.0 = next,
                None => _ = std::collections::binary_heap::PeekMut::pop(head),
            }
        }
        Ok(())
    }
}

#[inline]
fn payload<'a>(arena: &'a [u8], entry: &Entry) -> &'a [u8] {
    let (length, rest) = arena[entry.offset as usize..].split_first_chunk().expect("it was pushed");
    &rest[..u32::from_le_bytes(*length) as usize]
}

#[inline]
fn array<const N: usize>(spill: &mut BufReader<File>) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    spill.read_exact(&mut bytes).map(|()| bytes)
}

#[inline]
fn read_key(spill: &mut BufReader<File>) -> io::Result<Option<Key>> {
    if spill.fill_buf()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(Key {
        track: u32::from_le_bytes(array(spill)?),
        time: i64::from_le_bytes(array(spill)?),
        rank: u64::from_le_bytes(array(spill)?),
    }))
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
        assert!(sorter.spills.len() > 10);
        let mut sorted = Vec::new();
        let take = |key, payload: &[u8]| {
            sorted.push((key, payload.to_vec()));
            Ok(())
        };
        sorter.drain(|error| error, take).unwrap();
        expected.sort_by_key(|record| record.0);
        assert_eq!(sorted, expected);
    }
}
