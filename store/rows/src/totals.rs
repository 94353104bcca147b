//! Sums of measures.

use crate::{Counts, Detail, Measures, row};
use serde::{Deserialize, Serialize};

row! {
    /// Of a calling context, of some lines, or of a run: the sums over all its project lines.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Totals {
        pub loads: u64,
        pub stores: u64,
        pub time_ns: Option<u64>,
        pub cost_ns: Option<u64>,
        pub samples: u64,
        /// Of the page faults that `--io` saw.
        pub minor_faults: u64 => not_stored,
        pub major_faults: u64 => not_stored,
        pub fault_time_ns: u64 => not_stored,
        /// As [`Measures::other_ns`].
        pub other_ns: u64 => not_stored,
    }
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Measures>) -> Self {
        let totals = |measures: &Measures| {
            let Measures { counts, time_ns, cost_ns, samples, .. } = *measures;
            let Counts { loads, stores } = counts.unwrap_or_default();
            let mut totals = Self {
                loads,
                stores,
                time_ns,
                cost_ns,
                samples,
                other_ns: measures.other_ns(),
                ..Self::default()
            };
            if let Some(faults) = &measures.detail.faults {
                (totals.minor_faults, totals.major_faults) = (faults.minor, faults.major);
                totals.fault_time_ns = faults.time_ns();
            }
            totals
        };
        rows.into_iter().map(totals).sum()
    }

    /// All the time that memory takes, of whatever kind.
    pub fn waited_ns(&self) -> u64 {
        self.cost_ns.unwrap_or(0).saturating_add(self.fault_time_ns).saturating_add(self.other_ns)
    }

    pub fn faults(&self) -> u64 {
        self.minor_faults.saturating_add(self.major_faults)
    }

    pub fn accesses(&self) -> u64 {
        self.loads.saturating_add(self.stores)
    }
}

/// A time is unknown only if it is unknown in every part.
impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, part: Self) {
        let add = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        self.loads = self.loads.saturating_add(part.loads);
        self.stores = self.stores.saturating_add(part.stores);
        self.time_ns = add(self.time_ns, part.time_ns);
        self.cost_ns = add(self.cost_ns, part.cost_ns);
        self.samples = self.samples.saturating_add(part.samples);
        self.minor_faults = self.minor_faults.saturating_add(part.minor_faults);
        self.major_faults = self.major_faults.saturating_add(part.major_faults);
        self.other_ns = self.other_ns.saturating_add(part.other_ns);
        self.fault_time_ns = self.fault_time_ns.saturating_add(part.fault_time_ns);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

row! {
    /// A share of some totals, which is not rounded until all shares are added up.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct Amount {
        pub loads: f64,
        pub stores: f64,
        /// As in [`Detail`].
        pub repeated_accesses: f64,
        pub misses: [f64; 4] as ["l1_misses", "l2_misses", "llc_misses", "tlb_misses"],
        pub time_ns: f64,
        pub time_samples: f64,
        pub cost_ns: f64,
        pub page_faults: f64,
        pub other_ns: [f64; 3] as ["fault_ns", "locked_ns", "forwarding_ns"],
        pub samples: u64 => narrow,
    }
}

impl Amount {
    /// What is unknown counts as nothing.
    pub fn of(measures: &Measures) -> Self {
        let real = |figure: Option<u64>| figure.unwrap_or(0) as f64;
        let Measures { l1_misses, l2_misses, llc_misses, tlb_misses, .. } = *measures;
        Self {
            loads: real(measures.loads()),
            stores: real(measures.stores()),
            repeated_accesses: real(measures.detail.repeated_accesses),
            misses: [l1_misses, l2_misses, llc_misses, tlb_misses].map(real),
            time_ns: real(measures.time_ns),
            time_samples: real(measures.detail.time_samples),
            cost_ns: real(measures.cost_ns),
            page_faults: real(measures.page_faults),
            other_ns: [
                measures.detail.fault_ns,
                measures.detail.locked_ns,
                measures.detail.forwarding_ns,
            ]
            .map(real),
            samples: measures.samples,
        }
    }

    /// Combines each figure with the same of `other`, but for the count of samples.
    pub fn zip_with(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            loads: combine(self.loads, other.loads),
            stores: combine(self.stores, other.stores),
            repeated_accesses: combine(self.repeated_accesses, other.repeated_accesses),
            misses: std::array::from_fn(|at| combine(self.misses[at], other.misses[at])),
            time_ns: combine(self.time_ns, other.time_ns),
            time_samples: combine(self.time_samples, other.time_samples),
            cost_ns: combine(self.cost_ns, other.cost_ns),
            page_faults: combine(self.page_faults, other.page_faults),
            other_ns: std::array::from_fn(|at| combine(self.other_ns[at], other.other_ns[at])),
            samples: self.samples,
        }
    }

    pub fn times(self, factors: Self) -> Self {
        self.zip_with(factors, |figure, factor| figure * factor)
    }

    /// Each figure as a share of that of `whole`, or 0 where that has none.
    pub fn over(self, whole: Self) -> Self {
        self.zip_with(whole, |part, whole| if whole > 0.0 { part / whole } else { 0.0 })
    }

    /// Puts its figures in the place of those that `measures` knows.
    pub fn fill(&self, measures: &mut Measures) {
        let set =
            |figure: &mut Option<u64>, value: f64| *figure = figure.map(|_| value.round() as u64);
        let Totals { loads, stores, .. } = self.rounded(&Totals::default());
        measures.counts = measures.counts.map(|_| Counts { loads, stores });
        let Measures { l1_misses, l2_misses, llc_misses, tlb_misses, .. } = measures;
        for (figure, value) in
            [l1_misses, l2_misses, llc_misses, tlb_misses].into_iter().zip(self.misses)
        {
            set(figure, value);
        }
        set(&mut measures.time_ns, self.time_ns);
        set(&mut measures.detail.time_samples, self.time_samples);
        set(&mut measures.cost_ns, self.cost_ns);
        let some = |value: f64| (value >= 0.5).then(|| value.round() as u64);
        measures.page_faults = some(self.page_faults).or(measures.page_faults.map(|_| 0));
        let Detail { fault_ns, locked_ns, forwarding_ns, .. } = &mut measures.detail;
        [*fault_ns, *locked_ns, *forwarding_ns] = self.other_ns.map(some);
        measures.detail.repeated_accesses = some(self.repeated_accesses);
        measures.samples = self.samples;
    }

    /// Its time and its cost are known if they are in `whole`, which it is a part of.
    pub fn rounded(&self, whole: &Totals) -> Totals {
        Totals {
            loads: self.loads.round() as u64,
            stores: self.stores.round() as u64,
            time_ns: whole.time_ns.map(|_| self.time_ns.round() as u64),
            cost_ns: whole.cost_ns.map(|_| self.cost_ns.round() as u64),
            samples: self.samples,
            ..Totals::default()
        }
    }

    /// As [`Totals::waited_ns`].
    pub fn waited_ns(&self) -> f64 {
        self.cost_ns + self.other_ns.iter().sum::<f64>()
    }

    pub fn accesses(&self) -> f64 {
        self.loads + self.stores
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { samples: self.samples + other.samples, ..self.zip_with(other, |a, b| a + b) };
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
