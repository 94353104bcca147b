//! The addresses that some samples span.

use memlens_rows::LINE_BYTES;

/// A span of addresses says little until so many bursts have shown it.
const ENOUGH_BURSTS: u32 = 4;

#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub start: u64,
    pub end: u64,
    pub bursts: u32,
}

impl Extent {
    /// Their bursts may be the same ones.
    pub fn join(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            bursts: self.bursts.max(other.bursts),
        }
    }

    /// The most bytes that the accesses behind the samples are likely to span.
    pub fn limit(self) -> f64 {
        let (bursts, seen) = (f64::from(self.bursts), (self.end - self.start + LINE_BYTES) as f64);
        if self.bursts < ENOUGH_BURSTS {
            f64::INFINITY
        } else {
            seen * (bursts + 1.0) / (bursts - 1.0)
        }
    }
}
