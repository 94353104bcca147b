//! Sums of measures.

use crate::Measures;
use serde::{Deserialize, Serialize};

/// The sums over a run's project lines, which include the code without lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub loads: u64,
    pub stores: u64,
    pub time_ns: Option<u64>,
    pub cost_ns: Option<u64>,
    pub samples: u64,
    /// Of the page faults that `--io` saw.
    pub minor_faults: u64,
    pub major_faults: u64,
    pub fault_time_ns: u64,
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Measures>) -> Self {
        let totals = |&Measures {
                          loads, stores, time_ns, cost_ns, samples, ref detail, ..
                      }: &Measures| {
            let faults =
                detail.faults.as_ref().map(|faults| (faults.minor, faults.major, faults.time_ns()));
            let (minor_faults, major_faults, fault_time_ns) = faults.unwrap_or_default();
            Self {
                loads,
                stores,
                time_ns,
                cost_ns,
                samples,
                minor_faults,
                major_faults,
                fault_time_ns,
            }
        };
        rows.into_iter().map(totals).sum()
    }

    pub fn faults(&self) -> u64 {
        self.minor_faults.saturating_add(self.major_faults)
    }

    pub fn accesses(&self) -> u64 {
        self.loads.saturating_add(self.stores)
    }
}

/// A time is unknown only if it is unknown in every part.
impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        parts.fold(Self::default(), |sum, part| Self {
            loads: sum.loads.saturating_add(part.loads),
            stores: sum.stores.saturating_add(part.stores),
            time_ns: add(sum.time_ns, part.time_ns),
            cost_ns: add(sum.cost_ns, part.cost_ns),
            samples: sum.samples.saturating_add(part.samples),
            minor_faults: sum.minor_faults.saturating_add(part.minor_faults),
            major_faults: sum.major_faults.saturating_add(part.major_faults),
            fault_time_ns: sum.fault_time_ns.saturating_add(part.fault_time_ns),
        })
    }
}
