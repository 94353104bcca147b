//! How Tracy's notions become rows, the same from a file as from a connection.

use crate::timeline::{Label, MAX_TRACK_ID_BYTES, Origin, Timeline};
use crate::tt_metal::Operators;
use crate::{Result, Rows};
use memlens_rows::{Counter, Mark, Stat, Text, Zone, ZoneKind};

/// A place in the source that opens zones.
#[derive(Debug, Clone, Default)]
pub(super) struct ZoneSource {
    /// A place without a name goes by its function.
    pub name: Text,
    pub file: Option<Text>,
    pub line: Option<u32>,
}

impl ZoneSource {
    pub fn new(name: Option<Text>, function: Option<Text>, file: Option<Text>, line: u32) -> Self {
        Self {
            name: name.or(function).unwrap_or_else(|| "unknown".into()),
            file: file.filter(|file| !file.is_empty()),
            line: Some(line).filter(|&line| line > 0),
        }
    }

    pub fn named(name: Option<Text>) -> Self {
        Self::new(name, None, None, 0)
    }
}

/// A start, and the end if there is one.
pub(super) type Times = (i64, Option<i64>);

/// A zone whose children are being read.
pub(super) struct OpenZone {
    pub place: ZoneSource,
    pub start_ns: i64,
    pub children_ns: u64,
    /// What the program added to this one zone.
    pub name: Option<Text>,
    pub text: Option<Text>,
}

impl OpenZone {
    pub fn new(place: ZoneSource, start_ns: i64) -> Self {
        Self { place, start_ns, children_ns: 0, name: None, text: None }
    }
}

/// The open zones of a thread or a fiber, innermost last.
#[derive(Default)]
pub(super) struct ZoneStack {
    pub track: Text,
    pub open: Vec<OpenZone>,
}

/// The JSON of a zone's own name and text.
#[inline]
pub(super) fn arguments(name: Option<&str>, text: Option<&str>, json: &mut Vec<u8>) {
    json.clear();
    for (key, value) in [(&b"\"name\":"[..], name), (b"\"text\":", text)] {
        if let Some(value) = value {
            json.push(if json.is_empty() { b'{' } else { b',' });
            json.extend(key);
            let _ = serde_json::to_writer(&mut *json, value);
        }
    }
    json.extend((!json.is_empty()).then_some(b'}'));
}

pub(super) fn thread_track(name: Option<&str>, id: u64) -> Text {
    match name.filter(|name| *name != id.to_string()) {
        Some(name) => format!("{name:.200} ({id})").into(),
        None => id.to_string().into(),
    }
}

pub(super) fn device_track(name: Option<&str>, context: u64, thread: u64) -> String {
    match name {
        Some(name) => format!("{name:.200} ({thread})"),
        None => format!("GPU {context} ({thread})"),
    }
}

/// The unit of a plot, by Tracy's number for its formatting.
pub(super) fn plot_unit(formatting: u8) -> Option<Text> {
    [None, Some("bytes"), Some("%"), Some("W")].get(usize::from(formatting))?.map(Into::into)
}

pub(super) const CPU_LOAD: &str = "CPU usage";
pub(super) const DEFAULT_FRAMES: &str = "Frame";
pub(super) const DEFAULT_POOL: &str = "memory";

pub(super) struct Allocation {
    pub pool: Text,
    pub track: Option<Text>,
    pub address: u64,
    pub bytes: u64,
    pub start_ns: i64,
}

pub(super) struct Output<'a, 'r> {
    pub rows: &'a mut Rows<'r>,
    operators: &'a mut Operators,
    /// For the spans that do not come as a tree of one thread.
    timeline: Timeline,
    json: Vec<u8>,
}

impl<'a, 'r> Output<'a, 'r> {
    pub fn new(rows: &'a mut Rows<'r>, operators: &'a mut Operators) -> Self {
        Self { rows, operators, timeline: Timeline::default(), json: Vec::new() }
    }

    /// Closes the innermost zone, if there is one.
    #[inline]
    pub fn close(&mut self, stack: &mut ZoneStack, end: Option<i64>) -> Result<()> {
        let Some(OpenZone { place, start_ns, children_ns, name, text }) = stack.open.pop() else {
            self.rows.count(Stat::EndsWithoutBegin, 1);
            return Ok(());
        };
        let duration_ns = end.map(|end| end.max(start_ns).abs_diff(start_ns));
        self.rows.count(Stat::UnendedZones, duration_ns.is_none().into());
        let parent = stack.open.last_mut().map(|parent| {
            parent.children_ns = parent.children_ns.saturating_add(duration_ns.unwrap_or(0));
            parent.place.name.clone()
        });
        if let Some(text) = &text {
            self.operators.host_zone(&place.name, text, start_ns, duration_ns, self.rows);
        }
        arguments(name.as_deref(), text.as_deref(), &mut self.json);
        self.rows.zone(Zone {
            kind: ZoneKind::Zone,
            name: place.name,
            track: Some(stack.track.clone()),
            start_ns: Some(start_ns),
            duration_ns,
            self_ns: duration_ns.map(|whole| whole.saturating_sub(children_ns)),
            parent,
            file: place.file,
            line: place.line,
            args: (!self.json.is_empty()).then(|| String::from_utf8_lossy(&self.json).into()),
            calls: None,
        })
    }

    pub fn span(
        &mut self,
        kind: ZoneKind,
        place: &ZoneSource,
        track: &str,
        (start, end): Times,
    ) -> Result<()> {
        let label =
            Label { kind, name: &place.name, file: place.file.as_deref(), line: place.line };
        let track = self.timeline.track(&track[..track.floor_char_boundary(MAX_TRACK_ID_BYTES)])?;
        let duration = end.filter(|&end| end >= start).map(|end| end.abs_diff(start));
        self.timeline.span(track, label, start, duration, "")
    }

    /// A span that has a name and a track of that name.
    pub fn frame(&mut self, name: Text, times: Times) -> Result<()> {
        self.span(ZoneKind::Frame, &ZoneSource::named(Some(name.clone())), &name, times)
    }

    pub fn section(&mut self, name: Option<Text>, category: u64, times: Times) -> Result<()> {
        let track = format!("sections {category}");
        self.span(ZoneKind::Section, &ZoneSource::named(name), &track, times)
    }

    /// For the zones that never ended.
    pub fn close_all(&mut self, stack: &mut ZoneStack) -> Result<()> {
        (0..stack.open.len()).try_for_each(|_| self.close(stack, None))
    }

    pub fn mark(&mut self, kind: &str, name: Text, track: Option<Text>, time: i64) -> Result<()> {
        if kind == "message" {
            self.operators.message(&name, self.rows);
        }
        let kind = self.rows.text(kind);
        self.rows.mark(Mark { kind, name, track, time_ns: Some(time) })
    }

    pub fn plot(&mut self, name: Text, unit: Option<Text>, time_ns: i64, value: f64) -> Result<()> {
        if !value.is_finite() {
            self.rows.count(Stat::InvalidReadings, 1);
            return Ok(());
        }
        self.rows.counter(Counter { name, time_ns, value, unit })
    }

    pub fn memory_in_use(&mut self, pool: &Text, time_ns: i64, bytes: u64) -> Result<()> {
        let unit = self.rows.text("bytes");
        self.plot(pool.clone(), Some(unit), time_ns, bytes as f64)
    }

    pub fn allocation(&mut self, allocation: Allocation, freed_ns: Option<i64>) -> Result<()> {
        let Allocation { pool, track, address, bytes, start_ns } = allocation;
        self.rows.zone(Zone {
            kind: ZoneKind::Allocation,
            name: pool,
            track,
            start_ns: Some(start_ns),
            duration_ns: freed_ns.map(|end| end.max(start_ns).abs_diff(start_ns)),
            args: Some(format!("{{\"addr\":{address},\"bytes\":{bytes}}}").into()),
            ..Zone::default()
        })
    }

    pub fn finish(self) -> Result<()> {
        self.timeline.finish(Origin::Zero, self.rows)
    }
}
