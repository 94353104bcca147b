//! Compares two runs: pairs their lines across edits, and tells real changes from noise.

mod change;
mod coverage;
mod measure;
mod noise;
mod pairing;
mod profile;
#[cfg(test)]
mod tests;

pub use change::{Change, Verdict};
pub use coverage::Extent;
pub use measure::Measure;
pub use profile::{Entry, Profile, Source};

use crate::line_links::{Links, key, taken};
use crate::measures::Variation;
use memlens_rows::{Measures, Metric};

/// An entry of the earlier run and the same in the later one. One of them may be missing.
#[derive(Debug, Clone, Copy)]
pub struct Pair<'a>(pub [Option<&'a Entry>; 2]);

impl<'a> Pair<'a> {
    pub fn measures(self) -> [Option<&'a Measures>; 2] {
        self.0.map(|entry| entry.map(|entry| &entry.measures))
    }

    pub fn change(self, measure: Measure) -> Change {
        Change::of_rows(measure, self.measures())
    }
}

/// A figure of the runs, by name.
#[derive(Debug, Clone)]
pub struct Total {
    pub name: String,
    /// Of a metric.
    pub unit: Option<String>,
    pub change: Change,
}

impl Total {
    pub fn of(measure: Measure, change: Change) -> Self {
        Self { name: measure.name().into(), unit: None, change }
    }
}

pub struct Diff<'a> {
    pub profiles: [&'a Profile; 2],
    pub lines: Vec<Pair<'a>>,
}

fn pairs<'a>(old: &'a [Entry], new: &'a [Entry], links: &Links) -> Vec<Pair<'a>> {
    let kept = links.iter().zip(new).map(|(link, it)| Pair([link.map(|at| &old[at]), Some(it)]));
    let gone = old.iter().zip(taken(links, old.len())).filter(|it| !it.1);
    kept.chain(gone.map(|it| Pair([Some(it.0), None]))).collect()
}

impl<'a> Diff<'a> {
    pub fn new(profiles: [&'a Profile; 2]) -> Self {
        let lines = pairs(&profiles[0].lines, &profiles[1].lines, &pairing::lines(profiles));
        Self { profiles, lines }
    }

    pub fn functions(&self) -> Vec<Pair<'a>> {
        let [old, new] = self.profiles;
        pairs(&old.functions, &new.functions, &pairing::functions(self.profiles))
    }

    /// What became of the source: `added`, `removed`, `edited`, `moved` or `kept`.
    pub fn edit(&self, pair: Pair<'_>) -> &'static str {
        let [old, new] = match pair.0 {
            [Some(old), Some(new)] => [old, new],
            [None, _] => return "added",
            [_, None] => return "removed",
        };
        let texts = self.profiles[0].text(old).zip(self.profiles[1].text(new));
        match texts {
            Some((old, new)) if key(old) != key(new) => "edited",
            _ if old.place.map(|it| it.1) != new.place.map(|it| it.1) => "moved",
            _ => "kept",
        }
    }

    pub fn total(&self, measure: Measure) -> Change {
        let rows = self.lines.iter().map(|pair| pair.measures());
        let footprints = self.profiles.map(|it| it.footprint_bytes.map(|bytes| bytes as f64));
        Change::of_sum(
            measure,
            rows,
            (measure.variation() == Variation::Footprint).then_some(footprints),
        )
    }

    /// Each measure and metric that either run has.
    pub fn totals(&self) -> Vec<Total> {
        let mut totals = Vec::from_iter(Measure::all().map(|it| Total::of(it, self.total(it))));
        totals.retain(|total| total.change.before.or(total.change.after).is_some());
        let mut metrics = std::collections::BTreeMap::<&str, [Option<&Metric>; 2]>::new();
        for (side, profile) in self.profiles.iter().enumerate() {
            for metric in &profile.metrics {
                metrics.entry(&metric.name).or_default()[side] = Some(metric);
            }
        }
        totals.extend(metrics.into_iter().map(|(name, metrics)| Total {
            name: name.into(),
            unit: metrics.iter().flatten().find_map(|metric| metric.unit.clone()),
            change: Change::of_metrics(name, metrics),
        }));
        totals
    }
}
