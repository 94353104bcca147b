//! The threads and the processes inside a filter.

use super::{Slice, Whole, is_inside};
use memlens_rows::{Amount, Thread, Totals};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A thread, or a whole process if `thread` is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub pid: u32,
    pub thread: Option<u32>,
    pub process: Option<String>,
    pub name: Option<String>,
    pub totals: Totals,
    /// Whether the loads and stores are the collector's own, and not shares of samples.
    pub is_counted: bool,
}

impl Slice {
    /// By process and thread.
    fn sums_of_threads(&self) -> BTreeMap<(u32, u32), Amount> {
        let (factors, mut sums) = (self.factors_of_lines(), BTreeMap::<_, Amount>::new());
        for (thread, cell) in self
            .threads
            .iter()
            .zip(&self.inside)
            .filter_map(|(thread, cell)| Some(((*thread)?, cell)))
        {
            *sums.entry(thread).or_default() += self.amount(cell, &factors);
        }
        if !self.whole.time_samples.is_empty() {
            sums.values_mut().for_each(|sum| sum.time_ns = 0.0);
        }
        for sample in self.whole.time_samples.iter().filter(|it| is_inside(it, &self.filter)) {
            sums.entry((sample.pid, sample.thread)).or_default().time_ns += sample.cpu_ns;
        }
        sums
    }

    pub fn threads(&self) -> Vec<Task> {
        let Whole { lines, threads, .. } = &self.whole;
        let (mut sums, all_times) = (self.sums_of_threads(), self.filter.has_all_times());
        let mut described: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for thread in threads {
            described.entry((thread.pid, thread.thread)).or_default().push(thread);
            if all_times && self.filter.has_thread(thread.pid, thread.thread) {
                sums.entry((thread.pid, thread.thread)).or_default();
            }
        }
        let whole = Totals::of(lines.iter().map(|row| &row.measures));
        let task = |((pid, thread), sum): ((u32, u32), Amount)| {
            // A thread that calls exec may have a row for each of its programs.
            let rows = described.remove(&(pid, thread)).unwrap_or_default();
            let own = |field: fn(&Thread) -> Option<u64>| -> Option<u64> {
                (all_times && !rows.is_empty()).then(|| rows.iter().map(|row| field(row)).sum())?
            };
            let mut totals = sum.rounded(&whole);
            totals.cost_ns.take_if(|&mut ns| ns == 0 && sum.samples == 0);
            totals.time_ns.take_if(|&mut ns| ns == 0 && sum.samples == 0);
            let counts = own(|row| row.loads).zip(own(|row| row.stores));
            (totals.loads, totals.stores) = counts.unwrap_or((totals.loads, totals.stores));
            totals.time_ns = own(|row| row.time_ns).or(totals.time_ns);
            Task {
                pid,
                thread: Some(thread),
                process: rows.last().and_then(|row| row.process.clone()),
                name: rows.last().and_then(|row| row.name.clone()),
                totals,
                is_counted: counts.is_some(),
            }
        };
        sums.into_iter().map(task).collect()
    }

    pub fn processes(&self) -> Vec<Task> {
        let threads = self.threads();
        let process = |threads: &[Task]| Task {
            thread: None,
            name: None,
            totals: threads.iter().map(|thread| thread.totals).sum(),
            is_counted: threads.iter().all(|thread| thread.is_counted),
            ..threads[0].clone()
        };
        threads.chunk_by(|a, b| a.pid == b.pid).map(process).collect()
    }
}
