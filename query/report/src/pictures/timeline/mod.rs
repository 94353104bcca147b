//! A run's phases, faults, transfers, marks, zones and counters on one axis of time.

mod lanes;

pub use lanes::{Block, Lane, merge};

use super::Selection;
use super::selection::last_name;
use super::spans::{FARTHEST_NS, Names, Placed, Tracks, natural_order};
use itertools::Itertools;
use memlens_rows::ZoneKind;
use memlens_store::{CounterOutline, Result, SpanSource};
use std::cmp::Reverse;
use std::ops::Range;

const MOST_TRACKS: usize = 2000;
const MOST_LANES: usize = 48;
const MOST_COUNTERS: usize = 100;
/// Of all counters together.
const MOST_POINTS: u64 = 60_000;

/// In the order in which tracks are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackKind {
    Phases,
    Faults,
    Transfers,
    Marks,
    Zones,
}

#[derive(Debug, Clone)]
pub struct Track {
    pub kind: TrackKind,
    pub title: String,
    pub lanes: Vec<Lane>,
}

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    pub span_ns: Range<i64>,
    /// Those of the blocks, the one with the most time first.
    pub names: Vec<String>,
    pub tracks: Vec<Track>,
    pub counters: Vec<CounterOutline>,
    /// The events that have no start.
    pub untimed: u64,
    /// Those that lie too deep, or on a track beyond the limit.
    pub left_out: u64,
    pub counters_left_out: u64,
}

impl Timeline {
    /// `None` if nothing in the run has a time.
    pub fn read(run: &Selection) -> Result<Option<Self>> {
        let (mut timeline, mut names) = (Self::default(), Names::default());
        let mut tracks = timeline.read_spans(run, &mut names)?;
        timeline.read_counters(run)?;
        let spans = tracks.iter().flat_map(|track| &track.2);
        let edges = spans.flat_map(|span| [span.start_ns, span.end_ns.unwrap_or(span.start_ns)]);
        let readings = timeline.counters.iter().flat_map(|it| &it.points).map(|point| point.0);
        let Some((first, last)) = edges.chain(readings).minmax().into_option() else {
            return Ok(None);
        };
        timeline.span_ns = first..last.max(first + 1);
        timeline.names = rank_names(Vec::from_iter(names.0), &mut tracks);
        for (kind, title, spans) in tracks {
            let most = if timeline.tracks.len() < MOST_TRACKS { MOST_LANES } else { 0 };
            let (lanes, left_out) = lanes::arrange(&spans, last, most);
            timeline.left_out += left_out;
            timeline.tracks.extend((!lanes.is_empty()).then_some(Track { kind, title, lanes }));
        }
        Ok(Some(timeline))
    }

    fn read_spans(&mut self, run: &Selection, names: &mut Names) -> Result<Vec<Unarranged>> {
        use TrackKind::*;
        const KINDS: [TrackKind; 5] = [Phases, Faults, Transfers, Marks, Zones];
        let mut by_kind: [Tracks; KINDS.len()] = Default::default();
        let sources = [
            (Faults, Some(SpanSource::Faults(&run.filter))),
            (Transfers, Some(SpanSource::Transfers(&run.filter))),
            (Marks, Some(SpanSource::Marks(&run.filter))),
            (Zones, run.zones.as_ref().map(SpanSource::Zones)),
        ];
        for (kind, source) in sources {
            let Some(source) = source else { continue };
            run.file.each_span(source, |span| {
                let (kind, title, name) = match (kind, span.name) {
                    (Zones, name) if span.kind == ZoneKind::Phase.as_str() => (Phases, "", name),
                    (Zones, name) => (kind, span.track.unwrap_or(span.kind), name),
                    (Marks, name) => (kind, span.kind, name),
                    (_, "") => (kind, span.kind, "no file"),
                    (_, path) => (kind, span.kind, last_name(path)),
                };
                let is_timed = by_kind[kind as usize].add(title, names.number(name), &span);
                self.untimed += u64::from(!is_timed);
            })?;
        }
        let tracks = KINDS.into_iter().zip(by_kind).flat_map(|(kind, tracks)| {
            tracks.sorted().into_iter().map(move |(title, spans)| (kind, kind.title(title), spans))
        });
        Ok(tracks.collect())
    }

    fn read_counters(&mut self, run: &Selection) -> Result<()> {
        let count = run.file.counter_summaries()?.len();
        let steps = MOST_POINTS / 2 / count.clamp(1, MOST_COUNTERS) as u64;
        self.counters = run.file.counter_outlines(&run.filter, steps)?;
        self.counters.sort_by_cached_key(|counter| natural_order(&counter.name));
        self.counters_left_out = self.counters.len().saturating_sub(MOST_COUNTERS) as u64;
        self.counters.truncate(MOST_COUNTERS);
        for point in self.counters.iter_mut().flat_map(|counter| &mut counter.points) {
            point.0 = point.0.clamp(-FARTHEST_NS, FARTHEST_NS);
        }
        Ok(())
    }
}

type Unarranged = (TrackKind, String, Vec<Placed>);

impl TrackKind {
    fn title(self, track: String) -> String {
        match self {
            Self::Phases => "phases".into(),
            Self::Faults => format!("{track} faults"),
            Self::Transfers => format!("I/O: {track}"),
            Self::Marks => format!("marks: {track}"),
            Self::Zones => track,
        }
    }
}

/// Numbers the names anew by their time, so that a caller short of room can keep the first.
fn rank_names(mut names: Vec<String>, tracks: &mut [Unarranged]) -> Vec<String> {
    let mut times = vec![0u64; names.len()];
    for span in tracks.iter().flat_map(|track| &track.2) {
        let length = span.end_ns.map_or(u64::MAX, |end| end.abs_diff(span.start_ns) + 1);
        times[span.name as usize] = times[span.name as usize].saturating_add(length);
    }
    let mut order: Vec<usize> = (0..names.len()).filter(|&name| times[name] > 0).collect();
    order.sort_by_key(|&name| Reverse(times[name]));
    let mut ranks = vec![0; names.len()];
    (0..).zip(&order).for_each(|(rank, &name)| ranks[name] = rank);
    for span in tracks.iter_mut().flat_map(|track| &mut track.2) {
        span.name = ranks[span.name as usize];
    }
    order.into_iter().map(|name| std::mem::take(&mut names[name])).collect()
}
