//! What the bursts are made of, once they are indexed.

use crate::address_space::LINE_BITS;
use crate::regions::Piece;
use memlens_rows::LINE_BYTES;
use std::ops::Range;

/// One memory operand of one executed instruction. A read and a write of the same operand are one.
#[derive(Debug, Clone, Copy)]
pub struct Event {
    /// The address, with the number of its address space above it.
    pub address: u64,
    pub site: u32,
    pub size: u32,
    pub burst: u32,
    /// Numbers the first line that it touches.
    pub line: u32,
    pub loads: bool,
    pub stores: bool,
    pub is_second_operand: bool,
    /// Whether estimates for its site should use it.
    pub counts: bool,
    /// Whether it is in the second half of its burst, and so has some history.
    pub is_late: bool,
}

impl Event {
    pub fn is_prefetch(&self) -> bool {
        !self.loads && !self.stores
    }

    /// Numbers the operands of all sites.
    pub fn channel(&self) -> usize {
        self.site as usize * 2 + usize::from(self.is_second_operand)
    }

    pub fn piece(&self) -> Piece {
        Piece { start: self.address, end: self.address + u64::from(self.size) }
    }

    /// A bit for each byte that it touches of its first line.
    pub fn bytes_of_line(&self) -> u64 {
        (u64::MAX >> (64 - self.size.min(64))) << (self.address % LINE_BYTES)
    }

    /// How many lines it stands for: more than one only for the range of a string instruction.
    pub fn lines(&self) -> u32 {
        (self.size >> LINE_BITS).max(1)
    }
}

/// The events of one burst.
#[derive(Debug, Clone)]
pub struct BurstEvents {
    pub events: Range<usize>,
    pub id: u32,

    pub thread: u32,
    pub time_ns: Option<u64>,

    /// Counts the weighted bursts of its thread.
    pub ordinal: u32,
    pub weight: f64,
}
