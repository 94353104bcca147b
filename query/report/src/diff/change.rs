//! A figure in two runs, and how much of their difference is real.

use super::measure::Measure;
use super::noise::Noise;
use crate::measures::Variation;
use memlens_rows::{Measures, Metric};

/// A share of a row's work.
const PLAIN_CHANGE: f64 = 0.25;
/// Its path and its environment move a whole run's counts by less than this share.
const SURROUNDINGS: f64 = 0.001;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Worse,
    Better,
    /// Two recordings of the same code can differ as much.
    Noise,
    Same,
    Unknown,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        ["worse", "better", "noise", "same", "unknown"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Change {
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// The largest difference that chance explains. `None` for a single measurement.
    pub noise: Option<f64>,
    /// The part of the difference that is not put down to chance. It is positive if it is for the worse.
    pub harm: f64,
}

/// The one nearer to zero, or zero if their signs differ.
fn agreed(a: f64, b: f64) -> f64 {
    a.clamp(b.min(0.0), b.max(0.0))
}

impl Change {
    /// `None` is a row that did not run.
    pub fn of_rows(measure: Measure, rows: [Option<&Measures>; 2]) -> Self {
        let [before, after] = rows.map(|row| row.map_or(Some(0.0), |row| measure.of(row)));
        let noise = Noise::between(measure, rows).bound();
        let mut change = Self { before, after, noise: Some(noise), harm: 0.0 };
        change.settle(evidence(measure, rows));
        change
    }

    /// The sum of some rows, or `whole` where the runs know better than that.
    pub fn of_sum<'a>(
        measure: Measure,
        pairs: impl Iterator<Item = [Option<&'a Measures>; 2]> + Clone,
        whole: Option<[Option<f64>; 2]>,
    ) -> Self {
        let (mut sums, mut noise, mut harm) = ([None; 2], Noise::default(), 0.0);
        for rows in pairs.clone() {
            for (sum, row) in sums.iter_mut().zip(rows) {
                if let Some(value) = row.and_then(|it| measure.of(it)) {
                    *sum.get_or_insert(0.0) += value;
                }
            }
            noise = noise.plus(Noise::between(measure, rows));
            harm += Self::of_rows(measure, rows).harm;
        }
        let [before, after] = whole.unwrap_or(sums);
        let larger = before.unwrap_or(0.0).max(after.unwrap_or(0.0));
        let least = SURROUNDINGS * larger;
        let noise = match whole {
            Some(_) => larger * Noise::of_union(pairs.flatten().flatten()),
            None => noise.bound(),
        };
        let mut change = Self { before, after, noise: Some(noise.max(least)), harm: 0.0 };
        // A clear change in one loop counts, even if the noise of all the others is larger.
        change.settle(harm);
        change.harm = if change.harm.abs() > least { change.harm } else { 0.0 };
        change
    }

    pub fn of_metrics(name: &str, metrics: [Option<&Metric>; 2]) -> Self {
        let [before, after] = metrics.map(|metric| metric.map(|it| it.value));
        let change = Self { before, after, noise: None, harm: 0.0 };
        let sign = if name.ends_with("_per_s") { -1.0 } else { 1.0 };
        Self { harm: sign * change.difference().unwrap_or(0.0), ..change }
    }

    /// Within the noise, only as much is real as `evidence` bears out.
    fn settle(&mut self, evidence: f64) {
        let difference = self.difference().unwrap_or(0.0);
        let is_clear = difference.abs() > self.noise.unwrap_or(0.0);
        self.harm = if is_clear { difference } else { agreed(difference, evidence) };
    }

    pub fn difference(&self) -> Option<f64> {
        Some(self.after? - self.before?)
    }

    /// As a share of the earlier figure. Anything is infinitely more than nothing.
    pub fn share(&self, amount: f64) -> f64 {
        if amount == 0.0 { 0.0 } else { amount / self.before.unwrap_or(0.0).abs() }
    }

    /// Whether it is really worse by more than this share.
    pub fn exceeds(&self, limit: f64) -> bool {
        self.share(self.harm) > limit
    }

    pub fn verdict(&self) -> Verdict {
        match self.difference() {
            None => Verdict::Unknown,
            Some(0.0) => Verdict::Same,
            Some(difference) if self.harm.abs() < difference.abs() / 2.0 => Verdict::Noise,
            _ if self.harm > 0.0 => Verdict::Worse,
            _ => Verdict::Better,
        }
    }
}

/// How much of a difference within the noise other figures bear out.
fn evidence(measure: Measure, rows: [Option<&Measures>; 2]) -> f64 {
    match measure.variation() {
        _ if measure == Measure::Work => {
            let [before, after] = rows.map(|row| row.map_or(0.0, Measure::unpriced_accesses));
            let of_parts =
                measure.parts().map(|(part, price)| price * Change::of_rows(part, rows).harm);
            let is_counted = rows.iter().flatten().all(|row| !row.detail.estimated_counts);
            of_parts.sum::<f64>() - if is_counted { after - before } else { 0.0 }
        }
        Variation::Footprint => 0.0,
        // A few timer samples will do, where the work has plainly changed in the same direction.
        Variation::Clock => {
            let work = Change::of_rows(Measure::Work, rows);
            let smaller = work.before.unwrap_or(0.0).min(work.after.unwrap_or(0.0));
            let is_plain = smaller > 0.0 && work.harm.abs() > PLAIN_CHANGE * smaller;
            if is_plain { f64::INFINITY.copysign(work.harm) } else { by_counts(measure, rows) }
        }
        _ => by_counts(measure, rows),
    }
}

/// The difference that follows from the counted accesses alone, at the lower of the two runs' rates.
/// A loop that runs a tenth longer is found so, though its miss rate is known only roughly.
fn by_counts(measure: Measure, rows: [Option<&Measures>; 2]) -> f64 {
    let counted = |row: Option<&Measures>| {
        let row = row.filter(|it| !it.detail.estimated_counts)?;
        let accesses = row.counts?.accesses() as f64;
        Some((accesses, measure.of(row)? / accesses)).filter(|_| accesses > 0.0)
    };
    match rows.map(counted) {
        [Some(old), Some(new)] => (new.0 - old.0) * old.1.min(new.1),
        _ => 0.0,
    }
}
