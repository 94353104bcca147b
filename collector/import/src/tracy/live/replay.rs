//! Turns a client's events into rows.

use super::client::{Client, MAX_OPEN, too_many};
use super::clock::TickScale;
use super::gpu::Devices;
use super::names::Names;
use super::protocol::{Event, Kind, Protocol, Queue};
use super::readings::Readings;
use crate::timeline::MAX_DEPTH;
use crate::tracy::output::{DEFAULT_FRAMES, OpenZone, Output, ZoneSource, ZoneStack, thread_track};
use crate::tt_metal::Operators;
use crate::{ImportError, Result, Rows};
use memlens_rows::{Stat, Text};
use rustc_hash::FxHashMap;

const MAX_TEXT_BYTES: usize = 1 << 16;
/// Sets the address of a fiber's name apart from a thread's id.
const FIBER: u64 = 1 << 63;

#[derive(Default)]
struct Replay {
    devices: Devices,
    readings: Readings,
    thread: u64,
    /// The stack of the running thread or fiber is kept out of `stacks`.
    current: ZoneStack,
    current_id: u64,
    stacks: FxHashMap<u64, ZoneStack>,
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

/// `frames` are unpacked.
pub(super) fn replay(
    protocol: u32,
    (names, clock): (&Names, TickScale),
    frames: impl Iterator<Item = Result<Vec<u8>>>,
    rows: &mut Rows<'_>,
) -> Result<()> {
    let (mut replay, mut operators) = (Replay::default(), Operators::default());
    let mut client = Client {
        protocol: Protocol::new(protocol),
        names,
        out: Output::new(rows, &mut operators),
        clock,
        ticks: [0; 2],
        last_ns: 0,
        places: names.places(),
        text: Text::default(),
        dynamic_place: ZoneSource::default(),
    };
    for frame in frames {
        replay.frame(&frame?, &mut client)?;
    }
    replay.finish(client)?;
    operators.send(rows)
}

impl Replay {
    fn frame(&mut self, mut frame: &[u8], client: &mut Client) -> Result<()> {
        while let Some(event) = client.protocol.next(&mut frame) {
            self.event(&event, client)?;
        }
        if self.stacks.len().max(self.frames.len()).max(self.sections.len()) > MAX_OPEN {
            return Err(too_many("threads, frames or sections"));
        }
        Ok(())
    }

    #[inline]
    fn event(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        match event.kind {
            Kind::ZoneBegin(width) => {
                let start = client.step(Queue::Thread, client.protocol.zone_step(event, width));
                return self.begin(client.place(event.uint::<8>(width)), start);
            }
            Kind::ZoneBeginDynamic => {
                let start = client.step(Queue::Thread, event.i64(0));
                return self.begin(client.dynamic_place.clone(), start);
            }
            Kind::ZoneEnd(width) => {
                let end = client.step(Queue::Thread, client.protocol.zone_step(event, width));
                return client.out.close(&mut self.current, Some(end));
            }
            Kind::Text => client.text = client.out.rows.text(&String::from_utf8_lossy(event.text)),
            Kind::PlacePayload => client.dynamic_place = payload(event.text, client.out.rows),
            Kind::ZoneText => self.add_text(client.text.clone(), client.out.rows),
            Kind::ZoneValue => {
                self.add_text(format!("{0} [{0:#x}]", event.uint::<8>(0)).into(), client.out.rows)
            }
            Kind::ZoneName => {
                if let Some(zone) = self.current.open.last_mut() {
                    zone.name = Some(client.text.clone());
                }
            }
            Kind::ThreadContext => {
                (self.thread, client.ticks[Queue::Thread as usize]) = (event.uint::<4>(0), 0);
                self.switch_stack(client.names);
            }
            Kind::FiberEnter | Kind::FiberLeave => {
                client.step(Queue::Thread, event.i64(0));
                match event.kind {
                    Kind::FiberEnter => self.fibers.insert(self.thread, event.uint::<8>(8) | FIBER),
                    _ => self.fibers.remove(&self.thread),
                };
                self.switch_stack(client.names);
            }
            Kind::Lock(at) => {
                client.step(Queue::Serial, event.i64(at));
                client.out.rows.count(Stat::SkippedEvents, 1);
            }
            Kind::Skipped => client.out.rows.count(Stat::SkippedEvents, 1),
            Kind::SectionEnter | Kind::SectionLeave => return self.section(event, client),
            kind if kind.is_gpu() => return self.devices.event(event, client),
            _ => return self.instant(event, client),
        }
        Ok(())
    }

    fn instant(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let named = |address| client.names.string_or_address(address);
        let (kind, name) = match event.kind {
            Kind::Message => ("message", client.text.clone()),
            Kind::MessageLiteral(at) => {
                ("message", named(client.protocol.message_address(event, at)))
            }
            Kind::Crash => ("crash", named(event.uint::<8>(8))),
            Kind::FrameMark if event.uint::<8>(8) == 0 => ("frame", DEFAULT_FRAMES.into()),
            Kind::FrameMark => ("frame", named(event.uint::<8>(8))),
            Kind::Vsync => ("frame", "Vsync".into()),
            Kind::FrameStart | Kind::FrameEnd => return self.frame_edge(event, client),
            _ => return self.readings.event(event, client),
        };
        let (time, track) = (client.time(event.i64(0)), self.current.track.clone());
        client.out.mark(kind, name, (kind != "frame").then_some(track), time)
    }

    #[inline]
    fn begin(&mut self, place: ZoneSource, start_ns: i64) -> Result<()> {
        if self.current.open.len() == MAX_DEPTH {
            let cause = format!("zones are nested more than {MAX_DEPTH} deep");
            return Err(ImportError::at(format!("thread {}", self.current.track), cause));
        }
        self.current.open.push(OpenZone::new(place, start_ns));
        Ok(())
    }

    fn add_text(&mut self, text: Text, rows: &mut Rows<'_>) {
        match self.current.open.last_mut().map(|zone| &mut zone.text) {
            Some(slot @ None) => *slot = Some(text),
            Some(Some(known)) if known.len() < MAX_TEXT_BYTES => {
                *known = format!("{known}\n{text}").into();
            }
            _ => rows.count(Stat::SkippedEvents, 1),
        }
    }

    fn switch_stack(&mut self, names: &Names) {
        let id = self.fibers.get(&self.thread).copied().unwrap_or(self.thread);
        let new = || match id & FIBER {
            0 => names.track(id),
            _ => thread_track(names.string(id ^ FIBER).as_deref(), id ^ FIBER),
        };
        if id != self.current_id {
            let next = self.stacks.remove(&id);
            let next = next.unwrap_or_else(|| ZoneStack { track: new(), open: Vec::new() });
            self.stacks.insert(self.current_id, std::mem::replace(&mut self.current, next));
            self.current_id = id;
        }
    }

    fn frame_edge(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let (time, set) = (client.time(event.i64(0)), event.uint::<8>(8));
        let (start, end) = match event.kind {
            Kind::FrameStart => (self.frames.insert(set, time), None),
            _ => (self.frames.remove(&set), Some(time)),
        };
        start.map_or(Ok(()), |start| {
            client.out.frame(client.names.string_or_address(set), (start, end))
        })
    }

    fn section(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let (time, id) = (client.step(Queue::Thread, event.i64(0)), event.uint::<4>(8));
        let mut section = self.sections.remove(&id).unwrap_or_default();
        match event.kind {
            Kind::SectionEnter => {
                section.entered = Some((client.text.clone(), event.uint::<2>(12), time))
            }
            _ => section.left = Some(time),
        }
        if section.entered.is_some() && section.left.is_some() {
            return section.send(client);
        }
        self.sections.insert(id, section);
        Ok(())
    }

    fn finish(self, mut client: Client) -> Result<()> {
        for mut stack in self.stacks.into_values().chain([self.current]) {
            client.out.close_all(&mut stack)?;
        }
        for (set, start) in self.frames {
            client.out.frame(client.names.string_or_address(set), (start, None))?;
        }
        self.sections.into_values().try_for_each(|section| section.send(&mut client))?;
        self.devices.finish(&mut client)?;
        self.readings.finish(&mut client)?;
        client.out.rows.info.wall_ns = client.last_ns.try_into().ok();
        client.out.finish()
    }
}

impl Section {
    fn send(self, client: &mut Client) -> Result<()> {
        let Some((name, category, start)) = self.entered else {
            client.out.rows.count(Stat::EndsWithoutBegin, 1);
            return Ok(());
        };
        client.out.section(Some(name), category, (start, self.left))
    }
}

/// A colour, a line, then the function, the file and the name, with zero bytes between.
fn payload(bytes: &[u8], rows: &mut Rows<'_>) -> ZoneSource {
    let Some((&[_, _, _, _, line @ ..], texts)) = bytes.split_first_chunk::<8>() else {
        return ZoneSource::named(None);
    };
    let mut texts = texts.splitn(3, |&byte| byte == 0);
    let mut text = || Some(rows.text(&String::from_utf8_lossy(texts.next()?)));
    let (function, file, name) = (text(), text(), text().filter(|name| !name.is_empty()));
    ZoneSource::new(name, function, file, u32::from_le_bytes(line))
}
