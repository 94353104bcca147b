//! Events in any order become zones with parents and self times, in bounded memory.

mod labels;
mod nesting;
mod sorter;
mod spills;

pub use labels::Label;
pub use nesting::MAX_DEPTH;
pub use sorter::Sorter;
pub use spills::{Key, temporary_file_error};

use super::{ImportError, Result, Rows};
use labels::Labels;
use memlens_rows::{Counter, Mark, Stat, Text};
use nesting::{Nesting, Span};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

pub const MAX_TRACKS: usize = 1 << 20;
pub const MAX_TRACK_ID_BYTES: usize = 256;
/// Once the begins that wait on a track take this much, they are taken to have no end.
const MAX_UNPAIRED_BYTES: usize = 64 << 20;
/// What a waiting begin takes apart from its text, roughly.
const BEGIN_BYTES: usize = 64;
/// Further counters are always named with their track.
const MAX_COUNTERS: usize = 1 << 20;

/// A span's rank is this less its duration, so that of two that start together the longer leads.
const NO_TIME: u64 = u64::MAX - 3;
const UNENDED: u64 = u64::MAX - 2;
const MARK: u64 = u64::MAX - 1;
const COUNTER: u64 = u64::MAX;

/// A thread, core or queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Track(u32);

#[derive(Default)]
pub struct Timeline {
    events: Sorter,
    /// Begins and ends, which can be paired only once they are in order.
    edges: Sorter,
    labels: Labels,
    tracks: FxHashMap<Text, Track>,
    track_names: Vec<Text>,
    overlapping: FxHashSet<Track>,
    /// By the hash of a counter's name: its track, or `None` if several have the name.
    counter_tracks: FxHashMap<u64, Option<Track>>,
    /// The earliest and the latest time so far.
    extent: Option<(i64, i64)>,
}

/// What times are counted from.
pub enum Origin {
    Zero,
    FirstEvent,
}

impl Timeline {
    /// `id` is also its name, until it is renamed.
    #[inline]
    pub fn track(&mut self, id: &str) -> Result<Track> {
        if let Some(&track) = self.tracks.get(id) {
            return Ok(track);
        }
        if self.tracks.len() == MAX_TRACKS || id.len() > MAX_TRACK_ID_BYTES {
            let cause = format!(
                "at most {MAX_TRACKS} are supported, with ids up to {MAX_TRACK_ID_BYTES} bytes"
            );
            return Err(ImportError::at("threads", cause));
        }
        let (track, id) = (Track(self.tracks.len() as u32), Text::from(id));
        self.track_names.push(id.clone());
        self.tracks.insert(id, track);
        Ok(track)
    }

    /// Says that the track's zones overlap without nesting.
    pub fn allow_overlap(&mut self, track: Track) {
        self.overlapping.insert(track);
    }

    pub fn track_name(&mut self, track: Track) -> &mut Text {
        &mut self.track_names[track.0 as usize]
    }

    /// `args` is a JSON object, or empty.
    #[inline]
    pub fn span(
        &mut self,
        track: Track,
        label: Label<'_>,
        start: i64,
        duration: Option<u64>,
        args: &str,
    ) -> Result<()> {
        self.cover(start.saturating_add_unsigned(duration.unwrap_or(0)));
        self.event(track, label, start, rank(duration), args.as_bytes())
    }

    pub fn begin(&mut self, track: Track, label: Label<'_>, time: i64, args: &str) -> Result<()> {
        self.cover(time);
        let key = Key { track: track.0, time, rank: 0 };
        self.edges.push(key, &[b"B", self.labels.encode(label), args.as_bytes()])
    }

    /// Ends the track's latest zone that is still open, and adds to its arguments.
    pub fn end(&mut self, track: Track, time: i64, args: &str) -> Result<()> {
        self.cover(time);
        let key = Key { track: track.0, time, rank: 0 };
        self.edges.push(key, &[b"E", args.as_bytes()])
    }

    pub fn mark(&mut self, track: Track, kind: &str, name: &str, time: i64) -> Result<()> {
        self.event(track, Label::named(name), time, MARK, kind.as_bytes())
    }

    /// Each track has its own series. Where several share a name, the track's name is added to it.
    pub fn counter(&mut self, track: Track, name: &str, time: i64, value: f64) -> Result<()> {
        let hash = FxBuildHasher.hash_one(name);
        if self.counter_tracks.len() < MAX_COUNTERS || self.counter_tracks.contains_key(&hash) {
            self.counter_tracks.entry(hash).or_insert(Some(track)).take_if(|own| *own != track);
        }
        self.event(track, Label::named(name), time, COUNTER, &value.to_le_bytes())
    }

    #[inline]
    fn event(
        &mut self,
        track: Track,
        label: Label<'_>,
        time: i64,
        rank: u64,
        rest: &[u8],
    ) -> Result<()> {
        self.cover(time);
        let key = Key { track: track.0, time, rank };
        self.events.push(key, &[self.labels.encode(label), rest])
    }

    #[inline]
    fn cover(&mut self, time: i64) {
        let (first, last) = self.extent.unwrap_or((time, time));
        self.extent = Some((first.min(time), last.max(time)));
    }

    /// Sends the rows.
    pub fn finish(mut self, origin: Origin, rows: &mut Rows<'_>) -> Result<()> {
        let Some((first, last)) = self.extent else { return Ok(()) };
        let origin = if matches!(origin, Origin::FirstEvent) { first } else { 0 };
        rows.extend_run(last.saturating_sub(origin));
        self.pair_edges(rows)?;
        let (mut nesting, mut current) = (Nesting::default(), None);
        let (labels, mut last_args) = (self.labels.into_decoder(), Text::default());
        self.events.drain(|key, payload| {
            if current.replace(key.track) != Some(key.track) {
                nesting.close_all(rows)?;
                nesting.track = self.track_names[key.track as usize].clone();
                nesting.may_overlap = self.overlapping.contains(&Track(key.track));
            }
            let (label, rest) = labels.decode(payload);
            let time_ns = key.time.saturating_sub(origin);
            match key.rank {
                MARK => {
                    let kind = rows.text(&String::from_utf8_lossy(rest));
                    let (name, track) = (label.name.clone(), Some(nesting.track.clone()));
                    rows.mark(Mark { kind, name, track, time_ns: Some(time_ns) })
                }
                COUNTER => {
                    let value = f64::from_le_bytes(rest.try_into().unwrap_or_default());
                    let name = match self.counter_tracks.get(&FxBuildHasher.hash_one(&*label.name))
                    {
                        Some(Some(_)) => label.name.clone(),
                        _ => rows.text(&format!("{} ({})", label.name, nesting.track)),
                    };
                    rows.counter(Counter { name, time_ns, value, unit: None })
                }
                rank => {
                    if !rest.is_empty() && last_args.as_bytes() != rest {
                        last_args = String::from_utf8_lossy(rest).into();
                    }
                    let args = (!rest.is_empty()).then(|| last_args.clone());
                    let duration = NO_TIME.checked_sub(rank);
                    nesting.add(Span { label, start: time_ns, duration, args }, rows)
                }
            }
        })?;
        nesting.close_all(rows)
    }

    fn pair_edges(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let mut open: Vec<(Key, Vec<u8>)> = Vec::new();
        let (mut open_bytes, events) = (0, &mut self.events);
        let mut close = |(key, payload): (Key, Vec<u8>), end: Option<(i64, &[u8])>| {
            let key = Key { rank: rank(end.map(|(time, _)| time.abs_diff(key.time))), ..key };
            let more = end.map_or(&[][..], |(_, args)| args);
            let has_args = Labels::encoded_length(&payload) < payload.len();
            match more.split_first().filter(|_| has_args) {
                Some((_, members)) => {
                    events.push(key, &[&payload[..payload.len() - 1], b",", members])
                }
                None => events.push(key, &[&payload, more]),
            }
        };
        std::mem::take(&mut self.edges).drain(|key, payload| {
            let is_other_track = open.last().is_some_and(|last| last.0.track != key.track);
            if is_other_track || open_bytes > MAX_UNPAIRED_BYTES {
                open_bytes = 0;
                open.drain(..).try_for_each(|begin| close(begin, None))?;
            }
            if let Some(begin) = payload.strip_prefix(b"B") {
                open_bytes += begin.len() + BEGIN_BYTES;
                open.push((key, begin.to_vec()));
            } else if let Some(begin) = open.pop() {
                open_bytes -= begin.1.len() + BEGIN_BYTES;
                close(begin, Some((key.time, &payload[1..])))?;
            } else {
                rows.count(Stat::EndsWithoutBegin, 1);
            }
            Ok(())
        })?;
        open.into_iter().try_for_each(|begin| close(begin, None))
    }
}

fn rank(duration: Option<u64>) -> u64 {
    duration.map_or(UNENDED, |duration| NO_TIME - duration.min(i64::MAX as u64))
}
