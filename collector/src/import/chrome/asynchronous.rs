//! Pairs `b` with `e`. Such a span may end on another thread, and may overlap any other. Node writes
//! its timers so, and Clang 19 and later the files that it includes.

use super::event::{Event, text};
use crate::import::timeline::{Label, Timeline, Track};
use crate::import::{Result, Rows};
use rustc_hash::FxHashMap;

/// Beyond this, what waits is taken to have no partner.
const MAX_BYTES: usize = 32 << 20;
const EDGE_BYTES: usize = 256;

struct Edge {
    is_begin: bool,
    track: Track,
    time: i64,
    name: Box<str>,
    args: Box<str>,
}

#[derive(Default)]
pub struct Unpaired {
    /// By process, category, id and name; innermost last.
    edges: FxHashMap<String, Vec<Edge>>,
    bytes: usize,
    ends_without_begin: u64,
}

impl Unpaired {
    pub fn add(
        &mut self,
        event: &Event<'_>,
        (track, time, args): (Track, i64, &str),
        timeline: &mut Timeline,
    ) -> Result<()> {
        let key = [event.pid, event.cat, event.id, event.name].join("\n");
        let (is_begin, name) = (text(event.ph) == "b", text(event.name).into());
        let edge = Edge { is_begin, track, time, name, args: args.into() };
        let size = |edge: &Edge| EDGE_BYTES + 2 * key.len() + edge.args.len();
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
            return if self.bytes > MAX_BYTES { self.give_up(timeline) } else { Ok(()) };
        };
        self.bytes -= size(&other);
        if waiting.is_empty() {
            self.edges.remove(&key);
        }
        let duration = time.abs_diff(other.time);
        send(if is_begin { &edge } else { &other }, Some(duration), timeline)
    }

    fn give_up(&mut self, timeline: &mut Timeline) -> Result<()> {
        self.bytes = 0;
        for edge in self.edges.drain().flat_map(|(_, edges)| edges) {
            match edge.is_begin {
                true => send(&edge, None, timeline)?,
                false => self.ends_without_begin += 1,
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, timeline: &mut Timeline, rows: &mut Rows<'_>) -> Result<()> {
        self.give_up(timeline)?;
        rows.count("ends_without_begin", self.ends_without_begin);
        Ok(())
    }
}

fn send(begin: &Edge, duration: Option<u64>, timeline: &mut Timeline) -> Result<()> {
    timeline.loosen(begin.track);
    timeline.span(begin.track, Label::new("async", &begin.name), begin.time, duration, &begin.args)
}
