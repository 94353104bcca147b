//! Why there is no report or no picture.

use memlens_store::RunId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] memlens_store::Error),
    #[error(transparent)]
    NoFunction(#[from] memlens_model::locality::NoFunction),
    /// The command needs something that the run lacks. The text may go on to say how to get it.
    #[error("run {run} has no {lacked}")]
    Lacks { run: RunId, lacked: String },
    #[error("{path} has changed since run {run}. Record the program again")]
    FileChanged { run: RunId, path: String },
    #[error(
        "run {0} shows no use of a data file of 1 MiB or more that still exists. Record with \
         `memlens record --io --cold FILE`, as root if the program calls `read`, or give \
         --cmt and --profile"
    )]
    NothingToPlan(RunId),
    #[error(
        "run {0} has nothing with a time: no zones, marks, readings or sampled bursts. \
         Try --format callgrind or --format csv"
    )]
    NothingTimed(RunId),
    #[error("run {run} has no {kind} `{wanted}`. List them with `memlens report --by {kind}`")]
    NoTask { run: RunId, kind: &'static str, wanted: String },
    #[error(
        "run {run} has no thread `{wanted}`. List its tracks with `memlens sql 'select distinct track from zones'`"
    )]
    NoTrack { run: RunId, wanted: String },
    #[error("run {run} has no phase `{wanted}`. It has {known}")]
    NoPhase { run: RunId, wanted: String, known: String },
    #[error("over Parquet, there is no such report. Use the run's own store")]
    NotOverFleets,
    #[error("zones do not know their process; use --thread")]
    ZonesByProcess,
    #[error("--by phase sums whole phases, and takes no filter but --phase")]
    PartsOfPhases,
    #[error("run {0} has no sampled addresses. Record one, or import a trace that has some")]
    NoAddresses(RunId),
    #[error("run {0} has no bursts of addresses to model another machine from")]
    NoBursts(RunId),
    #[error("{lacking} `{name}`, and they have no other figure in common")]
    NothingInCommon { lacking: String, name: String },
    #[error("{lacking} `{name}`. With --measure, both have: {shared}")]
    NoMeasure { lacking: String, name: String, shared: String },
    #[error("{0} is a figure of whole runs, so leave --by out")]
    RowsOfMetric(String),
    #[error("--from and --to leave nothing of the {0:.3} s that there are")]
    EmptyWindow(f64),
    #[error("these runs have no times, results or memory figures to compare")]
    NothingToCompare,
}

impl Error {
    pub fn lacks(run: RunId, lacked: impl Into<String>) -> Self {
        Self::Lacks { run, lacked: lacked.into() }
    }
}
