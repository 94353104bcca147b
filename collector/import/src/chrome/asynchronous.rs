//! Pairs `b` with `e`. Such a span may end on another thread or in another process, and may overlap
//! any other. Node writes its timers so, and Clang 19 and later the files that it includes.

use super::event::{IdScope, TraceEvent, text};
use crate::timeline::{Label, Timeline, Track};
use crate::{Result, Rows};
use memlens_rows::{Stat, ZoneKind};
use rustc_hash::FxHashMap;

/// Beyond this, what waits is taken to have no partner.
const MAX_BYTES: usize = 32 << 20;
/// What a waiting edge takes apart from its text, roughly.
const EDGE_BYTES: usize = 256;

struct Edge {
    is_begin: bool,
    track: Track,
    time: i64,
    name: Box<str>,
    args: Box<str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct SpanKey {
    /// The category, scope, id and name, and the process if the id holds only there.
    span: String,
    /// For an id that does not say. Processes may number their spans alike, so a partner is looked
    /// for here first.
    process: String,
}

#[derive(Default)]
pub struct Unpaired {
    /// Innermost last.
    edges: FxHashMap<SpanKey, Vec<Edge>>,
    bytes: usize,
    ends_without_begin: u64,
}

impl Unpaired {
    pub fn add(
        &mut self,
        event: &TraceEvent<'_>,
        (track, time, args): (Track, i64, &str),
        timeline: &mut Timeline,
    ) -> Result<()> {
        let ((id, id_scope), pid) = (event.id(), text(event.pid));
        let pid_if = |wanted| if id_scope == wanted { &*pid } else { "" };
        let key = SpanKey {
            span: [event.cat, event.scope, &id, event.name, pid_if(IdScope::Process)].join("\n"),
            process: pid_if(IdScope::Unstated).into(),
        };
        let (is_begin, name) = (text(event.ph) == "b", text(event.name).into());
        let edge = Edge { is_begin, track, time, name, args: args.into() };
        let size = |edge: &Edge| EDGE_BYTES + 2 * key.span.len() + edge.args.len();
        let waiting = self.edges.entry(key.clone()).or_default();
        // Threads are written one after another, so an end can come before its begin.
        let is_partner = |other: &mut Edge| match (other.is_begin, is_begin) {
            (true, false) => other.time <= time,
            (false, true) => other.time >= time,
            _ => false,
        };
        let Some(other) = waiting.pop_if(is_partner) else {
            self.bytes += size(&edge);
            waiting.push(edge);
            return if self.bytes > MAX_BYTES { self.settle(timeline) } else { Ok(()) };
        };
        self.bytes -= size(&other);
        if waiting.is_empty() {
            self.edges.remove(&key);
        }
        let duration = time.abs_diff(other.time);
        send(if is_begin { &edge } else { &other }, Some(duration), timeline)
    }

    /// Pairs what waits by time and across processes. The rest has no partner.
    fn settle(&mut self, timeline: &mut Timeline) -> Result<()> {
        self.bytes = 0;
        let mut spans = FxHashMap::<_, Vec<Edge>>::default();
        for (key, edges) in self.edges.drain() {
            spans.entry(key.span).or_default().extend(edges);
        }
        for mut edges in spans.into_values() {
            edges.sort_by_key(|edge| (edge.time, !edge.is_begin));
            let mut open = Vec::new();
            for edge in edges {
                if edge.is_begin {
                    open.push(edge);
                } else if let Some(begin) = open.pop() {
                    send(&begin, Some(edge.time.abs_diff(begin.time)), timeline)?;
                } else {
                    self.ends_without_begin += 1;
                }
            }
            open.iter().try_for_each(|begin| send(begin, None, timeline))?;
        }
        Ok(())
    }

    pub fn finish(&mut self, timeline: &mut Timeline, rows: &mut Rows<'_>) -> Result<()> {
        self.settle(timeline)?;
        rows.count(Stat::EndsWithoutBegin, self.ends_without_begin);
        Ok(())
    }
}

fn send(begin: &Edge, duration: Option<u64>, timeline: &mut Timeline) -> Result<()> {
    timeline.allow_overlap(begin.track);
    let label = Label::new(ZoneKind::Async, &begin.name);
    timeline.span(begin.track, label, begin.time, duration, &begin.args)
}
