//! Pairs what probes, named functions and markers report into the spans of phases and operators.

mod event_names;
pub mod markers;
pub mod resource_use;
mod rows;

use event_names::phase_after;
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

/// What it means when the program reaches a probe.
#[derive(Debug, Clone)]
pub enum Meaning {
    /// The name serves if the probe gives no text.
    PhaseStart(Text),
    PhaseEnd(Text),
    OpStart,
    /// The arguments are an index and an offset, and the text is a mode.
    OpEnd,
    /// The first argument is the stack pointer, which tells a recursive call from the outermost.
    /// It is zero where stacks move.
    Enter(ZoneKind, Text),
    Leave(ZoneKind, Text),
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

/// Takes hits of probes, and what the program printed, each in order of time.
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
    /// `text` is the string that one of the arguments pointed to.
    pub fn add_hit(
        &mut self,
        time: i64,
        (pid, thread): (u32, u32),
        meaning: Meaning,
        arguments: [u64; 2],
        text: Option<&str>,
    ) {
        let text = text.filter(|text| !text.is_empty());
        let span =
            |origin, name| Span { pid, thread: Some(thread), ..Span::phase(origin, name, time) };
        match meaning {
            Meaning::PhaseStart(name) => {
                if self.open_phases.len() == MAX_OPEN {
                    self.open_phases.remove(0);
                }
                self.open_phases.push(self.spans.len());
                self.spans.push(span(Origin::Usdt, text.map_or(name, Text::from)));
            }
            Meaning::PhaseEnd(name) => self.end_phase(time, pid, thread, text.unwrap_or(&name)),
            Meaning::OpStart => {
                let open = self.open_ops.entry(pid).or_default();
                open.retain(|&(other, _)| other != thread);
                open.push((thread, time));
            }
            Meaning::OpEnd => {
                let [index, offset] = arguments;
                let open = self.open_ops.entry(pid).or_default();
                let own = open.iter().position(|&(other, _)| other == thread);
                let Some(at) = own.or(open.len().checked_sub(1)) else {
                    return self.unmatched_ends += 1;
                };
                let name = format!("{}[{index},{offset}]", text.unwrap_or("op"));
                let (start, chunk) = (open.remove(at).1, Some((index, offset)));
                let operator = Span { kind: ZoneKind::Operator, ..span(Origin::Usdt, name.into()) };
                self.spans.push(Span { start, end: Some(time), chunk, ..operator });
            }
            Meaning::Enter(kind, name) => {
                let (key, stack) = ((thread, kind, name.clone()), arguments[0]);
                if let Some(&(index, outer)) = self.open_calls.get(&key) {
                    if stack == 0 || stack < outer {
                        return;
                    }
                    // A call that is no deeper than an open one shows that the latter was unwound.
                    self.spans[index].is_unwound = true;
                }
                self.open_calls.insert(key, (self.spans.len(), stack));
                self.spans.push(Span { kind, ..span(Origin::Function, name) });
            }
            Meaning::Leave(kind, name) => {
                let (key, stack) = ((thread, kind, name), arguments[0]);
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

    pub fn add_fact(&mut self, time: i64, fact: PrintedFact) {
        let (name, time_ns) = match fact {
            PrintedFact::Metric { name, value, unit } => return self.metric(name, value, unit),
            PrintedFact::Event(event) => (event, Some(time)),
            PrintedFact::UntimedEvent(event) => (event, None),
        };
        self.close_marker(Some((time, time_ns.is_some())));
        self.open_marker = phase_after(&name).map(|phase| (phase.into(), time, time_ns.is_some()));
        self.marks.push(Mark {
            kind: "event".into(),
            name: name.into(),
            time_ns,
            ..Mark::default()
        });
    }

    /// A result that is given again replaces the earlier one.
    pub fn metric(&mut self, name: &str, value: f64, unit: &str) {
        self.metrics.retain(|metric| metric.name != name);
        self.metrics.push(Metric { name: name.into(), value, unit: Some(unit.into()) });
    }

    /// Each event ends the phase before it. `next` is when that arrived, and whether that is its time.
    fn close_marker(&mut self, next: Option<(i64, bool)>) {
        let Some((name, start, is_timed)) = self.open_marker.take() else { return };
        let (end, is_end_timed) = next.unzip();
        if is_timed && is_end_timed != Some(false) {
            self.spans.push(Span { end, ..Span::phase(Origin::Marker, name, start) });
        } else {
            self.untimed_phases.push((start, name));
        }
    }
}

#[cfg(test)]
mod tests;
