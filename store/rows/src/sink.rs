//! The one way in which rows travel: in batches, from a collector to whoever wants them.

use crate::*;

/// Rows of one kind. A kind may come in many batches. Accesses may come before the sites that
/// they name, because a site's counts are known only when the program has ended.
#[derive(Debug, Clone, Copy)]
pub enum Batch<'a> {
    Modules(&'a [Module]),
    Files(&'a [SourceFile]),
    Locations(&'a [Location]),
    Sites(&'a [Site]),
    SiteClasses(&'a [SiteClass]),
    /// For analyses only; not stored.
    Instructions(&'a [Instruction]),
    Threads(&'a [Thread]),
    Bursts(&'a [Burst]),
    HugePages(&'a [HugePages]),
    HardwareSamples(&'a [HardwareSample]),
    /// For analyses only; not stored.
    Tallies(&'a [Tally]),
    /// The contexts of a profile, by id, and its samples in them. For analyses only; not stored.
    CallTree {
        parents: &'a [Option<ContextId>],
        shares: &'a [ContextShare],
    },
    Events(&'a [EventCount]),
    /// The lines that some consecutive accesses of one thread touch, each packed as by [`touch`].
    /// Together these pieces hold every load and store. For analyses only; not stored.
    Stream {
        pid: u32,
        thread: u32,
        touches: &'a [u64],
    },
    Objects(&'a [Object]),
    /// For analyses only; not stored.
    BurstObjects(&'a [BurstObjects]),
    /// For analyses only; not stored.
    SiteObjects(&'a [SiteObject]),
    /// For analyses only; not stored.
    Expressions(&'a [LocationExpressions]),
    ObjectMeasures(&'a [ObjectMeasures]),
    Contexts(&'a [Context]),
    ContextSpans(&'a [ContextSpan]),
    ContextMeasures(&'a [ContextMeasures]),
    BurstShares(&'a [BurstShare]),
    Zones(&'a [Zone]),
    ZoneMeasures(&'a [ZoneMeasures]),
    Marks(&'a [Mark]),
    Counters(&'a [Counter]),
    Metrics(&'a [Metric]),
    Phases(&'a [Phase]),
    Tensors(&'a [Tensor]),
    FileMappings(&'a [FileMapping]),
    Faults(&'a [Fault]),
    Io(&'a [Io]),
    Syscalls(&'a [Syscall]),
    Waits(&'a [Wait]),
    Stats(&'a [StatCount]),
    /// The instructions that the run keeps, so that it can be priced for another machine.
    HotCode(&'a [Instruction]),
    /// The bytes that all sites touch between them.
    RunFootprint(u64),
    SiteMeasures(&'a [SiteMeasures]),
    Lines(&'a [LineMeasures]),
    ProjectLines(&'a [LineMeasures]),
    Columns(&'a [ColumnMeasures]),
    Functions(&'a [FunctionMeasures]),
    FindingTexts(&'a [FindingText]),
}

pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

/// Takes batches of rows, and ignores the kinds that it has no use for.
pub trait Sink: Send {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError>;
}

/// A pair of sinks is a sink: both see every batch.
impl<A: Sink, B: Sink> Sink for (A, B) {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.0.accept(batch)?;
        self.1.accept(batch)
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        (**self).accept(batch)
    }
}
