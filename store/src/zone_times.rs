//! Sums up the zones of each source line as they stream past.

use itertools::Itertools;
use memlens_rows::{Text, Zone, row};
use rustc_hash::FxHashMap;

row! {
    /// All the zones of one name that were opened on one line.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct ZoneSummary {
        pub line: u32,
        pub name: String,
        /// Those that ended.
        pub calls: u64,
        pub total_ns: u64,
        /// By nearest rank, to three significant digits. Unknown if the trace has only totals.
        pub p99_ns: Option<u64>,
    }
}

/// Addresses are then forgotten, and looked up again when they recur.
const MAX_ADDRESSES: usize = 1 << 15;

/// A file, a line and a name.
type Origin = (Text, u32, Text);

#[derive(Default)]
pub(crate) struct ZoneTimes {
    durations: Vec<Durations>,
    by_origin: FxHashMap<Origin, usize>,
    /// Importers share their texts, and addresses are quicker to compare. The origin keeps them from
    /// being reused.
    by_address: FxHashMap<[usize; 3], (usize, Origin)>,
}

/// Rounding bounds the memory, however many zones there are, and keeps their order.
#[derive(Default)]
struct Durations {
    total_ns: u64,
    /// By the power of ten and the three digits. Narrow, since each zone is a cache miss here.
    rounded: FxHashMap<(u16, u16), u32>,
    /// The calls that are known only by their total.
    summed_calls: u64,
}

impl ZoneTimes {
    /// Passes over a zone that has no line or never ended.
    pub fn add(&mut self, zone: &Zone) {
        if let (Some(file), Some(line @ 1..), Some(ns)) = (&zone.file, zone.line, zone.duration_ns)
        {
            self.add_calls(file, line, &zone.name, ns, zone.calls.unwrap_or(1));
        }
    }

    pub fn add_calls(&mut self, file: &Text, line: u32, name: &Text, duration_ns: u64, calls: u64) {
        let addresses = [file.as_ptr().addr(), line as usize, name.as_ptr().addr()];
        let index = match self.by_address.get(&addresses) {
            Some(known) => known.0,
            None => self.learn(addresses, (file.clone(), line, name.clone())),
        };
        let durations = &mut self.durations[index];
        durations.total_ns = durations.total_ns.saturating_add(duration_ns);
        match calls {
            1 => {
                let count = durations.rounded.entry(three_digits(duration_ns)).or_default();
                *count = count.saturating_add(1);
            }
            _ => durations.summed_calls = durations.summed_calls.saturating_add(calls),
        }
    }

    fn learn(&mut self, addresses: [usize; 3], origin: Origin) -> usize {
        if self.by_address.len() == MAX_ADDRESSES {
            self.by_address.clear();
        }
        let index = *self.by_origin.entry(origin.clone()).or_insert(self.durations.len());
        self.durations.resize_with(self.by_origin.len(), Durations::default);
        self.by_address.insert(addresses, (index, origin));
        index
    }

    /// Each with its file's path, in order of path and line.
    pub fn summaries(&self) -> Vec<(&str, ZoneSummary)> {
        let summaries = self.by_origin.iter().sorted().map(|((file, line, name), &index)| {
            let durations = &self.durations[index];
            let (calls, p99_ns) = durations.count_and_p99();
            let (line, name, total_ns) = (*line, name.to_string(), durations.total_ns);
            (&**file, ZoneSummary { line, name, calls, total_ns, p99_ns })
        });
        summaries.collect()
    }
}

impl Durations {
    fn count_and_p99(&self) -> (u64, Option<u64>) {
        let ns =
            |(power, digits): (u16, u16)| 10u64.pow(power.into()).saturating_mul(digits.into());
        let counts = self.rounded.iter().map(|(&key, &count)| (ns(key), u64::from(count)));
        let counts = counts.sorted_unstable().collect_vec();
        let calls: u64 = counts.iter().map(|(_, count)| count).sum();
        let (rank, mut seen) = (calls - calls / 100, 0);
        let p99 = counts.into_iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        let p99_ns = p99.map(|(ns, _)| ns).filter(|_| self.summed_calls == 0);
        (calls.saturating_add(self.summed_calls), p99_ns)
    }
}

fn three_digits(value: u64) -> (u16, u16) {
    let power = value.checked_ilog10().unwrap_or(0).saturating_sub(2);
    let unit = 10u64.pow(power);
    (power as u16, (value.saturating_add(unit / 2) / unit) as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_the_nearest_rank() {
        for (calls, p99_ns) in [(1, 1230), (100, 122_000), (101, 123_000), (1000, 1_220_000)] {
            let (mut times, file, name) = (ZoneTimes::default(), "a.c".into(), "step".into());
            (1..=calls).rev().for_each(|call| times.add_calls(&file, 7, &name, call * 1234, 1));
            let total_ns = 1234 * calls * (calls + 1) / 2;
            let p99_ns = Some(p99_ns);
            let expected = ZoneSummary { line: 7, name: "step".into(), calls, total_ns, p99_ns };
            assert_eq!(times.summaries(), [("a.c", expected)]);
        }
    }
}
