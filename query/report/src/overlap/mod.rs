//! When a program computes, when it stands still for storage, and when storage is at work.

mod planned;
mod spans;

pub use planned::Schedule;
pub use spans::Spans;

use memlens_store::{Absence, ThreadLife};
use std::ops::Range;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overlap {
    /// Some thread is on a processor.
    pub compute: Spans,
    /// None is, and one waits for storage.
    pub stalls: Spans,
    pub storage: Spans,
}

pub fn seconds(ns: &Range<i64>) -> Range<f64> {
    ns.start as f64 / 1e9..ns.end as f64 / 1e9
}

impl Overlap {
    /// `absences` are in order of thread. Without `requests`, storage is known to be at work only
    /// while a thread waits for it.
    pub fn recorded(
        wall_ns: i64,
        lives: &[ThreadLife],
        absences: &[Absence],
        requests: &[Range<i64>],
    ) -> Self {
        let running = |(at, life): (usize, &ThreadLife)| {
            let first = absences.partition_point(|it| it.thread < life.thread);
            let own = absences[first..].iter().take_while(|it| it.thread == life.thread);
            let away: Spans = own.map(|it| seconds(&it.span)).collect();
            // The first thread lasts until the run's end, with or without events.
            let end = if at == 0 { life.span.end.max(wall_ns) } else { life.span.end };
            away.gaps(&seconds(&(life.span.start..end))).ranges().to_vec()
        };
        let compute: Spans = lives.iter().enumerate().flat_map(running).collect();
        let waits: Spans =
            absences.iter().filter(|it| it.is_for_io).map(|it| seconds(&it.span)).collect();
        Self {
            stalls: waits.shared_with(&compute.gaps(&(f64::MIN..f64::MAX))),
            storage: if requests.is_empty() {
                waits
            } else {
                requests.iter().map(seconds).collect()
            },
            compute,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_a_stall_only_while_no_other_thread_runs() {
        let ns = |span: Range<i64>| span.start * 1_000_000_000..span.end * 1_000_000_000;
        let lives = [(1, 0..6), (2, 1..4)].map(|(thread, it)| ThreadLife { thread, span: ns(it) });
        let wait = Absence { thread: 1, span: ns(2..6), is_for_io: true };
        let overlap = Overlap::recorded(ns(0..10).end, &lives, &[wait], &[]);
        assert_eq!(overlap.compute.ranges(), [0.0..4.0, 6.0..10.0]);
        assert_eq!((overlap.stalls.seconds(), overlap.storage.seconds()), (2.0, 4.0));
    }
}
