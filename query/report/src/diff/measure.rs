//! The measures that runs are compared by.

use memlens_rows::Measures;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// Accesses and misses at fixed prices. No clock enters it, so a busy machine cannot move it.
    Work,
    Loads,
    Stores,
    Footprint,
    L1Misses,
    L2Misses,
    LlcMisses,
    TlbMisses,
    Time,
    Cost,
}

use Measure::*;

/// In L1 hits. A miss of several levels pays for each. The outer levels weigh less than their
/// latencies: prefetchers hide many of their misses, and the estimates of them are the least sure.
const PRICES: [(Measure, f64); 6] = [
    (Loads, 1.0),
    (Stores, 1.0),
    (L1Misses, 10.0),
    (L2Misses, 5.0),
    (LlcMisses, 15.0),
    (TlbMisses, 10.0),
];

impl Measure {
    pub const ALL: [Self; 10] =
        [Work, Loads, Stores, Footprint, L1Misses, L2Misses, LlcMisses, TlbMisses, Time, Cost];

    /// As in the SQL views.
    pub fn name(self) -> &'static str {
        match self {
            Work => "work",
            Loads => "loads",
            Stores => "stores",
            Footprint => "footprint_bytes",
            L1Misses => "l1_misses",
            L2Misses => "l2_misses",
            LlcMisses => "llc_misses",
            TlbMisses => "tlb_misses",
            Time => "time_ns",
            Cost => "cost_ns",
        }
    }

    /// Also takes a name without its last word, in any case, and with hyphens.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(['-', ' '], "_");
        let is_named = |measure: &Self| {
            let name = measure.name();
            let shorter = [name.split('_').next(), name.strip_suffix("es"), name.strip_suffix('s')];
            name == text || shorter.contains(&Some(&text))
        };
        Self::ALL.into_iter().find(is_named).or(match &*text {
            "misses" | "l3" | "l3_misses" | "dram" => Some(LlcMisses),
            "memory_cost" => Some(Cost),
            "cpu_time" => Some(Time),
            _ => None,
        })
    }

    /// The plain measures that it is the sum of, with their weights.
    pub(super) fn parts(self) -> impl Iterator<Item = (Self, f64)> {
        let own = (self != Work).then_some((self, 1.0));
        PRICES.into_iter().filter(move |_| self == Work).chain(own)
    }

    /// The work of a row whose misses are unknown is that of its accesses.
    pub fn of(self, row: &Measures) -> Option<f64> {
        let counted = |count: u64| (!row.detail.unknown_counts).then_some(count);
        let value = match self {
            Work => {
                let known = self.parts().filter_map(|(part, price)| Some(part.of(row)? * price));
                return Loads.of(row).map(|_| known.sum());
            }
            Loads => counted(row.loads),
            Stores => counted(row.stores),
            Footprint => row.footprint_bytes,
            L1Misses => row.l1_misses,
            L2Misses => row.l2_misses,
            LlcMisses => row.llc_misses,
            TlbMisses => row.tlb_misses,
            Time => row.time_ns,
            Cost => row.cost_ns,
        };
        value.map(|value| value as f64)
    }
}
