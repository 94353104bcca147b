//! Puts records in order of time. perf copies one processor's buffer after another, so a sample
//! can come before the mapping that it lies in.

use crate::Result;
use std::ops::Range;

/// Old files have no marks between rounds. Beyond this, the older half of the records goes on.
const MAX_WAITING_BYTES: usize = 48 << 20;
const MAX_WAITING_RECORDS: usize = 1 << 20;
/// For a piece of a trace, which goes after all else of its round.
pub const END_OF_ROUND: u64 = u64::MAX;

struct Waiting {
    time: u64,
    /// Where it is in the file, for messages.
    position: u64,
    bytes: Range<u32>,
}

#[derive(Default)]
pub struct TimeOrder {
    waiting: Vec<Waiting>,
    bytes: Vec<u8>,
    spare: Vec<u8>,
    latest: u64,
    /// Once a whole further round has been read, no earlier record can come.
    latest_of_last_round: u64,
}

/// Takes a record and its position.
pub type Take<'a> = &'a mut dyn FnMut(&[u8], u64) -> Result<()>;

impl TimeOrder {
    pub fn push(&mut self, time: u64, position: u64, record: &[u8], take: Take<'_>) -> Result<()> {
        if time != END_OF_ROUND {
            self.latest = self.latest.max(time);
        }
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(record);
        self.waiting.push(Waiting { time, position, bytes: start..self.bytes.len() as u32 });
        while self.bytes.len() > MAX_WAITING_BYTES || self.waiting.len() > MAX_WAITING_RECORDS {
            self.sort();
            self.release(self.waiting.len().div_ceil(2), take)?;
        }
        Ok(())
    }

    pub fn end_round(&mut self, take: Take<'_>) -> Result<()> {
        let safe = std::mem::replace(&mut self.latest_of_last_round, self.latest);
        self.sort();
        self.release(self.waiting.partition_point(|record| record.time <= safe), take)
    }

    pub fn finish(&mut self, take: Take<'_>) -> Result<()> {
        self.sort();
        self.release(self.waiting.len(), take)
    }

    fn sort(&mut self) {
        // Each buffer is in order already, which a merge sort makes use of.
        self.waiting.sort_by_key(|record| record.time);
        self.waiting.iter_mut().for_each(|record| record.time = record.time.min(self.latest));
    }

    fn release(&mut self, count: usize, take: Take<'_>) -> Result<()> {
        let bytes_of =
            |record: &Waiting| &self.bytes[record.bytes.start as usize..record.bytes.end as usize];
        for record in self.waiting.drain(..count) {
            take(bytes_of(&record), record.position)?;
        }
        self.spare.clear();
        for record in &mut self.waiting {
            let start = self.spare.len() as u32;
            self.spare.extend_from_slice(bytes_of(record));
            record.bytes = start..self.spare.len() as u32;
        }
        std::mem::swap(&mut self.bytes, &mut self.spare);
        Ok(())
    }
}
