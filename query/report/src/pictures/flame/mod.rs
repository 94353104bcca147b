//! The stacks of a flame graph. Their weights sum to the run's total.

mod code;
pub mod picture;
mod tree;
mod zones;

pub use tree::Tree;

use super::Selection;
use crate::error::{Error, Result};
use clap::ValueEnum;
use itertools::Itertools;
use memlens_rows::{ContextMeasures, Measures};
use memlens_store::RunId;

// The most telling first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Weight {
    #[value(aliases = ["memory", "memory-cost", "cost_ns"])]
    Cost,
    #[value(aliases = ["cpu", "time_ns"])]
    Time,
    Loads,
    Faults,
    // What another tool counted, such as cycles or bytes allocated.
    Events,
}

/// What the frames are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stacks {
    Calls,
    /// Module, function and line.
    Code,
    Zones,
    /// Zones that are known only by totals, which may hold one another.
    ZoneTotals,
}

#[derive(Debug, Clone)]
pub struct Flame {
    pub weight: Weight,
    /// Such as `CPU time`.
    pub measure: String,
    /// `measured`, `modelled`, `counted` or `estimated`.
    pub basis: &'static str,
    pub stacks: Stacks,
    /// Whether a frame stands under its callers.
    pub is_inverted: bool,
    pub tree: Tree,
}

impl Weight {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn of(self, measures: &Measures) -> u64 {
        let detail = &measures.detail;
        let value = match self {
            Self::Cost => measures.cost_ns,
            Self::Time => measures.time_ns,
            Self::Loads => measures.loads(),
            Self::Faults => detail.faults.as_ref().map(|it| it.minor.saturating_add(it.major)),
            Self::Events => detail.event.as_ref().map(|event| event.1),
        };
        value.unwrap_or(0)
    }

    /// With the callees. Faults and events are stored without their stacks.
    fn of_context(self, measures: &ContextMeasures) -> u64 {
        match self {
            Self::Cost => measures.totals.cost_ns.unwrap_or(0),
            Self::Time => measures.totals.time_ns.unwrap_or(0),
            Self::Loads => measures.totals.loads,
            Self::Faults | Self::Events => 0,
        }
    }

    fn describe(self, run: &Selection) -> (String, &'static str) {
        let details = || run.lines.iter().map(|row| &row.measures.detail);
        let is_imported = details().any(|it| it.observer.is_some());
        let is_estimated = details().any(|it| it.estimated_counts);
        let (measure, basis) = match self {
            Self::Cost => ("memory cost", if is_imported { "estimated" } else { "modelled" }),
            Self::Time if is_imported => ("CPU time", "estimated"),
            Self::Time if details().any(|it| it.time_samples.is_some()) => ("CPU time", "measured"),
            Self::Time => ("CPU time", "modelled"),
            Self::Loads => ("loads", if is_estimated { "estimated" } else { "counted" }),
            Self::Faults => ("page faults", "counted"),
            Self::Events => {
                let event = details().find_map(|it| it.event.as_ref());
                (event.map_or("events", |event| &event.0), "imported")
            }
        };
        (measure.into(), basis)
    }
}

impl Flame {
    /// One for each weight that the run has, the most telling first.
    pub fn all(run: &Selection) -> impl Iterator<Item = Result<Self>> {
        Weight::value_variants().iter().filter_map(|&weight| Self::read(run, weight).transpose())
    }

    /// That of the `wanted` weight, or else the first. `is_filtered` is for the error.
    pub fn choose(
        run: &Selection,
        wanted: Option<Weight>,
        id: RunId,
        is_filtered: bool,
    ) -> Result<Self> {
        let first = || Self::all(run).next().transpose();
        if let Some(flame) = wanted.map_or_else(first, |weight| Self::read(run, weight))? {
            return Ok(flame);
        }
        let others: Vec<_> = Self::all(run).map_ok(|flame| flame.weight.name()).try_collect()?;
        let inside = if is_filtered { " inside the filter" } else { "" };
        let hint = if wanted == Some(Weight::Faults) { "; `record --io` sees faults" } else { "" };
        let lacked = match wanted.filter(|_| !others.is_empty()).map(Weight::name) {
            Some(name) => format!("{name}{inside}. Its weights are: {}{hint}", others.join(", ")),
            None => format!("cost, time, loads or faults{inside} to draw{hint}"),
        };
        Err(Error::lacks(id, lacked))
    }

    pub fn inverted(&self) -> Self {
        Self {
            is_inverted: true,
            tree: self.tree.inverted(),
            measure: self.measure.clone(),
            ..*self
        }
    }

    /// `None` if the run has nothing of this weight.
    fn read(run: &Selection, weight: Weight) -> Result<Option<Self>> {
        let total = match weight {
            Weight::Faults => run.file.fault_groups(&run.filter)?.iter().map(|it| it.count).sum(),
            _ => run.lines.iter().map(|row| weight.of(&row.measures)).fold(0, u64::saturating_add),
        };
        let (mut measure, mut basis) = weight.describe(run);
        let (stacks, tree) = match (total, weight, &run.zones) {
            (0, Weight::Time, Some(filter)) => {
                (measure, basis) = ("zone time".into(), "measured");
                zones::nested(&run.file, filter)?
            }
            (0, ..) => return Ok(None),
            _ => match code::by_calls(run, weight, total)? {
                Some(tree) => (Stacks::Calls, tree),
                None => (Stacks::Code, code::by_place(run, weight, total)),
            },
        };
        let tree = tree.summed();
        Ok((tree.total() > 0).then_some(Self {
            weight,
            measure,
            basis,
            stacks,
            is_inverted: false,
            tree,
        }))
    }
}
