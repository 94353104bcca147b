//! The one way in which rows travel: in batches, from a collector to whoever wants them.

use crate::table::TableRow;
use crate::*;

/// Takes rows of any table.
pub trait TableWriter {
    type Error;

    fn write<R: TableRow>(&mut self, rows: &[R]) -> Result<(), Self::Error>;
}

macro_rules! batches {
    (plain {$($(#[$doc:meta])* $kind:ident($row:ty),)*} other {$($other:tt)*}) => {
        /// Rows of one kind. A kind may come in many batches. Accesses may come before the sites
        /// that they name, because a site's counts are known only when the program has ended.
        #[derive(Debug, Clone, Copy)]
        pub enum Batch<'a> {
            $($(#[$doc])* $kind(&'a [$row]),)*
            $($other)*
        }

        impl Batch<'_> {
            /// An empty batch of each kind whose rows go into their table as they are.
            pub const PLAIN: &'static [Batch<'static>] = &[$(Batch::$kind(&[])),*];

            /// Does nothing unless the batch is of a [plain](Self::PLAIN) kind.
            pub fn write_plain<W: TableWriter>(self, writer: &mut W) -> Result<(), W::Error> {
                match self {
                    $(Self::$kind(rows) => writer.write(rows),)*
                    _ => Ok(()),
                }
            }
        }
    };
}

batches! {
    plain {
        Modules(Module),
        Files(SourceFile),
        SiteClasses(SiteClass),
        Threads(Thread),
        HugePages(HugePages),
        HardwareSamples(HardwareSample),
        Events(EventCount),
        Objects(Object),
        ObjectMeasures(ObjectMeasures),
        Contexts(Context),
        ContextSpans(ContextSpan),
        ContextMeasures(ContextMeasures),
        BurstShares(BurstShare),
        ZoneMeasures(ZoneMeasures),
        Marks(Mark),
        Counters(Counter),
        Metrics(Metric),
        Phases(Phase),
        Tensors(Tensor),
        FileMappings(FileMapping),
        Faults(Fault),
        Io(Io),
        Syscalls(Syscall),
        Waits(Wait),
        Stats(StatCount),
        /// The instructions that the run keeps, so that it can be priced for another machine.
        HotCode(Instruction),
        Columns(ColumnMeasures),
        Functions(FunctionMeasures),
        FindingTexts(FindingText),
    }
    other {
        Locations(&'a [Location]),
        Sites(&'a [Site]),
        /// For analyses only; not stored.
        Instructions(&'a [Instruction]),
        Bursts(&'a [Burst]),
        /// For analyses only; not stored.
        Tallies(&'a [Tally]),
        /// The contexts of a profile, by id, and its samples in them. For analyses only; not stored.
        CallTree {
            parents: &'a [Option<ContextId>],
            shares: &'a [ContextShare],
        },
        /// The lines that some consecutive accesses of one thread touch, each packed as by [`touch`].
        /// Together these pieces hold every load and store. For analyses only; not stored.
        Stream {
            pid: u32,
            thread: u32,
            touches: &'a [u64],
        },
        /// For analyses only; not stored.
        BurstObjects(&'a [BurstObjects]),
        /// For analyses only; not stored.
        SiteObjects(&'a [SiteObject]),
        /// For analyses only; not stored.
        Expressions(&'a [LocationExpressions]),
        Zones(&'a [Zone]),
        /// The bytes that all sites touch between them.
        RunFootprint(u64),
        SiteMeasures(&'a [SiteMeasures]),
        Lines(&'a [LineMeasures]),
        ProjectLines(&'a [LineMeasures]),
    }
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
