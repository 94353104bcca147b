//! Chooses threads and times, in Rust and in SQL.

use itertools::Itertools;

/// A part of a run. The default is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// Thread ids; empty for all.
    pub threads: Vec<u32>,
    /// Process ids; empty for all.
    pub pids: Vec<u32>,
    pub from_ns: Option<u64>,
    /// Exclusive.
    pub to_ns: Option<u64>,
    /// Sorted spans of time that do not overlap, such as those of a phase; empty for all.
    pub spans: Vec<std::ops::Range<u64>>,
}

impl Filter {
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_all_times(&self) -> bool {
        self.from_ns.is_none() && self.to_ns.is_none() && self.spans.is_empty()
    }

    /// An unknown time lies only in the whole run.
    pub fn has_time(&self, time: Option<u64>) -> bool {
        let Some(time) = time else { return self.has_all_times() };
        let span = self.spans.get(self.spans.partition_point(|span| span.end <= time));
        self.from_ns.is_none_or(|from| time >= from)
            && self.to_ns.is_none_or(|to| time < to)
            && (self.spans.is_empty() || span.is_some_and(|span| span.contains(&time)))
    }

    /// [`Self::has_time`] in SQL.
    pub(super) fn time_condition(&self, column: &str) -> String {
        let mut parts = vec!["true".to_owned()];
        parts.extend(self.from_ns.map(|time| format!("{column} >= {time}")));
        parts.extend(self.to_ns.map(|time| format!("{column} < {time}")));
        let spans = self.spans.iter().map(|span| format!("({}, {})", span.start, span.end));
        parts.extend(spans.reduce(|all, span| all + ", " + &span).map(|spans| {
            format!("EXISTS (FROM (VALUES {spans}) spans(start, stop) WHERE {column} >= start AND {column} < stop)")
        }));
        parts.join(" AND ")
    }

    pub fn has_thread(&self, pid: u32, thread: u32) -> bool {
        (self.pids.is_empty() || self.pids.contains(&pid))
            && (self.threads.is_empty() || self.threads.contains(&thread))
    }

    /// For a table with `time_ns` and `thread`.
    pub(super) fn event_condition(&self) -> String {
        let mut parts = vec![self.time_condition("time_ns")];
        if !self.threads.is_empty() {
            parts.push(format!("thread IN ({})", self.threads.iter().format(", ")));
        }
        if !self.pids.is_empty() {
            let pids = self.pids.iter().format(", ");
            parts.push(format!(
                "thread IN (SELECT thread FROM stored.threads WHERE pid IN ({pids}))"
            ));
        }
        parts.join(" AND ")
    }
}
