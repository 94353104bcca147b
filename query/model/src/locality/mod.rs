//! How a stored run uses memory over time and over addresses: the analyses of MemGaze, with
//! whole-run figures that allow for the overlap between samples.

mod affinity;
mod areas;
mod curve;
mod parts;
mod population;
mod reuse;
mod stack;
mod trace;
mod tree;
mod views;
mod zoom;

pub use affinity::Affinity;
pub use curve::MissRatio;
pub use parts::Label;
pub use population::ByClass;
pub use reuse::{BlockReuse, Distances, Reuse};
pub use tree::Level;
pub use views::{Footprint, IntervalTree, Neighbours, Region, ReuseProfile};

use crate::run::Run;
use crate::stored::Stored;
use memlens_rows::*;
use trace::{Trace, TraceSite};

#[derive(Debug, thiserror::Error)]
#[error("no sampled access is in a function `{name}`. The most sampled are: {}", .busiest.join(", "))]
pub struct NoFunction {
    name: String,
    busiest: Vec<String>,
}

/// What else these analyses need of a stored run.
pub struct Extras {
    pub functions: Vec<FunctionMeasures>,
    pub contexts: Vec<(Context, ContextMeasures)>,
    pub context_spans: Vec<ContextSpan>,
    pub footprint_bytes: Option<u64>,
    pub stats: Vec<StatCount>,
    /// Whether the trace came with classes.
    pub is_classed: bool,
    /// One burst in so many was read.
    pub one_in: u64,
}

/// What was sampled of the chosen accesses.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sampling {
    pub samples: u64,
    pub rows: u64,
    /// The rows that are constant, strided, indirect, and stores or unknown.
    pub by_class: [u64; 4],
    /// How many accesses of the run a sampled one stands for. `None` if the trace does not say.
    pub ratio: Option<f64>,
    /// One burst in so many was read.
    pub one_in: u64,
}

pub struct Locality {
    run: Run,
    bursts: Vec<Burst>,
    trace: Trace,
    chosen: Vec<u32>,
    is_filtered: bool,
    extras: Extras,
    pub sampling: Sampling,
    /// Whether the run is a MemGaze trace, to which that tool's defaults apply.
    pub is_memgaze: bool,
}

impl Locality {
    /// Only the accesses of `functions` are asked about, if any are named.
    /// `None` if the run has no sampled addresses.
    pub fn new(
        stored: Stored,
        extras: Extras,
        functions: &[String],
    ) -> Result<Option<Self>, NoFunction> {
        let classes = stored.classes.clone();
        let (run, bursts) = stored.into_run();
        let site = |site: &Site| TraceSite {
            function: run.source.function_at(site.location).unwrap_or(0),
            is_chosen: functions.is_empty(),
            ..TraceSite::default()
        };
        let mut sites: Vec<TraceSite> = run.sites.iter().map(site).collect();
        for row in &classes {
            if let Some(site) = run.numbers.get(row.site).map(|site| &mut sites[site as usize]) {
                (site.class, site.skipped) = (row.class, row.skipped);
            }
        }
        let trace = Trace::new(&bursts, &extras.context_spans, sites, |id| run.numbers.get(id));
        if trace.rows.is_empty() {
            return Ok(None);
        }
        let mut locality = Self {
            run,
            bursts,
            trace,
            chosen: Vec::new(),
            is_filtered: !functions.is_empty(),
            sampling: Sampling::default(),
            is_memgaze: extras.is_classed,
            extras,
        };
        functions.iter().try_for_each(|name| locality.choose(name))?;
        locality.chosen = locality.trace.chosen().collect();
        locality.sampling = locality.count();
        Ok(Some(locality))
    }

    fn count(&self) -> Sampling {
        let Extras { ref stats, one_in, .. } = self.extras;
        let is_scaled = !stats.iter().any(|stat| stat.name == Stat::TracesOfUnknownPeriod);
        let mut by_class = [0; 4];
        for &row in &self.chosen {
            by_class[match self.trace.site(row).class {
                LoadClass::Constant => 0,
                LoadClass::Strided => 1,
                LoadClass::Indirect => 2,
                LoadClass::Store | LoadClass::Unknown => 3,
            }] += 1;
        }
        let (rows, weight) = (self.chosen.len() as u64, self.trace.weight(&self.chosen));
        let samples = self.trace.by_sample(&self.chosen).count() as u64;
        Sampling { samples, rows, by_class, ratio: is_scaled.then(|| weight / rows as f64), one_in }
    }

    /// Whether each sample is one access, so that none shows a reuse.
    pub fn has_single_samples(&self) -> bool {
        self.trace.samples.len() == self.trace.rows.len()
    }

    fn is_exact(&self) -> bool {
        self.extras.functions.iter().any(|row| row.measures.basis == Basis::Exact)
    }
}
