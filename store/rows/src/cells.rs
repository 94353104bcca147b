//! The table of cells. Lines, callers, objects, contexts, threads, phases and zones are all sums of
//! cells, so they agree with each other.

use super::{
    Amount, CallId, ContextId, Finding, LocationId, ModuleAddress, ModuleId, ObjectId, Pattern,
    Text,
};
use crate::row;
use crate::table::{ColumnError, ColumnWriter, Columns, Datum, Layout, Record, scalars};

/// From 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Share(pub f32);

impl Share {
    /// A share is stored as its logarithm, which packs far better: 1 for the whole, so many more
    /// for each halving, and 0 for nothing.
    pub const STEPS: f32 = 256.0;

    pub fn real(self) -> f64 {
        self.0.into()
    }
}

scalars! {
    Share: Integer,
    |share| Datum::Integer(if share.0 > 0.0 { (1.5 - share.0.min(1.0).log2() * Self::STEPS) as i64 } else { 0 }),
    |datum| Self(datum.real()? as f32);
}

/// When a cell was seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Moment {
    /// By its id, as is the next.
    Burst(u32),
    TimeSample(u32),
    #[default]
    Unknown,
}

impl Columns for Moment {
    fn write<'a>(
        _: Layout,
        moments: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        writer.narrow_column(
            "burst",
            moments.clone().map(|it| if let Self::Burst(id) = *it { Some(id) } else { None }),
        );
        writer.narrow_column(
            "time_sample",
            moments.map(|it| if let Self::TimeSample(id) = *it { Some(id) } else { None }),
        );
    }

    /// Cells are read as sums over many moments, with their shares as plain numbers.
    fn read(_: Layout, _: &Record<'_>) -> Result<Self, ColumnError> {
        Ok(Self::Unknown)
    }
}

row! {
    /// A call site, as reached through one chain of call sites. A parent has a lower id.
    #[derive(Debug, Clone, PartialEq, Eq, Hash)]
    pub struct Call in "calls" {
        pub id: CallId => narrow,
        pub parent: Option<CallId> => narrow,
        pub location: LocationId => narrow,
        /// As the caller knows it: `memcpy`, whichever variant ran.
        pub callee: Option<Text>,
    }

    /// A site under those of its callers that the model has judged together.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct SitePart in "site_parts" {
        /// Counts up from zero.
        pub id: u32 => narrow,
        pub location: LocationId => narrow,
        /// The loop or other stretch of code whose measured time it has a share of.
        pub stretch: Option<u32> => narrow,
        pub amount: Amount,
        pub pattern: Option<Pattern>,
        pub stride: Option<i64>,
        pub finding: Option<Finding>,
    }

    /// A burst's accesses by one site, under one chain of calls, to one object. A caller that only
    /// the timer saw has cells too, with no samples and no object.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct Cell in "cells" {
        pub part: u32 => narrow,
        pub call: Option<CallId> => narrow,
        pub context: Option<ContextId> => narrow,
        pub object: Option<ObjectId> => narrow,
        pub moment: Moment,
        pub samples: u32 => narrow,
        /// Its shares of the part's figures. The misses go with the cost.
        pub accesses: Share => narrow,
        pub time: Share => narrow,
        pub cost: Share => narrow,
    }

    /// A selection of the timer samples. Together they stand for all of the run's CPU time.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct TimeSample in "time_samples" {
/// Counts up from zero.
pub id: u32 => narrow,
        pub pid: u32 => narrow,
        pub thread: u32 => narrow,
        pub time_ns: u64,
        pub cpu_ns: f64,
        pub location: LocationId => narrow,
        /// Set by the analysis.
        pub stretch: Option<u32> => narrow,
        pub instruction: (ModuleId, ModuleAddress) => not_stored,
        /// `None` if its stack is unknown.
        pub call: Option<CallId> => not_stored,
        pub context: Option<ContextId> => not_stored,
    }
}

impl Cell {
    pub fn amount(&self, of: &SitePart) -> Amount {
        let whole = &of.amount;
        Amount {
            loads: whole.loads * self.accesses.real(),
            stores: whole.stores * self.accesses.real(),
            repeated_accesses: whole.repeated_accesses * self.accesses.real(),
            misses: whole.misses.map(|misses| misses * self.cost.real()),
            time_ns: whole.time_ns * self.time.real(),
            time_samples: whole.time_samples * self.time.real(),
            cost_ns: whole.cost_ns * self.cost.real(),
            // A page's first touch is a miss too.
            page_faults: whole.page_faults * self.cost.real(),
            other_ns: std::array::from_fn(|at| {
                whole.other_ns[at] * if at == 0 { self.cost } else { self.accesses }.real()
            }),
            samples: self.samples.into(),
        }
    }
}

/// What each access of a burst touched, and the call that it was made in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BurstOrigins {
    pub burst: u32,
    pub objects: Vec<ObjectId>,
    pub calls: Vec<Option<CallId>>,
}
