//! Sums up the zones of each source line as they stream past.

use crate::rows::Text;
use rustc_hash::FxHashMap;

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

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ZoneTimes(FxHashMap<Text, FxHashMap<u32, FxHashMap<Text, Durations>>>);

/// Rounding bounds the memory, however many zones there are, and keeps their order.
#[derive(Debug, Clone, Default, PartialEq)]
struct Durations {
    total_ns: u64,
    rounded: FxHashMap<u64, u64>,
    /// The calls that are known only by their total.
    summed_calls: u64,
}

impl ZoneTimes {
    pub fn add(&mut self, file: &Text, line: u32, name: &Text, duration_ns: u64, calls: u64) {
        // Sharing a text costs more than looking it up twice.
        fn entry<'a, T: Default>(map: &'a mut FxHashMap<Text, T>, key: &Text) -> &'a mut T {
            if map.contains_key(key) {
                return map.get_mut(key).expect("it has the key");
            }
            map.entry(key.clone()).or_default()
        }
        let durations = entry(entry(&mut self.0, file).entry(line).or_default(), name);
        durations.total_ns = durations.total_ns.saturating_add(duration_ns);
        match calls {
            1 => *durations.rounded.entry(three_digits(duration_ns)).or_default() += 1,
            _ => durations.summed_calls = durations.summed_calls.saturating_add(calls),
        }
    }

    /// Each with its file's path, in order of path and line.
    pub fn summaries(&self) -> Vec<(&str, ZoneSummary)> {
        let mut groups = Vec::new();
        for (file, lines) in &self.0 {
            for (line, names) in lines {
                groups.extend(names.iter().map(|(name, times)| ((file, line, name), times)));
            }
        }
        groups.sort_unstable_by_key(|(place, _)| *place);
        let summaries = groups.into_iter().map(|((file, line, name), durations)| {
            let (calls, p99_ns) = durations.count_and_p99();
            let (line, name, total_ns) = (*line, name.to_string(), durations.total_ns);
            (&**file, ZoneSummary { line, name, calls, total_ns, p99_ns })
        });
        summaries.collect()
    }
}

impl Durations {
    fn count_and_p99(&self) -> (u64, Option<u64>) {
        let mut counts = Vec::from_iter(self.rounded.iter().map(|(&ns, &count)| (ns, count)));
        counts.sort_unstable();
        let calls: u64 = counts.iter().map(|(_, count)| count).sum();
        let (rank, mut seen) = (calls - calls / 100, 0);
        let p99 = counts.into_iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        (
            calls.saturating_add(self.summed_calls),
            p99.map(|(ns, _)| ns).filter(|_| self.summed_calls == 0),
        )
    }
}

fn three_digits(value: u64) -> u64 {
    let unit = 10u64.pow(value.checked_ilog10().unwrap_or(0).saturating_sub(2));
    value.saturating_add(unit / 2) / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_the_nearest_rank() {
        for (calls, p99_ns) in [(1, 1230), (100, 122_000), (101, 123_000), (1000, 1_220_000)] {
            let (mut times, file, name) = (ZoneTimes::default(), "a.c".into(), "step".into());
            (1..=calls).rev().for_each(|call| times.add(&file, 7, &name, call * 1234, 1));
            let total_ns = 1234 * calls * (calls + 1) / 2;
            let p99_ns = Some(p99_ns);
            let expected = ZoneSummary { line: 7, name: "step".into(), calls, total_ns, p99_ns };
            assert_eq!(times.summaries(), [("a.c", expected)]);
        }
    }
}
