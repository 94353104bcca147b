//! Pairs what probes, named functions and markers report into the spans of phases and operators.

mod event_names;
pub mod ledger;
pub mod markers;
mod rows;

use event_names::{starts_phase, without_word};
use markers::PrintedFact;
use memlens_rows::{Mark, Metric, Text, ZoneKind};
use rustc_hash::FxHashMap;

/// Starts that nothing ends must not pile up.
const MAX_OPEN: usize = 1024;

/// In the order in which they win, when several report the same span.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    #[default]
    Usdt,
    Function,
    Marker,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Signal {
    PhaseStart(Text),
    PhaseEnd(Text),
    OpStart,
    OpEnd {
        index: u64,
        offset: u64,
        mode: Option<Text>,
    },
    /// `stack` tells a recursive call from the outermost. It is zero if it cannot.
    Enter {
        kind: ZoneKind,
        name: Text,
        stack: u64,
    },
    Leave {
        kind: ZoneKind,
        name: Text,
        stack: u64,
    },
}

#[derive(Debug, Clone, Default)]
struct Span {
    kind: ZoneKind,
    origin: Origin,
    name: Text,
    pid: u32,
    thread: Option<u32>,
    start: i64,
    end: Option<i64>,
    /// A call that an exception or `longjmp` ended, at a time that nobody saw.
    is_unwound: bool,
    /// An operator's index and offset.
    chunk: Option<(u64, u64)>,
}

impl Span {
    fn phase(origin: Origin, name: Text, start: i64) -> Self {
        Self { kind: ZoneKind::Phase, origin, name, start, ..Self::default() }
    }
}

/// Takes signals, and what the program said, each in order of time.
#[derive(Default)]
pub struct Timeline {
    spans: Vec<Span>,
    /// Indices of spans, oldest first.
    open_phases: Vec<usize>,
    /// By process: the threads that have started an operator, and when.
    open_ops: FxHashMap<u32, Vec<(u32, i64)>>,
    /// The span and the stack pointer of each outermost call.
    open_calls: FxHashMap<(u32, ZoneKind, Text), (usize, u64)>,
    /// The phase that the last marker started, when that arrived, and whether that is its time.
    open_marker: Option<(Text, i64, bool)>,
    /// The markers' phases whose start or end has no time, each with when its start arrived.
    untimed_phases: Vec<(i64, Text)>,
    marks: Vec<Mark>,
    metrics: Vec<Metric>,
    unmatched_ends: u64,
}

impl Timeline {
    pub fn signal(&mut self, time: i64, pid: u32, thread: u32, signal: Signal) {
        let span =
            |origin, name| Span { pid, thread: Some(thread), ..Span::phase(origin, name, time) };
        match signal {
            Signal::PhaseStart(name) => {
                if self.open_phases.len() == MAX_OPEN {
                    self.open_phases.remove(0);
                }
                self.open_phases.push(self.spans.len());
                self.spans.push(span(Origin::Usdt, name));
            }
            Signal::PhaseEnd(name) => self.end_phase(time, pid, thread, &name),
            Signal::OpStart => {
                let open = self.open_ops.entry(pid).or_default();
                open.retain(|&(other, _)| other != thread);
                open.push((thread, time));
            }
            Signal::OpEnd { index, offset, mode } => {
                let open = self.open_ops.entry(pid).or_default();
                let own = open.iter().position(|&(other, _)| other == thread);
                let Some(at) = own.or(open.len().checked_sub(1)) else {
                    return self.unmatched_ends += 1;
                };
                let name = format!("{}[{index},{offset}]", mode.as_deref().unwrap_or("op"));
                let (start, chunk) = (open.remove(at).1, Some((index, offset)));
                let operator = Span { kind: ZoneKind::Operator, ..span(Origin::Usdt, name.into()) };
                self.spans.push(Span { start, end: Some(time), chunk, ..operator });
            }
            Signal::Enter { kind, name, stack } => {
                let key = (thread, kind, name.clone());
                // A call that is no deeper than an open one shows that the latter was unwound.
                if self.open_calls.get(&key).is_none_or(|&(_, outer)| stack != 0 && stack >= outer)
                {
                    if let Some((index, _)) = self.open_calls.insert(key, (self.spans.len(), stack))
                    {
                        self.spans[index].is_unwound = true;
                    }
                    self.spans.push(Span { kind, ..span(Origin::Function, name) });
                }
            }
            Signal::Leave { kind, name, stack } => {
                let key = (thread, kind, name);
                if let Some(&(index, _)) = self.open_calls.get(&key).filter(|call| stack >= call.1)
                {
                    self.spans[index].end = Some(time);
                    self.open_calls.remove(&key);
                }
            }
        }
    }

    /// Ends the thread's latest phase of that name, or else that of another thread of the process.
    fn end_phase(&mut self, time: i64, pid: u32, thread: u32, name: &str) {
        let latest = |fits: &dyn Fn(&Span) -> bool| {
            let is_it = |span: &Span| span.pid == pid && *span.name == *name && fits(span);
            self.open_phases.iter().rposition(|&index| is_it(&self.spans[index]))
        };
        match latest(&|span| span.thread == Some(thread)).or_else(|| latest(&|_| true)) {
            Some(at) => self.spans[self.open_phases.remove(at)].end = Some(time),
            None => self.unmatched_ends += 1,
        }
    }

    pub fn hear(&mut self, time: i64, said: PrintedFact) {
        let (event, time_ns) = match said {
            PrintedFact::Metric { name, value, unit } => return self.metric(name, value, unit),
            PrintedFact::Event(event) => (event, Some(time)),
            PrintedFact::UntimedEvent(event) => (event, None),
        };
        self.mark_phase(time, time_ns.is_some(), &event);
        self.marks.push(Mark {
            kind: "event".into(),
            name: event.into(),
            time_ns,
            ..Mark::default()
        });
    }

    /// A result that is given again replaces the earlier one.
    pub fn metric(&mut self, name: &str, value: f64, unit: &str) {
        self.metrics.retain(|metric| metric.name != name);
        self.metrics.push(Metric { name: name.into(), value, unit: Some(unit.into()) });
    }

    /// Each event ends the phase before it.
    fn mark_phase(&mut self, time: i64, is_timed: bool, event: &str) {
        match self.open_marker.take() {
            Some((name, start, true)) if is_timed => self
                .spans
                .push(Span { end: Some(time), ..Span::phase(Origin::Marker, name, start) }),
            Some((name, arrival, _)) => self.untimed_phases.push((arrival, name)),
            None => {}
        }
        if starts_phase(event) {
            let name = match without_word(event, &["start", "begin"]) {
                Some("ModelLoad") => "Load",
                Some("Decoding") => "Decode",
                Some("") | None => event,
                Some(stem) => stem,
            };
            self.open_marker = Some((name.into(), time, is_timed));
        }
    }

    /// For the phase that no marker ended.
    fn leave_marker_open(&mut self) {
        match self.open_marker.take() {
            Some((name, start, true)) => self.spans.push(Span::phase(Origin::Marker, name, start)),
            Some((name, arrival, false)) => self.untimed_phases.push((arrival, name)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests;
