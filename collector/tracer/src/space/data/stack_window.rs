//! The part of a stack that the unwinder reads.

use std::fs::File;
use std::os::unix::fs::FileExt;

const LIVE_BYTES: usize = 8192;

pub struct StackWindow {
    start: u64,
    bytes: Vec<u8>,
    /// The thread stands still, so more can be read. Otherwise this is a copy from earlier.
    is_live: bool,
    /// A word was asked for that the copy lacks.
    pub has_run_out: bool,
}

impl StackWindow {
    pub fn live() -> Self {
        Self { is_live: true, ..Self::copied(0, Vec::new()) }
    }

    pub fn copied(start: u64, bytes: Vec<u8>) -> Self {
        Self { start, bytes, is_live: false, has_run_out: false }
    }

    pub fn word(&mut self, memory: &File, address: u64) -> Option<u64> {
        if address.wrapping_sub(self.start) >= (self.bytes.len() as u64).saturating_sub(7) {
            if !self.is_live {
                self.has_run_out = true;
                return None;
            }
            self.bytes.resize(LIVE_BYTES - address as usize % 4096, 0);
            let length = memory.read_at(&mut self.bytes, address).unwrap_or(0);
            self.bytes.truncate(length);
            self.start = address;
        }
        Some(u64::from_le_bytes(*self.bytes[(address - self.start) as usize..].first_chunk()?))
    }
}
