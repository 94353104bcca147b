//! A stored run's figures for another machine.
//!
//! The model runs again on the stored bursts, for the run's own machine and for the other. What the
//! recording measured or simulated is then changed as the model's figures change, so that the same
//! machine gives the same figures.

use crate::evidence::Evidence;
use crate::measures::{Measurer, Verdicts};
use crate::observed::Observed;
use crate::place::Place;
use crate::rollup;
use crate::run::Run;
use crate::samples::Samples;
use crate::source::Source;
use crate::stored::Stored;
use memlens_rows::{Finding, FunctionMeasures, LineMeasures, Machine, Measures};
use rustc_hash::FxHashMap;

/// The clock's correction of the model is trusted this far for a cost that it has not seen.
const MOST_CORRECTION: f64 = 2.0;
/// Without a clock to check it, a cost may be this much further out.
const MODEL_ERROR: f64 = 2.0;

pub struct Repricing {
    own: FxHashMap<Place, Measures>,
    other: FxHashMap<Place, Measures>,
    /// The other machine's cycle, in the run's own.
    cycle: f64,
}

impl Repricing {
    /// `None` if the run has no bursts to model.
    pub fn new(stored: Stored, machine: Machine) -> Option<Self> {
        let (mut run, bursts) = stored.into_run();
        if bursts.iter().all(|burst| burst.accesses.len() <= 1) {
            return None;
        }
        let samples = Samples::new(&run.numbers, run.sites.len(), bursts);
        let (own, cycle) = (model(&run, &samples), machine.cycle_ns / run.machine.cycle_ns);
        run.machine = machine;
        Some(Self { own, other: model(&run, &samples), cycle })
    }

    /// For project lines.
    pub fn lines(&self, rows: &mut [LineMeasures]) {
        rows.iter_mut().for_each(|row| self.change(&Place::of_line(row), &mut row.measures));
    }

    pub fn functions(&self, rows: &mut [FunctionMeasures]) {
        rows.iter_mut().for_each(|row| self.change(&Place::of_function(row), &mut row.measures));
    }

    fn change(&self, place: &Place, measures: &mut Measures) {
        let cost_before = measures.cost_ns.unwrap_or(0);
        if let Some((own, other)) = self.own.get(place).zip(self.other.get(place)) {
            let accesses = measures.accesses();
            // Under a filter, the row has only a part of the accesses.
            let share = accesses as f64 / own.accesses().max(1) as f64;
            let changed = |of: fn(&Measures) -> Option<u64>| {
                let scaled = |figure: u64| figure as f64 * share;
                let both = of(own).map(scaled).zip(of(other).map(scaled));
                of(measures)
                    .map(|known| both.map_or(known, |(own, other)| follow(known, own, other)))
            };
            let mut new = Measures { cost_ns: changed(|it| it.cost_ns), ..measures.clone() }
                .with_additive(changed);
            // No level has more misses than the one above it has passed on.
            let within = |misses: Option<u64>, above: Option<u64>| {
                Some(misses?.min(above.unwrap_or(u64::MAX)))
            };
            new.l1_misses = within(new.l1_misses, measures.l1_misses.max(Some(accesses)));
            new.l2_misses = within(new.l2_misses, new.l1_misses);
            new.llc_misses = within(new.llc_misses, new.l2_misses);
            *measures = new;
            let is_shared = matches!(
                measures.detail.finding,
                Some(Finding::FalseSharing { .. } | Finding::TrueSharing { .. })
            );
            if own.detail.finding != other.detail.finding && !is_shared {
                measures.detail.finding = other.detail.finding.clone();
            }
        }
        let cost = measures.cost_ns.unwrap_or(0);
        let work = |time: u64| (time.saturating_sub(cost_before) as f64 * self.cycle) as u64;
        measures.time_ns = measures.time_ns.map(|time| work(time).saturating_add(cost));
        let range = |cost: f64| ((cost / MODEL_ERROR) as u64, (cost * MODEL_ERROR) as u64);
        measures.detail.cost_interval_ns = (cost > 0).then(|| range(cost as f64));
        (measures.detail.time_samples, measures.detail.latency_cycles) = (None, None);
    }
}

/// Changes a `known` figure as the model's changes from `own` to `other`.
fn follow(known: u64, own: f64, other: f64) -> u64 {
    let correction = (known as f64 + 1.0) / (own + 1.0);
    let trusted = correction.clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION);
    let changed = if other < own {
        known as f64 * other / own
    } else {
        known as f64 + (other - own) * trusted.powf(own / other.max(1.0))
    };
    changed.round() as u64
}

fn model(run: &Run, samples: &Samples) -> FxHashMap<Place, Measures> {
    let evidence = Evidence::gather(run, samples, None, || None, drop);
    let verdicts = Verdicts::new(&evidence, None, Observed::default());
    let mut measurer = Measurer::new(&evidence, &verdicts);
    let functions = rollup::functions(run, &mut measurer).into_iter();
    let functions = functions.map(|row| (Place::of_function(&row), row.measures));
    let lines = rollup::lines(run, &mut measurer, Source::project_frame);
    lines.map(|row| (Place::of_line(&row), row.measures)).chain(functions).collect()
}

#[cfg(test)]
mod tests {
    use super::follow;

    #[test]
    fn a_figure_follows_the_model() {
        assert_eq!(
            [follow(150, 100.0, 100.0), follow(150, 100.0, 50.0), follow(150, 100.0, 0.0)],
            [150, 75, 0]
        );
        assert!((250..=300).contains(&follow(150, 100.0, 200.0)));
        // What was next to nothing says nothing about the model's error on something large.
        assert!(follow(0, 3.0, 1e6).abs_diff(1_000_000) < 100);
    }
}
