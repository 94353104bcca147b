//! Reads a `.tracy` file. Its sections have counts but no lengths, so each is walked in turn, up to
//! the memory events. Call stacks, images, context switches and source text follow, unread.

mod blocks;
mod readings;
mod tables;
mod zones;

pub use blocks::is_capture;

use super::output::{DEFAULT_FRAMES, Output};
use crate::tt_metal::Operators;
use crate::{ImportError, Input, Result, Rows};
use blocks::{Blocks, ReadStop, Step};
use memlens_rows::{Stat, Text};
use tables::{ENTRY_BYTES, NameTables, StringRef};

type Version = [u8; 3];
const OLDEST: Version = [0, 9, 0];
/// Every patch release of the newest known series is read.
const NEWEST: Version = [0, 15, u8::MAX];

pub(super) fn read(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    let mut reader = CaptureReader {
        data: Blocks::open(input)?,
        out: Output::new(rows, ops),
        version: Version::default(),
        tables: NameTables::default(),
        messages: Vec::new(),
    };
    let outcome = reader.sections();
    let place = crate::Place::Byte(&input.name, reader.data.offset);
    match outcome {
        Ok(()) => {}
        Err(ReadStop::CutOff) => reader.out.rows.cut_off(place),
        Err(ReadStop::Failed(error)) => return Err(error),
        Err(cause) => return Err(ImportError::at(place, cause)),
    }
    for Message { text, track, time_ns } in reader.messages {
        let text = reader.tables.text(text).unwrap_or_default();
        reader.out.mark("message", text, track, time_ns)?;
    }
    reader.out.finish()
}

struct CaptureReader<'a, 'r> {
    data: Blocks,
    out: Output<'a, 'r>,
    version: Version,
    tables: NameTables,
    /// They wait for their threads, which come later.
    messages: Vec<Message>,
}

struct Message {
    text: StringRef,
    track: Option<Text>,
    time_ns: i64,
}

/// It comes before the strings, so it waits for its name.
struct Unnamed {
    kind: UnnamedKind,
    start: i64,
    end: Option<i64>,
}

enum UnnamedKind {
    FrameMark(u64),
    Frame(u64),
    Section { category: u64, text: u64 },
    Crash(u64),
}

impl CaptureReader<'_, '_> {
    fn sections(&mut self) -> Step {
        let is_on_demand = self.header()?;
        self.topology()?;
        let mut unnamed = self.frames(is_on_demand)?;
        self.program_sections(&mut unnamed)?;
        self.tables.read(&mut self.data)?;
        unnamed.into_iter().try_for_each(|unnamed| self.send_named(unnamed))?;
        self.locks()?;
        self.threads()?;
        self.devices()?;
        self.plots()?;
        self.memory()
    }

    fn header(&mut self) -> Step<bool> {
        let [b't', b'r', b'a', b'c', b'y', major, minor, patch] = self.data.array()? else {
            return Err(ReadStop::NoCapture);
        };
        self.version = [major, minor, patch];
        if !(OLDEST..=NEWEST).contains(&self.version) {
            return Err(ReadStop::Version { major, minor, patch, newest: NEWEST[1] });
        }
        // The queue's delay in older files, the timer's resolution and its scale.
        self.data.skip(if self.version < [0, 12, 3] { 24 } else { 16 })?;
        let last_ns = self.data.time(&mut 0)?;
        // The first frame's number, the process, the sampling period and the processor.
        self.data.skip(24 + 17)?;
        let is_on_demand = self.version >= [0, 9, 2] && self.data.uint::<1>()? != 0;
        let (_title, _program) = (self.data.text()?, self.data.text()?);
        let unix_seconds = self.data.time(&mut 0)?;
        self.data.skip(8)?;
        self.data.skip_list(1)?;
        let info = &mut self.out.rows.info;
        info.wall_ns = last_ns.try_into().ok();
        if let Some(started @ 1..) = unix_seconds.checked_mul(1_000_000_000) {
            info.started_unix_ns = started;
        }
        Ok(is_on_demand)
    }

    fn topology(&mut self) -> Step {
        fn level(data: &mut Blocks, below: u8) -> Step {
            match below {
                0 => data.skip_list(4).map(drop),
                _ => (0..data.u64()?).try_for_each(|_| data.skip(4).and(level(data, below - 1))),
            }
        }
        // Packages, dies in newer files, cores, threads.
        level(&mut self.data, if self.version >= [0, 11, 2] { 3 } else { 2 })
    }

    fn frames(&mut self, is_on_demand: bool) -> Step<Vec<Unnamed>> {
        let (data, mut unnamed) = (&mut self.data, Vec::new());
        let (thread, start, message) = (data.u64()?, data.time(&mut 0)?, data.u64()?);
        data.skip(4)?;
        if thread != 0 {
            unnamed.push(Unnamed { kind: UnnamedKind::Crash(message), start, end: None });
        }
        for _ in 0..data.u64()? {
            let (name, is_continuous, mut time) = (data.u64()?, data.uint::<1>()? != 0, 0);
            // The server itself begins the unnamed set, with the client's start-up.
            let synthetic = if name == 0 { 2 + u64::from(is_on_demand) } else { 0 };
            for index in 0..data.u64()? {
                data.keep(2 * ENTRY_BYTES)?;
                let start = data.time(&mut time)?;
                let (kind, end) = if is_continuous {
                    (UnnamedKind::FrameMark(name), None)
                } else {
                    (UnnamedKind::Frame(name), Some(data.time(&mut time)?))
                };
                data.skip(4)?;
                unnamed.extend((index >= synthetic).then_some(Unnamed { kind, start, end }));
            }
        }
        Ok(unnamed)
    }

    fn program_sections(&mut self, unnamed: &mut Vec<Unnamed>) -> Step {
        let (data, has_categories) = (&mut self.data, self.version >= [0, 13, 5]);
        let lists = if has_categories { data.u64()? } else { (self.version == [0, 13, 4]).into() };
        for _ in 0..lists {
            let category = if has_categories { data.uint::<2>()? } else { 0 };
            for _ in 0..data.u64()? {
                data.keep(2 * ENTRY_BYTES)?;
                let mut time = || data.uint::<6>().map(|time| (time << 16).cast_signed() >> 16);
                let (start, end) = (time()?, Some(time()?));
                let kind = UnnamedKind::Section { category, text: data.uint::<3>()? };
                unnamed.push(Unnamed { kind, start, end });
            }
        }
        if has_categories {
            data.skip_list(5)?;
        }
        Ok(())
    }

    fn send_named(&mut self, Unnamed { kind, start, end }: Unnamed) -> Result<()> {
        let name = |address: u64| match address {
            0 => DEFAULT_FRAMES.into(),
            _ if address >> 63 == 1 => "Vsync".into(),
            _ => self.tables.at_address(address).unwrap_or_default(),
        };
        match kind {
            UnnamedKind::FrameMark(set) => self.out.mark("frame", name(set), None, start),
            UnnamedKind::Frame(set) => self.out.frame(name(set), (start, end)),
            UnnamedKind::Crash(message) => self.out.mark("crash", name(message), None, start),
            UnnamedKind::Section { category, text } => {
                self.out.section(self.tables.numbered(text).cloned(), category, (start, end))
            }
        }
    }

    fn locks(&mut self) -> Step {
        for _ in 0..self.data.u64()? {
            // Its id, name, location, type, validity and lifetime, then its threads.
            self.data.skip(4 + 3 + 2 + 1 + 1 + 16)?;
            self.data.skip_list(8)?;
            self.out.rows.count(Stat::SkippedEvents, self.data.skip_list(12)?);
        }
        Ok(())
    }
}
