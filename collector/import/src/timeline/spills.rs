//! Sorted stretches of records in one temporary file, and their merge.

use crate::{ImportError, Result};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const WRITE_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub track: u32,
    pub time: i64,
    pub rank: u64,
}

pub fn temporary_file_error(cause: io::Error) -> ImportError {
    let cause = format!("cannot keep the events there: {cause}");
    ImportError::at(std::env::temp_dir().display(), cause)
}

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
    pub fn merge(self, mut take: impl FnMut(Key, &[u8]) -> Result<()>) -> Result<()> {
        let open =
            |unread| BufReader::with_capacity(READ_BYTES, Stretch { file: &self.file, unread });
        let mut stretches: Vec<_> = self.stretches.into_iter().map(open).collect();
        let (mut heads, mut payload) = (BinaryHeap::new(), Vec::new());
        for (index, stretch) in stretches.iter_mut().enumerate() {
            heads.extend(read_head(stretch, index).map_err(temporary_file_error)?);
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index, length)) = *head;
            payload.resize(length, 0);
            stretches[index].read_exact(&mut payload).map_err(temporary_file_error)?;
            take(key, &payload)?;
            match read_head(&mut stretches[index], index).map_err(temporary_file_error)? {
                Some(next) => *head = next,
                None => _ = PeekMut::pop(head),
            }
        }
        Ok(())
    }
}

/// A record's key, its stretch, and the length of the payload that follows.
type Head = Reverse<(Key, usize, usize)>;

#[inline]
fn read_head(stretch: &mut BufReader<Stretch<'_>>, index: usize) -> io::Result<Option<Head>> {
    if stretch.buffer().is_empty() && stretch.get_ref().unread.is_empty() {
        return Ok(None);
    }
    let mut words = [[0; 8]; 3];
    stretch.read_exact(words.as_flattened_mut())?;
    let [time, rank, sizes] = words.map(u64::from_le_bytes);
    let key = Key { track: (sizes >> 32) as u32, time: time.cast_signed(), rank };
    Ok(Some(Reverse((key, index, sizes as u32 as usize))))
}

struct Stretch<'a> {
    file: &'a File,
    unread: Range<u64>,
}

impl Read for Stretch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.unread.start))?;
        let count = self.file.take(self.unread.end - self.unread.start).read(buffer)?;
        self.unread.start += count as u64;
        Ok(count)
    }
}
