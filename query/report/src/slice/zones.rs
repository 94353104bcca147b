//! The costliest lines of each phase or operator.

use super::{Slice, Whole};
use crate::ranking::rank;
use memlens_model::callers::blank;
use memlens_model::faults::Faults;
use memlens_model::numbering::NumberedMap;
use memlens_model::place::{Place, line_row};
use memlens_model::source::Source;
use memlens_rows::*;
use memlens_store::{Result, RunFile};
use std::collections::BTreeMap;

impl Slice {
    /// For each name among the zones of one kind, the lines that cost most during them, with the
    /// library code that they call.
    pub fn costliest_lines(
        &self,
        file: &RunFile,
        kind: ZoneKind,
        most: usize,
    ) -> Result<Vec<(String, Vec<LineMeasures>)>> {
        let Whole { source, table, lines, .. } = &self.whole;
        let (factors, like) =
            (self.factors_of_lines(), blank(lines.iter().map(|row| &row.measures)));
        let mut zones = BTreeMap::<String, (NumberedMap<LocationId, Amount>, Faults)>::new();
        for (name, cell) in file.cells_by_zone(kind)? {
            if (cell.part as usize) < table.parts.len() {
                let sums = &mut zones.entry(name).or_default().0;
                *sums.entry(table.charged_location(source, &cell)).or_default() +=
                    self.amount(&cell, &factors);
            }
        }
        for (name, group) in file.faults_by_zone(kind)? {
            zones.entry(name).or_default().1.add_group(&group);
        }
        let costliest = zones.into_iter().map(|(name, (sums, faults))| {
            let mut lines = by_line(source, sums, &like);
            faults.charge_lines(source, &mut lines, Source::project_frame);
            lines.sort_by_cached_key(|row| (rank(Totals::of([&row.measures])), row.file, row.line));
            lines.truncate(most);
            (name, lines)
        });
        Ok(costliest.collect())
    }
}

fn by_line(
    source: &Source,
    sums: NumberedMap<LocationId, Amount>,
    like: &Measures,
) -> Vec<LineMeasures> {
    let mut lines = NumberedMap::<Place, (LineMeasures, Amount)>::default();
    for (location, amount) in
        sums.into_iter().filter_map(|(id, amount)| Some((source.location(id)?, amount)))
    {
        let row = line_row(source, location, Source::project_frame);
        lines.entry(Place::of_line(&row)).or_insert((row, Amount::default())).1 += amount;
    }
    let filled = |(mut row, amount): (LineMeasures, Amount)| {
        row.measures = like.clone();
        amount.fill(&mut row.measures);
        (row.measures.accesses() > 0 || row.measures.cost_ns > Some(0)).then_some(row)
    };
    lines.into_values().filter_map(filled).collect()
}
