//! The lines and the functions inside a filter.

use super::{Slice, Whole, is_inside};
use memlens_model::callers::Breakdown;
use memlens_model::place::{Place, function_row};
use memlens_model::source::Source;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::mem::discriminant;

/// With this share of a row's cost, the part inside keeps the row's pattern, finding and data.
const NEARLY_ALL: f64 = 0.95;

impl Slice {
    /// By place.
    fn sums_inside(&self) -> FxHashMap<usize, Breakdown<'_>> {
        let mut sums = FxHashMap::<_, Breakdown>::default();
        for cell in &self.inside {
            for place in self.places_of_parts[cell.part as usize].into_iter().flatten() {
                sums.entry(place).or_default().add(cell, self.whole.table.amount(cell));
            }
        }
        sums
    }

    /// The project lines that have something inside the filter.
    pub fn lines(&self) -> Vec<LineMeasures> {
        let sums = self.sums_inside();
        let part = |row: &LineMeasures| {
            let measures = self.narrowed(&Place::of_line(row), &row.measures, &sums)?;
            Some(LineMeasures { measures, function: row.function.clone(), ..*row })
        };
        let mut lines = self.whole.lines.iter().filter_map(part).collect();
        self.faults.charge_lines(&self.whole.source, &mut lines, Source::project_frame);
        self.charge(&mut lines);
        lines
    }

    pub fn functions(&self) -> Vec<FunctionMeasures> {
        let (sums, times) = (self.sums_inside(), self.times_of_functions());
        let part = |row: &FunctionMeasures| {
            let place = Place::of_function(row);
            let share = times.get(&place).map(|(inside, all)| inside / all.max(f64::MIN_POSITIVE));
            let only_time =
                || (share? > 0.0).then(|| scaled(&row.measures, Amount::default(), false));
            let mut measures = self.narrowed(&place, &row.measures, &sums).or_else(only_time)?;
            if let Some(share) = share {
                let part = |figure: u64| (figure as f64 * share).round() as u64;
                measures.time_ns = row.measures.time_ns.map(part);
                measures.detail.time_samples = row.measures.detail.time_samples.map(part);
            }
            Some(FunctionMeasures { measures, function: row.function.clone(), ..*row })
        };
        let mut functions = self.whole.functions.iter().filter_map(part).collect();
        self.faults.charge_functions(&self.whole.source, &mut functions);
        functions
    }

    /// What the timer measured inside the filter, and in all. A function may have time but no site.
    fn times_of_functions(&self) -> FxHashMap<Place, (f64, f64)> {
        let mut times = FxHashMap::<_, (f64, f64)>::default();
        for sample in &self.whole.time_samples {
            let Some(location) = self.whole.source.location(sample.location) else { continue };
            let (inside, all) =
                times.entry(Place::of_function(&function_row(location))).or_default();
            *all += sample.cpu_ns;
            *inside += if is_inside(sample, &self.filter) { sample.cpu_ns } else { 0.0 };
        }
        times
    }

    fn narrowed(
        &self,
        place: &Place,
        row: &Measures,
        sums: &FxHashMap<usize, Breakdown<'_>>,
    ) -> Option<Measures> {
        let Whole { table, objects, .. } = &self.whole;
        let place = self.places.get_index_of(place)?;
        let (sum, sampled) = (sums.get(&place)?, self.sampled[place]);
        let shares = sum.amount.over(sampled);
        let mut part = scaled(row, shares, sum.amount.samples == sampled.samples);
        if shares.cost_ns < NEARLY_ALL && sum.amount.samples > 0 && table.has_stacks() {
            let own = sum.measures(table, objects, &Measures::default());
            let kind = |it: &Measures| (it.pattern, it.detail.finding.as_ref().map(discriminant));
            if kind(&own) != kind(&part) {
                (part.pattern, part.stride, part.detail.finding) =
                    (own.pattern, own.stride, own.detail.finding);
            }
            if !own.detail.data.is_empty() {
                part.detail.data = own.detail.data;
            }
        }
        (part.accesses() > 0 || part.time_ns > Some(0)).then_some(part)
    }
}

/// `shares` has the share of each figure, and the count of samples.
fn scaled(row: &Measures, shares: Amount, has_all_samples: bool) -> Measures {
    let (whole, mut part) = (Amount::of(row), row.clone());
    let amount = shares.times(whole);
    amount.fill(&mut part);
    let of_accesses =
        |value: u64| (value as f64 * amount.accesses() / whole.accesses().max(1.0)).round() as u64;
    // Half of the accesses may touch all of the data, or half of it.
    part.footprint_bytes.take_if(|_| !has_all_samples);
    part.basis = if row.basis == Basis::Hardware { Basis::Hardware } else { Basis::Sampled };
    part.detail = Detail {
        estimated_counts: true,
        event: part.detail.event.map(|(name, value)| (name, of_accesses(value))),
        cost_interval_ns: None,
        faults: None,
        ..part.detail
    };
    part
}
