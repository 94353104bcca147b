//! Finds events and results in what a program prints.

use super::event_names::phase_after;
use regex::Regex;
use std::sync::LazyLock;

const EVENT: &str = "[Profile] Event:";
/// Of a longer line, only the end is searched: a marker may follow unfinished text.
const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_FINDINGS: usize = 1 << 20;
/// From the flush in `exit` to the end of a process that has some gigabytes to give back.
#[cfg(target_os = "linux")]
const EXIT_NS: i64 = 200_000_000;

/// Each result's name and unit, and the pattern whose first group is its value.
static METRICS: LazyLock<[(&str, &str, Regex); 3]> = LazyLock::new(|| {
    let number = r"([0-9]+(?:\.[0-9]+)?)";
    [
        ("ttft_ms", "ms", format!(r"TTFT:\s*{number}\s*ms")),
        ("tbt_ms", "ms", format!(r"Avg TBT:\s*{number}\s*ms")),
        ("tokens_per_s", "tokens/s", format!(r"Avg TBT:.*\({number}\s*tokens/sec\)")),
    ]
    .map(|(name, unit, pattern)| (name, unit, Regex::new(&pattern).expect("a valid pattern")))
});

/// A pattern for lines that mark events. Its group `name`, or else its first group, or else the
/// whole match, names the event.
#[derive(Debug, Clone)]
pub struct Marker(Regex);

impl std::str::FromStr for Marker {
    type Err = regex::Error;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        Regex::new(pattern).map(Self)
    }
}

impl Marker {
    fn event<'a>(&self, line: &'a str) -> Option<&'a str> {
        let groups = self.0.captures(line)?;
        let first = groups.iter().skip(1).flatten().next();
        Some(groups.name("name").or(first).or(groups.get(0))?.as_str())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum PrintedFact {
    Event(String),
    /// An event that may have been printed long before it arrived.
    UntimedEvent(String),
    Metric {
        name: &'static str,
        value: f64,
        unit: &'static str,
    },
}

/// Reads one stream, in whatever pieces it comes.
#[derive(Default)]
pub struct Scanner {
    markers: Vec<Marker>,
    line: Vec<u8>,
    latest: i64,
    pub facts: Vec<(i64, PrintedFact)>,
    /// Findings beyond the limit.
    pub dropped: u64,
}

impl Scanner {
    pub fn new(markers: &[Marker]) -> Self {
        Self { markers: markers.to_vec(), ..Self::default() }
    }

    /// Takes what one read gave of a stream whose writer holds no line back.
    pub fn feed(&mut self, time: i64, bytes: &[u8]) {
        self.feed_read(time, bytes, || false);
    }

    /// Takes what one read of the stream gave. Lines may come together by chance, as when one phase
    /// ends and the next starts. They count as held back if they hold a whole phase, or if a line
    /// follows an event and the writer `may_buffer`. That is asked whenever there is an event.
    pub fn feed_read(&mut self, time: i64, bytes: &[u8], may_buffer: impl FnOnce() -> bool) {
        let first = self.facts.len();
        let line_follows_event = self.split_buffer(time, bytes);
        let may_buffer = self.events_from(first).next().is_some() && may_buffer();
        let holds_whole_phase =
            self.events_from(first).rev().skip(1).find_map(phase_after).is_some();
        if holds_whole_phase || may_buffer && line_follows_event {
            self.forget_times_from(first);
        }
    }

    /// Takes one `write` call, or its start if it `is_cut`. That dates an event only if it is the
    /// call's only one and its last line; others waited in a buffer.
    #[cfg(target_os = "linux")]
    pub fn feed_write(&mut self, time: i64, bytes: &[u8], is_cut: bool) {
        let first = self.facts.len();
        if self.split_buffer(time, bytes) || is_cut {
            self.forget_times_from(first);
        }
        if is_cut {
            self.line.clear();
        }
    }

    /// For a stream that may be buffered, and ended at `end`. An event in its last piece, just
    /// before then, may have waited for the exit, unless an earlier one shows that the writer flushes.
    #[cfg(target_os = "linux")]
    pub fn forget_time_of_exit_flush(&mut self, end: i64) {
        let first_timed =
            self.facts.iter().position(|(_, fact)| matches!(fact, PrintedFact::Event(_)));
        if let Some(first) = first_timed
            && self.facts[first].0 == self.latest
            && end - self.latest < EXIT_NS
        {
            self.forget_times_from(first);
        }
    }

    /// Makes the events from this index of `facts` on untimed.
    pub fn forget_times_from(&mut self, first: usize) {
        for (_, fact) in &mut self.facts[first..] {
            if let PrintedFact::Event(name) = fact {
                *fact = PrintedFact::UntimedEvent(std::mem::take(name));
            }
        }
    }

    fn events_from(&self, first: usize) -> impl DoubleEndedIterator<Item = &str> {
        self.facts[first..].iter().filter_map(|(_, fact)| match fact {
            PrintedFact::Event(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Returns whether an event came before the last line.
    fn split_buffer(&mut self, time: i64, bytes: &[u8]) -> bool {
        let first = self.facts.len();
        let last_line =
            memchr::memrchr2(b'\n', b'\r', bytes.trim_ascii_end()).map_or(0, |at| at + 1);
        self.split_lines(time, &bytes[..last_line]);
        let line_follows_event = self.events_from(first).next().is_some();
        self.split_lines(time, &bytes[last_line..]);
        line_follows_event
    }

    fn split_lines(&mut self, time: i64, mut bytes: &[u8]) {
        self.latest = time;
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.extend_line(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.extend_line(bytes);
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line.extend_from_slice(&bytes[bytes.len().saturating_sub(MAX_LINE_BYTES)..]);
        if self.line.len() > 2 * MAX_LINE_BYTES {
            self.line.drain(..self.line.len() - MAX_LINE_BYTES);
        }
    }

    /// Also to be called at the end of the stream, whose last line may lack its newline.
    pub fn end_line(&mut self) {
        let may_match = !self.markers.is_empty() || memchr::memchr(b':', &self.line).is_some();
        if may_match && !self.line.is_empty() {
            let line = without_colours(&String::from_utf8_lossy(&self.line));
            let own = self.markers.iter().find_map(|marker| marker.event(&line));
            let event = own.or_else(|| Some(line.split_once(EVENT)?.1)).map(str::trim);
            let event =
                event.filter(|name| !name.is_empty()).map(|name| PrintedFact::Event(name.into()));
            let has_results = line.contains("TTFT") || line.contains("TBT");
            let metrics = has_results.then(|| METRICS.iter()).into_iter().flatten();
            let metrics = metrics.filter_map(|&(name, unit, ref pattern)| {
                let value = pattern.captures(&line)?[1].parse().ok()?;
                Some(PrintedFact::Metric { name, unit, value })
            });
            for fact in event.into_iter().chain(metrics) {
                match self.facts.len() {
                    MAX_FINDINGS.. => self.dropped += 1,
                    _ => self.facts.push((self.latest, fact)),
                }
            }
        }
        self.line.clear();
    }
}

/// The facts of some streams that have ended, in order of time, and how many were dropped.
pub fn merge(mut scanners: Vec<Scanner>) -> (Vec<(i64, PrintedFact)>, u64) {
    scanners.iter_mut().for_each(Scanner::end_line);
    let dropped = scanners.iter().map(|scanner| scanner.dropped).sum();
    let mut facts: Vec<_> = scanners.into_iter().flat_map(|scanner| scanner.facts).collect();
    facts.sort_by_key(|(time, _)| *time);
    (facts, dropped)
}

/// A program that finds itself on a terminal may colour its lines.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let after_code =
        |piece| str::split_once(piece, |c| ('@'..='~').contains(&c)).map_or("", |(_, rest)| rest);
    [first].into_iter().chain(pieces.map(after_code)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const OUTPUT: &str = "tok\u{e9}n[Profile] Event: PrefillStart\r\n\x1b[1;32m== sort ==\x1b[0m\n\
                          TTFT: 12.5 ms\nAvg TBT: inf ms\nAvg TBT: 40.00 ms (25.0 tokens/sec)";

    #[test]
    #[cfg(target_os = "linux")]
    fn a_lone_event_that_the_exit_may_have_flushed_has_no_time() {
        let is_last_timed = |writes: &[&str], until_end: i64| {
            let mut scanner = Scanner::new(&["^== (.*)".parse().unwrap()]);
            for (time, text) in (1..).zip(writes) {
                scanner.feed_write(time, text.as_bytes(), false);
            }
            scanner.forget_time_of_exit_flush(writes.len() as i64 + until_end);
            matches!(scanner.facts.last(), Some((_, PrintedFact::Event(_))))
        };
        assert!(!is_last_timed(&["text\n== sort\n"], 0));
        assert!(!is_last_timed(&["== load\ntext\n", "== sort\n"], 0));
        assert!(is_last_timed(&["== sort\n"], EXIT_NS));
        assert!(is_last_timed(&["== sort\n", "text\n"], 0));
        assert!(is_last_timed(&["== load\n", "== sort\n"], 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_found_does_not_depend_on_how_the_stream_is_cut(piece in 1..200usize, noise in 0..40_000usize) {
            let mut scanner = Scanner::new(&["^== (.*) ==$".parse().unwrap()]);
            scanner.feed(0, &vec![0xff; noise]);
            OUTPUT.as_bytes().chunks(piece).for_each(|bytes| scanner.feed(0, bytes));
            scanner.end_line();
            scanner.forget_times_from(0);
            let metric = |name, value, unit| PrintedFact::Metric { name, value, unit };
            let facts: Vec<_> = scanner.facts.into_iter().map(|(_, fact)| fact).collect();
            prop_assert_eq!(facts, [
                PrintedFact::UntimedEvent("PrefillStart".into()),
                PrintedFact::UntimedEvent("sort".into()),
                metric("ttft_ms", 12.5, "ms"),
                metric("tbt_ms", 40.0, "ms"),
                metric("tokens_per_s", 25.0, "tokens/s"),
            ]);
        }
    }
}
