//! Sorted stretches of records in one temporary file, and their merge.

use super::Key;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const WRITE_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 32 << 10;
/// The key, and the length of the payload that follows.
const HEAD_BYTES: usize = 24;

pub(super) struct Spills {
    file: File,
    stretches: Vec<Range<u64>>,
}

impl Spills {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, stretches: Vec::new() })
    }

    pub fn add<'a>(&mut self, sorted: impl Iterator<Item = (Key, &'a [u8])>) -> io::Result<()> {
        let start = self.stretches.last().map_or(0, |last| last.end);
        let mut out = BufWriter::with_capacity(WRITE_BYTES, &self.file);
        for (key, payload) in sorted {
            let sizes = u64::from(key.track) << 32 | payload.len() as u64;
            let head = [key.time.cast_unsigned(), key.rank, sizes].map(u64::to_le_bytes);
            out.write_all(head.as_flattened())?;
            out.write_all(payload)?;
        }
        self.stretches.push(start..out.stream_position()?);
        Ok(())
    }

    /// Of equal keys, that of the earlier stretch comes first.
    pub fn merge<E>(
        self,
        failed: impl Fn(io::Error) -> E,
        mut take: impl FnMut(Key, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let cursor = |unread| Cursor { unread, buffer: Vec::new(), position: 0, length: 0 };
        let mut cursors: Vec<_> = self.stretches.into_iter().map(cursor).collect();
        let mut heads = BinaryHeap::new();
        for (index, cursor) in cursors.iter_mut().enumerate() {
            heads.extend(cursor.key(&self.file).map_err(&failed)?.map(|key| Reverse((key, index))));
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index)) = *head;
            let cursor = &mut cursors[index];
            take(key, cursor.bytes(cursor.length, &self.file).map_err(&failed)?)?;
            match cursor.key(&self.file).map_err(&failed)? {
                Some(next) => head.0.0 = next,
                None => _ = PeekMut::pop(head),
            }
        }
        Ok(())
    }
}

struct Cursor {
    unread: Range<u64>,
    buffer: Vec<u8>,
    position: usize,
    /// Of the payload that comes next.
    length: usize,
}

impl Cursor {
    #[inline]
    fn key(&mut self, file: &File) -> io::Result<Option<Key>> {
        // Every stretch may have a long record, whose room must not stay taken.
        if self.length > READ_BYTES {
            self.buffer = self.buffer[std::mem::take(&mut self.position)..].to_vec();
        }
        if self.position == self.buffer.len() && self.unread.is_empty() {
            return Ok(None);
        }
        let words = self.bytes(HEAD_BYTES, file)?.as_chunks().0;
        let [time, rank, sizes] = [words[0], words[1], words[2]].map(u64::from_le_bytes);
        self.length = sizes as u32 as usize;
        Ok(Some(Key { track: (sizes >> 32) as u32, time: time.cast_signed(), rank }))
    }

    #[inline]
    fn bytes(&mut self, count: usize, file: &File) -> io::Result<&[u8]> {
        if self.buffer.len() - self.position < count {
            self.refill(count, file)?;
        }
        self.position += count;
        Ok(&self.buffer[self.position - count..self.position])
    }

    #[cold]
    fn refill(&mut self, count: usize, mut file: &File) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        let kept = self.buffer.len();
        let more = (count.max(READ_BYTES) as u64).min(self.unread.end - self.unread.start);
        self.buffer.resize(kept + more as usize, 0);
        file.seek(SeekFrom::Start(self.unread.start))?;
        self.unread.start += more;
        file.read_exact(&mut self.buffer[kept..])
    }
}
