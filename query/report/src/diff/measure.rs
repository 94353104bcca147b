//! The measures that runs are compared by.

use crate::measures::{MEASURES, MeasureColumn, Variation};
use memlens_rows::Measures;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// Accesses and misses at fixed prices. No clock enters it, so a busy machine cannot move it.
    Work,
    /// The amount at this position of [`MEASURES`].
    Amount(usize),
}

impl Measure {
    pub fn all() -> impl Iterator<Item = Self> {
        let amounts =
            MEASURES.iter().enumerate().filter(|it| matches!(it.1, MeasureColumn::Amount(..)));
        [Self::Work].into_iter().chain(amounts.map(|(at, _)| Self::Amount(at)))
    }

    fn entry(self) -> Option<&'static MeasureColumn> {
        if let Self::Amount(at) = self { Some(&MEASURES[at]) } else { None }
    }

    /// As in the SQL views.
    pub fn name(self) -> &'static str {
        self.entry().map_or("work", |entry| &entry.column().name)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|measure| measure.name() == name)
    }

    /// Also takes a name without its last word, in any case, and with hyphens.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(['-', ' '], "_");
        let text = match &*text {
            "misses" | "l3" | "l3_misses" | "dram" => "llc_misses",
            "memory_cost" => "cost_ns",
            "cpu_time" => "time_ns",
            text => text,
        };
        Self::all().find(|measure| {
            let name = measure.name();
            let shorter = [name.split('_').next(), name.strip_suffix("es"), name.strip_suffix('s')];
            name == text || shorter.contains(&Some(text))
        })
    }

    pub(super) fn variation(self) -> Variation {
        match self.entry() {
            Some(&MeasureColumn::Amount(_, _, variation, _)) => variation,
            _ => Variation::Counted,
        }
    }

    /// The amounts that it is the sum of, with their weights.
    pub(super) fn parts(self) -> impl Iterator<Item = (Self, f64)> {
        MEASURES.iter().enumerate().filter_map(move |(at, entry)| match (self, entry) {
            (Self::Work, &MeasureColumn::Amount(.., price)) if price > 0.0 => {
                Some((Self::Amount(at), price))
            }
            _ => (self == Self::Amount(at)).then_some((self, 1.0)),
        })
    }

    /// The work of a row whose misses are unknown is that of its accesses.
    pub fn of(self, row: &Measures) -> Option<f64> {
        if let Some(MeasureColumn::Amount(_, amount, ..)) = self.entry() {
            return amount(row).map(|amount| amount as f64);
        }
        let known = self.parts().filter_map(|(part, price)| Some(part.of(row)? * price));
        row.counts.map(|_| known.sum::<f64>() - Self::unpriced_accesses(row))
    }

    /// Those that work leaves out. A string instruction moves whole lines, whatever its elements.
    pub(super) fn unpriced_accesses(row: &Measures) -> f64 {
        row.detail.repeated_accesses.unwrap_or(0).min(row.accesses()) as f64
    }
}
