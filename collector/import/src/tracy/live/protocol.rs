//! The events of Tracy's wire protocols. An event is a byte for its type, then a body whose size
//! only the type tells. Releases insert types anywhere, so each protocol numbers them its own way.

/// Each protocol and its releases, newest first.
pub const PROTOCOLS: [(u32, &str); 7] = [
    (83, "0.15"),
    (82, "0.14"),
    (76, "0.13"),
    (74, "0.12"),
    (69, "0.11.1"),
    (66, "0.11.0"),
    (64, "0.10"),
];

/// The most that a frame holds, unpacked. No event spans two.
pub const FRAME_BYTES: usize = 256 << 10;

/// Which running time an event's difference adds to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Thread,
    Serial,
}

/// What an event means to memlens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Bookkeeping.
    Ignored,
    /// Data that no view holds.
    Skipped,
    Terminate,
    ThreadContext,
    /// The width of the time, which the place's address follows.
    ZoneBegin(usize),
    /// Its place came just before, as a [`Kind::PlacePayload`].
    ZoneBeginDynamic,
    ZoneEnd(usize),
    ZoneText,
    ZoneName,
    ZoneValue,
    Message,
    /// Where the text's address is.
    MessageLiteral(usize),
    Crash,
    FrameMark,
    FrameStart,
    FrameEnd,
    Vsync,
    SectionEnter,
    SectionLeave,
    FiberEnter,
    FiberLeave,
    PlotInt,
    PlotFloat,
    PlotDouble,
    PlotConfig,
    CpuLoad,
    Power,
    /// Where the time is.
    Lock(usize),
    Alloc,
    Free,
    Discard,
    PoolName,
    GpuContext,
    GpuName,
    GpuBegin(Queue),
    GpuBeginDynamic(Queue),
    GpuEnd(Queue),
    GpuTime,
    GpuCalibration,
    GpuSync,
    /// The text of the next event.
    Text,
    PlacePayload,
    PlaceReply,
    StringReply,
    ThreadReply,
}

use Kind::*;
use Queue::{Serial, Thread};

const ALL: u32 = 0;

/// In the order of their numbers: the first protocol that has it, what it means, the size of its
/// body, and the width of the length of a text after that.
#[rustfmt::skip]
fn types(protocol: u32) -> Vec<(u32, Kind, usize, usize)> {
    let since = |first, bytes| if protocol >= first { bytes } else { 0 };
    let message = 8 + since(82, 1);
    vec![
        (ALL, ZoneText, 0, 0), (ALL, ZoneName, 0, 0),
        // Plain and coloured, then both with a call stack; the program's description.
        (ALL, Message, message, 0), (ALL, Message, message + 3, 0),
        (ALL, Message, message, 0), (ALL, Message, message + 3, 0), (ALL, Skipped, 8, 0),
        (ALL, ZoneBeginDynamic, 8, 0), (ALL, ZoneBeginDynamic, 8, 0),
        // Call stacks of other events; samples; samples at context switches; a frame's image.
        (ALL, Ignored, 0, 0), (ALL, Ignored, 0, 0), (ALL, Ignored, 0, 0),
        (ALL, Skipped, 12, 0), (82, Skipped, 8, 0), (82, Skipped, 6, 0),
        (ALL, Skipped, 12, 0), (82, Skipped, 8, 0), (82, Skipped, 6, 0), (ALL, Skipped, 9, 0),
        (ALL, ZoneBegin(8), 16, 0), (82, ZoneBegin(4), 12, 0), (82, ZoneBegin(2), 10, 0),
        (ALL, ZoneBegin(8), 16, 0), (82, ZoneBegin(4), 12, 0), (82, ZoneBegin(2), 10, 0),
        (ALL, ZoneEnd(8), 8, 0), (82, ZoneEnd(4), 4, 0), (82, ZoneEnd(2), 2, 0),
        // Wait, obtain and release, exclusive and shared; a lock's name.
        (ALL, Lock(8), 16, 0), (ALL, Lock(8), 16, 0), (ALL, Lock(4), 12, 0),
        (ALL, Lock(8), 16, 0), (ALL, Lock(8), 16, 0), (ALL, Lock(4), 16, 0), (ALL, Ignored, 4, 0),
        (ALL, Alloc, 26, 0), (ALL, Alloc, 26, 0), (ALL, Free, 20, 0), (ALL, Free, 20, 0),
        (ALL, Alloc, 26, 0), (ALL, Alloc, 26, 0), (ALL, Free, 20, 0), (ALL, Free, 20, 0),
        (74, Discard, 20, 0), (74, Discard, 20, 0),
        (ALL, GpuBegin(Thread), 23, 0), (ALL, GpuBegin(Thread), 23, 0),
        (ALL, GpuBeginDynamic(Thread), 15, 0), (ALL, GpuBeginDynamic(Thread), 15, 0), (ALL, GpuEnd(Thread), 15, 0),
        (ALL, GpuBegin(Serial), 23, 0), (ALL, GpuBegin(Serial), 23, 0),
        (ALL, GpuBeginDynamic(Serial), 15, 0), (ALL, GpuBeginDynamic(Serial), 15, 0), (ALL, GpuEnd(Serial), 15, 0),
        (ALL, PlotInt, 24, 0), (ALL, PlotFloat, 20, 0), (ALL, PlotDouble, 24, 0),
        // A context switch and a wake-up.
        (ALL, Skipped, 19 + since(74, 3), 0), (ALL, Skipped, 12 + since(74, 3), 0),
        (ALL, GpuTime, 11, 0), (ALL, GpuName, 1, 0),
        // An annotation's name, and five replies about symbols.
        (76, Ignored, 9, 0), (ALL, Ignored, 9, 0), (ALL, Ignored, 12, 0),
        (ALL, Ignored, 0, 0), (ALL, Ignored, 0, 0), (ALL, Ignored, 0, 0),
        (ALL, FiberEnter, 20 + since(69, 4), 0), (ALL, FiberLeave, 12, 0),
        (82, SectionEnter, 14, 0), (82, SectionLeave, 12, 0), (82, Ignored, 2, 0),
        (ALL, Terminate, 0, 0), (ALL, Ignored, 0, 0), (ALL, ThreadContext, 4, 0),
        (ALL, GpuCalibration, 25, 0), (66, GpuSync, 17, 0), (ALL, Ignored, 0, 0), (ALL, Crash, 16, 0),
        // A zone's id and its colour.
        (ALL, Ignored, 4, 0), (ALL, Ignored, 3, 0), (ALL, ZoneValue, 8, 0),
        (ALL, FrameMark, 16, 0), (ALL, FrameStart, 16, 0), (ALL, FrameEnd, 16, 0), (ALL, Vsync, 12, 0),
        // After the place, a lock's beginning, end and mark.
        (ALL, PlaceReply, 31, 0), (ALL, Ignored, 21, 0), (ALL, Ignored, 12, 0), (ALL, Ignored, 16, 0),
        (ALL, MessageLiteral(8), 16, 0), (ALL, MessageLiteral(11), 19, 0),
        (ALL, MessageLiteral(8), 16, 0), (ALL, MessageLiteral(11), 19, 0),
        (ALL, GpuContext, 27, 0), (ALL, Ignored, 16, 0), (ALL, CpuLoad, 12, 0), (ALL, Power, 24, 0),
        // A thread's process, and six kinds of hardware sample.
        (ALL, Ignored, 16, 0), (ALL, Skipped, 16, 0), (ALL, Skipped, 16, 0), (ALL, Skipped, 16, 0),
        (ALL, Skipped, 16, 0), (ALL, Skipped, 16, 0), (ALL, Skipped, 16, 0), (ALL, PlotConfig, 15, 0),
        // A parameter, three acknowledgements, and a CPU's place in the machine.
        (ALL, Ignored, 17, 0), (ALL, Ignored, 0, 0), (ALL, Ignored, 4, 0), (ALL, Ignored, 0, 0),
        (ALL, Ignored, 12 + since(69, 4), 0),
        (ALL, Text, 0, 2), (ALL, Ignored, 0, 2), (82, Text, 0, 1), (82, Ignored, 0, 1),
        // After the pool, a thread's group and a GPU zone's annotation.
        (ALL, PoolName, 8, 0), (69, Ignored, 8, 0), (76, Skipped, 23, 0),
        // Replies and payloads, each with an address.
        (ALL, StringReply, 8, 2), (ALL, ThreadReply, 8, 2), (ALL, Ignored, 8, 2), (ALL, PlacePayload, 8, 2),
        (ALL, Ignored, 8, 2), (ALL, Ignored, 8, 2), (ALL, Ignored, 8, 2), (ALL, Ignored, 8, 4),
        (ALL, Ignored, 8, 2), (ALL, Ignored, 8, 2), (ALL, Ignored, 8, 4), (ALL, Ignored, 8, 4), (ALL, Ignored, 8, 2),
    ]
}

#[derive(Debug, Clone, Copy)]
pub struct Event<'a> {
    pub kind: Kind,
    pub body: &'a [u8],
    pub text: &'a [u8],
}

impl Event<'_> {
    /// The unsigned number of `N` bytes at this place in the body.
    #[inline]
    pub fn uint<const N: usize>(&self, at: usize) -> u64 {
        let mut wide = [0; 8];
        if let Some(bytes) = self.body.get(at..).and_then(<[u8]>::first_chunk::<N>) {
            wide[..N].copy_from_slice(bytes);
        }
        u64::from_le_bytes(wide)
    }

    #[inline]
    pub fn i64(&self, at: usize) -> i64 {
        self.uint::<8>(at).cast_signed()
    }

    pub fn f32(&self, at: usize) -> f64 {
        f32::from_bits(self.uint::<4>(at) as u32).into()
    }
}

/// Splits frames into events.
pub struct Protocol {
    pub number: u32,
    types: Vec<(Kind, usize, usize)>,
    /// Tenstorrent's fork has 16-bit GPU contexts, under the same protocol number.
    pub has_wide_contexts: bool,
}

/// The type of GPU context that only that fork has.
const TENSTORRENT_DEVICE: u8 = 6;

impl Protocol {
    pub fn new(number: u32) -> Self {
        let present = types(number).into_iter().filter(|entry| entry.0 <= number);
        let types = present.map(|(_, kind, body, length)| (kind, body, length)).collect();
        Self { number, types, has_wide_contexts: false }
    }

    /// Takes the first event off a frame. `None` if the frame is empty, or no event starts it.
    #[inline]
    pub fn next<'a>(&mut self, frame: &mut &'a [u8]) -> Option<Event<'a>> {
        let (&number, rest) = frame.split_first()?;
        let &(kind, mut size, length_bytes) = self.types.get(usize::from(number))?;
        if kind == GpuContext && self.number <= 66 {
            // Upstream, that byte would begin an event that only ever follows a text.
            self.has_wide_contexts |= rest.get(size) == Some(&TENSTORRENT_DEVICE);
        }
        size += usize::from(self.has_wide_contexts && kind.is_gpu());
        let (body, mut rest) = rest.split_at_checked(size)?;
        let mut text = &[][..];
        if length_bytes > 0 {
            let (length, after) = rest.split_at_checked(length_bytes)?;
            let length = length.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
            // Where there is a form for short texts, the other counts from its end.
            let is_offset = self.number >= 82 && size == 0 && length_bytes == 2;
            (text, rest) = after.split_at_checked(length + if is_offset { 256 } else { 0 })?;
        }
        *frame = rest;
        Some(Event { kind, body, text })
    }

    /// The time of a zone's beginning or end, as a difference. Each width counts on from the last.
    #[inline]
    pub fn zone_step(&self, event: &Event<'_>, width: usize) -> i64 {
        match width {
            2 => event.uint::<2>(0).cast_signed(),
            4 => event.uint::<4>(0).cast_signed() + (1 << 16),
            _ if self.number >= 82 && event.i64(0) >= 0 => {
                event.i64(0).wrapping_add((1 << 16) + (1 << 32))
            }
            _ => event.i64(0),
        }
    }

    /// Newer clients keep a message's severity in the low byte.
    pub fn message_address(&self, event: &Event<'_>, at: usize) -> u64 {
        event.uint::<8>(at) >> if self.number >= 82 { 8 } else { 0 }
    }

    /// The GPU context at this place in the body, and the place after it.
    pub fn context(&self, event: &Event<'_>, at: usize) -> (u16, usize) {
        let is_wide = self.has_wide_contexts;
        let id = if is_wide { event.uint::<2>(at) } else { event.uint::<1>(at) };
        (id as u16, at + 1 + usize::from(is_wide))
    }
}

impl Kind {
    pub fn is_gpu(self) -> bool {
        let is_zone = matches!(self, GpuBegin(_) | GpuBeginDynamic(_) | GpuEnd(_) | GpuTime);
        is_zone || matches!(self, GpuContext | GpuName | GpuCalibration | GpuSync)
    }
}
