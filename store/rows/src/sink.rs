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
        Calls(Call),
        SiteParts(SitePart),
        Cells(Cell),
        TimeSamples(TimeSample),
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
        Bursts(&'a [Burst]),
        Zones(&'a [Zone]),
        /// The bytes that all sites touch between them.
        RunFootprint(u64),
        SiteMeasures(&'a [SiteMeasures]),
        Lines(&'a [LineMeasures]),
        ProjectLines(&'a [LineMeasures]),
    }
}

/// What only an analysis takes, and no run file has.
#[derive(Debug, Clone, Copy)]
pub enum AnalysisInput<'a> {
    Instructions(&'a [Instruction]),
    Reported(&'a [ReportedMeasures]),
    /// The contexts of a profile, by id, and its samples in them.
    CallTree {
        parents: &'a [Option<ContextId>],
        shares: &'a [ContextShare],
    },
    Stream(StreamPiece<'a>),
    /// The sum of the peak resident sizes of the processes.
    ResidentBytes(u64),
    BurstOrigins(&'a BurstOrigins),
    TimeSamples(&'a [TimeSample]),
    SiteObjects(&'a [SiteObject]),
    Expressions(&'a [LocationExpressions]),
}

pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

/// Takes batches of rows, and ignores the kinds that it has no use for.
pub trait Sink: Send {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError>;

    /// A sink that stands before an analysis must pass this on.
    fn analyze(&mut self, _: AnalysisInput<'_>) -> Result<(), SinkError> {
        Ok(())
    }
}

/// A pair of sinks is a sink: both see every batch.
impl<A: Sink, B: Sink> Sink for (A, B) {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        self.0.accept(batch)?;
        self.1.accept(batch)
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        self.0.analyze(input)?;
        self.1.analyze(input)
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        (**self).accept(batch)
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        (**self).analyze(input)
    }
}
