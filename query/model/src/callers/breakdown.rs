//! A sum of cells, and what is most telling in it.

use crate::cell_table::CellTable;
use crate::data_uses::{MOST_NAMED, NOTICEABLE_NS, named_objects};
use itertools::Itertools;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::mem::discriminant;

/// A finding speaks for a sum if the parts that have it make this share of the cost.
const LEAST_FINDING_SHARE: f64 = 1.0 / 3.0;
const LEAST_CALLEE_SHARE: f64 = 0.02;

#[derive(Default, Clone)]
pub struct Breakdown<'a> {
    pub amount: Amount,
    /// By part: the cost and the accesses.
    parts: FxHashMap<u32, (f64, f64)>,
    objects: FxHashMap<ObjectId, f64>,
    callees: FxHashMap<Option<&'a str>, f64>,
}

impl<'a> Breakdown<'a> {
    pub fn add(&mut self, cell: &Cell, amount: Amount) {
        self.amount += amount;
        self.note(cell, amount);
    }

    /// For a cell whose amount is added apart.
    pub(super) fn note(&mut self, cell: &Cell, amount: Amount) {
        let (cost, accesses) = self.parts.entry(cell.part).or_default();
        (*cost, *accesses) = (*cost + amount.waited_ns(), *accesses + amount.accesses());
        if let Some(object) = cell.object.filter(|_| amount.waited_ns() > 0.0 && cell.samples > 0) {
            *self.objects.entry(object).or_default() += amount.waited_ns();
        }
    }

    pub(super) fn note_callee(&mut self, callee: Option<&'a str>, cost_ns: f64) {
        *self.callees.entry(callee).or_default() += cost_ns;
    }

    /// The part that says most about the sum, and whether its finding holds for all of it.
    fn lead<'t>(&self, table: &'t CellTable) -> Option<(&'t SitePart, bool)> {
        let parts = || self.parts.iter().map(|(&id, &sums)| (&table.parts[id as usize], sums));
        let kind = |part: &SitePart| part.finding.as_ref().map(discriminant);
        let is_costly = self.amount.waited_ns() > NOTICEABLE_NS;
        let rank = |(part, (cost, accesses)): &(&SitePart, (f64, f64))| {
            let moves = part.pattern.is_some_and(|pattern| pattern != Pattern::Constant);
            (if is_costly { *cost as u64 } else { 0 }, moves, *accesses as u64, part.id)
        };
        let by_kind = parts()
            .filter(|it| is_costly && it.0.finding.is_some())
            .into_group_map_by(|it| kind(it.0));
        let cost =
            |parts: &Vec<(&SitePart, (f64, f64))>| parts.iter().map(|it| it.1.0).sum::<f64>();
        let costliest = by_kind.into_values().max_by(|a, b| cost(a).total_cmp(&cost(b)));
        match costliest.filter(|parts| cost(parts) >= LEAST_FINDING_SHARE * self.amount.waited_ns())
        {
            Some(parts) => Some((parts.into_iter().max_by_key(rank)?.0, true)),
            None => Some((parts().max_by_key(rank)?.0, false)),
        }
    }

    /// Sets the pattern, the stride and the finding.
    pub fn judge(&self, table: &CellTable, measures: &mut Measures) {
        if let Some((lead, holds)) = self.lead(table) {
            (measures.pattern, measures.stride) = (lead.pattern, lead.stride);
            measures.detail.finding = lead.finding.clone().filter(|_| holds);
        }
    }

    /// `like` says which figures the run has. `objects` are by id.
    pub fn measures(&self, table: &CellTable, objects: &[Object], like: &Measures) -> Measures {
        let mut measures = like.clone();
        self.amount.fill(&mut measures);
        self.judge(table, &mut measures);
        let whole = self.amount.waited_ns();
        if whole > NOTICEABLE_NS {
            let known = self
                .objects
                .iter()
                .filter_map(|(id, cost)| Some((objects.get(id.index())?, 100.0 * cost / whole)));
            measures.detail.data = named_objects(
                known.sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.id.cmp(&b.0.id))),
            );
            measures.detail.callees = self.callees();
        }
        measures
    }

    /// The copies of a template are one callee.
    fn callees(&self) -> Vec<Callee> {
        let named = self.callees.iter().map(|(name, &cost)| (name.map(names::short_name), cost));
        let sums = named.into_grouping_map().sum().into_iter();
        let large = sums.filter(|it| it.1 >= LEAST_CALLEE_SHARE * self.amount.waited_ns());
        let ranked =
            large.sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))).take(MOST_NAMED);
        ranked.map(|(function, cost)| Callee { function, cost_ns: cost.round() as u64 }).collect()
    }
}

/// Measures of nothing, in which all is known that is known in any of `rows`.
pub fn blank<'r>(rows: impl Iterator<Item = &'r Measures> + Clone) -> Measures {
    let known = |figure: fn(&Measures) -> Option<u64>| rows.clone().find_map(figure).map(|_| 0);
    Measures {
        counts: Some(Counts::default()),
        time_ns: known(|it| it.time_ns),
        cost_ns: known(|it| it.cost_ns),
        page_faults: known(|it| it.page_faults),
        detail: Detail { time_samples: known(|it| it.detail.time_samples), ..Detail::default() },
        ..Measures::default()
    }
    .with_additive(known)
}
