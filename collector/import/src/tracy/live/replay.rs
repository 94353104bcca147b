//! Turns a client's events into rows.

use super::Clock;
use super::gpu::Devices;
use super::names::Names;
use super::protocol::{Event, Kind, Protocol, Queue};
use super::readings::Readings;
use crate::timeline::MAX_DEPTH;
use crate::tracy::output::{DEFAULT_FRAMES, Open, Output, Place, thread_track};
use crate::tt_metal::Operators;
use crate::{ImportError, Result, Rows};
use memlens_rows::ZoneKind;
use memlens_rows::{Stat, Text};
use rustc_hash::FxHashMap;

/// Bounds each table of things that have begun and not ended.
pub(super) const MAX_OPEN: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 1 << 16;
/// Sets the address of a fiber's name apart from a thread's id.
const FIBER: u64 = 1 << 63;

/// A thread or a fiber.
#[derive(Default)]
struct Lane {
    track: Text,
    stack: Vec<Open>,
}

pub(super) struct Replay<'a, 'r> {
    pub protocol: Protocol,
    pub names: &'a Names,
    pub out: Output<'a, 'r>,
    pub devices: Devices,
    pub readings: Readings,
    clock: Clock,
    /// The running times of the thread's queue and of the serial one.
    ticks: [i64; 2],
    last_ns: i64,
    places: FxHashMap<u64, Place>,
    /// What came ahead of the event that it belongs to.
    pub text: Text,
    pub dynamic_place: Place,
    thread: u64,
    /// The current lane is kept out of `lanes`.
    lane: (u64, Lane),
    lanes: FxHashMap<u64, Lane>,
    /// The fiber that each thread is running.
    fibers: FxHashMap<u64, u64>,
    frames: FxHashMap<u64, i64>,
    /// The two ends of a section can come from two threads, in either order.
    sections: FxHashMap<u64, Section>,
}

#[derive(Default)]
struct Section {
    entered: Option<(Text, u64, i64)>,
    left: Option<i64>,
}

impl<'a, 'r> Replay<'a, 'r> {
    pub fn new(
        protocol: u32,
        names: &'a Names,
        clock: Clock,
        rows: &'a mut Rows<'r>,
        operators: &'a mut Operators,
    ) -> Self {
        Self {
            protocol: Protocol::new(protocol),
            names,
            out: Output::new(rows, operators),
            devices: Devices::default(),
            readings: Readings::default(),
            clock,
            ticks: [0; 2],
            last_ns: 0,
            places: names.places(),
            text: Text::default(),
            dynamic_place: Place::default(),
            thread: 0,
            lane: (0, Lane::default()),
            lanes: FxHashMap::default(),
            fibers: FxHashMap::default(),
            frames: FxHashMap::default(),
            sections: FxHashMap::default(),
        }
    }

    pub fn frame(&mut self, mut frame: &[u8]) -> Result<()> {
        while let Some(event) = self.protocol.next(&mut frame) {
            self.event(&event)?;
        }
        if self.lanes.len().max(self.frames.len()).max(self.sections.len()) > MAX_OPEN {
            return Err(too_many("threads, frames or sections"));
        }
        Ok(())
    }

    #[inline]
    pub fn time(&mut self, tick: i64) -> i64 {
        let time = self.clock.ns(tick);
        self.last_ns = self.last_ns.max(time);
        time
    }

    /// The time after a step of one queue's running time.
    #[inline]
    pub fn step(&mut self, queue: Queue, ticks: i64) -> i64 {
        self.ticks[queue as usize] = self.ticks[queue as usize].wrapping_add(ticks);
        self.time(self.ticks[queue as usize])
    }

    #[inline]
    pub fn place(&self, address: u64) -> Place {
        self.places.get(&address).cloned().unwrap_or_else(|| Place::new(None, None, None, 0))
    }

    #[inline]
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        match event.kind {
            Kind::ZoneBegin(width) => {
                let start = self.step(Queue::Thread, self.protocol.zone_step(event, width));
                return self.begin(self.place(event.uint::<8>(width)), start);
            }
            Kind::ZoneBeginDynamic => {
                let start = self.step(Queue::Thread, event.i64(0));
                return self.begin(self.dynamic_place.clone(), start);
            }
            Kind::ZoneEnd(width) => {
                let end = self.step(Queue::Thread, self.protocol.zone_step(event, width));
                let Lane { track, stack } = &mut self.lane.1;
                return self.out.close(stack, track, Some(end));
            }
            Kind::Text => self.text = self.out.rows.text(&String::from_utf8_lossy(event.text)),
            Kind::PlacePayload => self.dynamic_place = self.payload(event.text),
            Kind::ZoneText => self.add_text(self.text.clone()),
            Kind::ZoneValue => self.add_text(format!("{0} [{0:#x}]", event.uint::<8>(0)).into()),
            Kind::ZoneName => {
                if let Some(zone) = self.lane.1.stack.last_mut() {
                    zone.name = Some(self.text.clone());
                }
            }
            Kind::ThreadContext => {
                (self.thread, self.ticks[Queue::Thread as usize]) = (event.uint::<4>(0), 0);
                self.switch_lane();
            }
            Kind::FiberEnter | Kind::FiberLeave => {
                self.step(Queue::Thread, event.i64(0));
                match event.kind {
                    Kind::FiberEnter => self.fibers.insert(self.thread, event.uint::<8>(8) | FIBER),
                    _ => self.fibers.remove(&self.thread),
                };
                self.switch_lane();
            }
            Kind::Lock(at) => {
                self.step(Queue::Serial, event.i64(at));
                self.out.rows.count(Stat::SkippedEvents, 1);
            }
            Kind::Skipped => self.out.rows.count(Stat::SkippedEvents, 1),
            Kind::SectionEnter | Kind::SectionLeave => return self.section(event),
            kind if kind.is_gpu() => return self.device_event(event),
            _ => return self.instant(event),
        }
        Ok(())
    }

    fn instant(&mut self, event: &Event<'_>) -> Result<()> {
        let named = |address| self.names.string_or_address(address);
        let (kind, name) = match event.kind {
            Kind::Message => ("message", self.text.clone()),
            Kind::MessageLiteral(at) => {
                ("message", named(self.protocol.message_address(event, at)))
            }
            Kind::Crash => ("crash", named(event.uint::<8>(8))),
            Kind::FrameMark if event.uint::<8>(8) == 0 => ("frame", DEFAULT_FRAMES.into()),
            Kind::FrameMark => ("frame", named(event.uint::<8>(8))),
            Kind::Vsync => ("frame", "Vsync".into()),
            Kind::FrameStart | Kind::FrameEnd => return self.frame_edge(event),
            _ => return self.reading(event),
        };
        let (time, track) = (self.time(event.i64(0)), self.lane.1.track.clone());
        self.out.mark(kind, name, (kind != "frame").then_some(track), time)
    }

    #[inline]
    fn begin(&mut self, place: Place, start_ns: i64) -> Result<()> {
        if self.lane.1.stack.len() == MAX_DEPTH {
            let cause = format!("zones are nested more than {MAX_DEPTH} deep");
            return Err(ImportError::at(format!("thread {}", self.lane.1.track), cause));
        }
        self.lane.1.stack.push(Open::new(place, start_ns));
        Ok(())
    }

    /// A colour, a line, then the function, the file and the name, with zero bytes between.
    fn payload(&mut self, bytes: &[u8]) -> Place {
        let Some((&[_, _, _, _, line @ ..], texts)) = bytes.split_first_chunk::<8>() else {
            return Place::new(None, None, None, 0);
        };
        let mut texts = texts.splitn(3, |&byte| byte == 0);
        let mut text = || Some(self.out.rows.text(&String::from_utf8_lossy(texts.next()?)));
        let (function, file, name) = (text(), text(), text().filter(|name| !name.is_empty()));
        Place::new(name, function, file, u32::from_le_bytes(line))
    }

    fn add_text(&mut self, text: Text) {
        match self.lane.1.stack.last_mut().map(|zone| &mut zone.text) {
            Some(slot @ None) => *slot = Some(text),
            Some(Some(known)) if known.len() < MAX_TEXT_BYTES => {
                *known = format!("{known}\n{text}").into();
            }
            _ => self.out.rows.count(Stat::SkippedEvents, 1),
        }
    }

    fn switch_lane(&mut self) {
        let id = self.fibers.get(&self.thread).copied().unwrap_or(self.thread);
        let new = || match id & FIBER {
            0 => self.names.track(id),
            _ => thread_track(self.names.string(id ^ FIBER).as_deref(), id ^ FIBER),
        };
        if id != self.lane.0 {
            let lane =
                self.lanes.remove(&id).unwrap_or_else(|| Lane { track: new(), stack: vec![] });
            self.lanes.extend([std::mem::replace(&mut self.lane, (id, lane))]);
        }
    }

    fn frame_edge(&mut self, event: &Event<'_>) -> Result<()> {
        let (time, set) = (self.time(event.i64(0)), event.uint::<8>(8));
        let (start, end) = match event.kind {
            Kind::FrameStart => (self.frames.insert(set, time), None),
            _ => (self.frames.remove(&set), Some(time)),
        };
        start
            .map_or(Ok(()), |start| self.out.frame(self.names.string_or_address(set), (start, end)))
    }

    fn section(&mut self, event: &Event<'_>) -> Result<()> {
        let (time, id) = (self.step(Queue::Thread, event.i64(0)), event.uint::<4>(8));
        let mut section = self.sections.remove(&id).unwrap_or_default();
        match event.kind {
            Kind::SectionEnter => {
                section.entered = Some((self.text.clone(), event.uint::<2>(12), time))
            }
            _ => section.left = Some(time),
        }
        if section.entered.is_some() && section.left.is_some() {
            return self.send_section(section);
        }
        self.sections.insert(id, section);
        Ok(())
    }

    fn send_section(&mut self, Section { entered, left }: Section) -> Result<()> {
        let Some((name, category, start)) = entered else {
            self.out.rows.count(Stat::EndsWithoutBegin, 1);
            return Ok(());
        };
        let place = Place { name, ..Place::default() };
        self.out.span(ZoneKind::Section, &place, &format!("sections {category}"), (start, left))
    }

    pub fn finish(mut self) -> Result<()> {
        let current = std::mem::take(&mut self.lane.1);
        for Lane { track, mut stack } in
            std::mem::take(&mut self.lanes).into_values().chain([current])
        {
            while !stack.is_empty() {
                self.out.close(&mut stack, &track, None)?;
            }
        }
        for (set, start) in std::mem::take(&mut self.frames) {
            self.out.frame(self.names.string_or_address(set), (start, None))?;
        }
        for section in std::mem::take(&mut self.sections).into_values() {
            self.send_section(section)?;
        }
        self.finish_devices()?;
        self.finish_readings()?;
        self.out.rows.info.wall_ns = self.last_ns.try_into().ok();
        self.out.finish()
    }
}

pub(super) fn too_many(what: &str) -> ImportError {
    ImportError::at("the Tracy client", format!("it has too many {what} open at once"))
}
