//! Memory instructions and the accesses that they made.

use super::{Basis, Counts, LocationId, ModuleAddress, ModuleId, RuntimeAddress, SiteId};
use crate::row;
use crate::table::{Datum, scalars};

row! {
    /// A memory instruction that ran.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct Site in "sites" {
        pub id: SiteId => narrow,
        pub module: ModuleId,
        pub ip: ModuleAddress,
        pub instruction: String,
        pub location: LocationId => narrow,
        /// An instruction that reads and writes counts as both. A repeated string instruction counts
        /// each element, a gather each active lane. A software prefetch is neither.
        pub loads: u64,
        pub stores: u64,
        /// Whether the two counts were counted or estimated.
        pub basis: Basis,
    }
}

impl Site {
    pub fn counts(&self) -> Counts {
        Counts { loads: self.loads, stores: self.stores }
    }

    pub fn accesses(&self) -> u64 {
        self.counts().accesses()
    }
}

/// Stored as its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load = 0,
    Store = 1,
    /// A software prefetch, which analyses see and the `accesses` view leaves out.
    Prefetch = 2,
}

scalars! {
    AccessKind: Byte, |kind| Datum::Integer(*kind as i64), |datum| match datum.integer::<u8>()? {
        0 => Self::Load,
        1 => Self::Store,
        _ => Self::Prefetch,
    };
}

row! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Access in "accesses" {
        pub site: SiteId => narrow,
        pub addr: RuntimeAddress,
        /// In bytes. A repeated string instruction gives one access for each whole range.
        pub size: u32 => narrow,
        pub kind: AccessKind,
        /// Tells apart the memory operands of one instruction, such as the two sides of a copy.
        pub operand: u8,
    }
}

pub const TOUCH_SITE_SHIFT: u32 = 41;

/// A site and the number of a 64-byte line that it accessed, in one word, since a run has billions.
pub fn touch(site: SiteId, line: u64) -> u64 {
    u64::from(site.0) << TOUCH_SITE_SHIFT | line & ((1 << TOUCH_SITE_SHIFT) - 1)
}

row! {
    /// Consecutive accesses of one thread, with none left out.
    #[derive(Debug, Clone, PartialEq)]
    pub struct Burst in "bursts" {
        /// Counts up in order of time.
        pub id: u32,
        pub pid: u32,
        pub thread: u32,
        pub cpu: Option<u32>,
        pub time_ns: Option<u64>,
        /// How many accesses of the run each one here stands for. Zero for a burst that was kept only
        /// because it shows a rare site, which would bias a sum.
        pub weight: f64,
        pub accesses: Vec<Access> => not_stored,
    }

    /// Memory that a process has put on huge pages itself, for a time.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct HugePages in "huge_pages" {
        pub pid: u32 => narrow,
        pub addresses: std::ops::Range<RuntimeAddress> as ["start_addr", "end_addr"],
        pub times_ns: std::ops::Range<u64> as ["from_ns", "until_ns"],
    }
}

/// The lines that some consecutive accesses of one thread touch. Prefetches are left out.
#[derive(Debug, Clone, Copy)]
pub struct StreamPiece<'a> {
    pub pid: u32,
    pub thread: u32,
    /// `None` if the pieces hold every access of the run.
    pub window: Option<StreamWindow>,
    /// Each is packed as by [`touch`]. A piece without any ends its window.
    pub touches: &'a [u64],
}

/// A long run of one thread's accesses. All its pieces come before those of the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamWindow {
    /// Roughly how many accesses the run had made before it. No two have the same.
    pub start: u64,
    /// Roughly how many touches it has, unless it is cut short.
    pub length: u64,
}

/// In a window, it stands for every site that touches a frame slot or a global.
pub const FIXED_SITE: SiteId = SiteId((1 << (u64::BITS - TOUCH_SITE_SHIFT)) - 1);

/// A string instruction that goes through so much begins a burst of its own.
pub const LONG_COPY_BYTES: u32 = 2 << 20;
