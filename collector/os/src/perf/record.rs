//! Splits bytes into records, and reads those that tell of processes.

use super::fields::Fields;

/// The types of records, from `linux/perf_event.h` and, from 64 on, from the perf tool.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const TIME_CONV: u32 = 79;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

pub const HEADER_BYTES: usize = 8;

/// One bit of a header's `misc` that means something else for each type.
const IS_EXEC: u16 = 1 << 13;
const IS_MADE_UP_FORK: u16 = 1 << 13;
const IS_SWITCH_OUT: u16 = 1 << 13;
const IS_PREEMPTED: u16 = 1 << 14;
const HAS_BUILD_ID: u16 = 1 << 14;

/// Flags of an `AUX` record: the trace's buffer was full; samples were dropped because the one
/// before was still in flight.
pub const AUX_TRUNCATED: u64 = 1;
pub const AUX_COLLISION: u64 = 1 << 3;

/// A record's type, its `misc` flags, and its size.
#[inline]
pub fn header(record: &[u8]) -> Option<(u32, u16, usize)> {
    let mut fields = Fields(record);
    Some((fields.u32()?, fields.u16()?, fields.u16()?.into()))
}

/// The type, the flags and the bytes of each whole record.
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u32, u16, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, flags, size) = header(bytes).filter(|&(.., size)| size >= HEADER_BYTES)?;
        Some((kind, flags, bytes.split_off(..size)?))
    })
}

#[derive(Default)]
pub struct MappingNotice<'a> {
    pub pid: u32,
    pub thread: u32,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    pub path: String,
    pub build_id: Option<&'a [u8]>,
    /// The rest is known only from an `MMAP2` record, and means nothing beside a build id.
    pub device: (u32, u32),
    pub inode: u64,
    pub generation: u64,
    pub protection: u32,
}

/// A record that is no sample. A parent is a process and a thread.
pub enum Notice<'a> {
    Mapped(MappingNotice<'a>),
    Renamed { pid: u32, thread: u32, by_exec: bool, name: String },
    Born { pid: u32, thread: u32, parent: (u32, u32), is_real: bool },
    Ended { pid: u32, thread: u32 },
    Lost(u64),
    SwitchedIn,
    SwitchedOut { preempted: bool },
    Other,
}

impl<'a> Notice<'a> {
    /// `None` if the record is shorter than its fields.
    pub fn parse(kind: u32, flags: u16, body: &'a [u8]) -> Option<Self> {
        let (mut fields, is) = (Fields(body), |flag| flags & flag != 0);
        Some(match kind {
            kind::MMAP | kind::MMAP2 => {
                let (pid, thread) = (fields.u32()?, fields.u32()?);
                let (start, length, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
                let mut it =
                    MappingNotice { pid, thread, start, length, offset, ..Default::default() };
                if kind == kind::MMAP2 {
                    if let [length @ ..=20, _, _, _, id @ ..] = fields.0 {
                        it.build_id = id.get(..usize::from(*length)).filter(|_| is(HAS_BUILD_ID));
                    }
                    it.device = (fields.u32()?, fields.u32()?);
                    (it.inode, it.generation) = (fields.u64()?, fields.u64()?);
                    (it.protection, _) = (fields.u32()?, fields.u32()?);
                }
                Self::Mapped(MappingNotice { path: fields.text(), ..it })
            }
            kind::COMM => {
                let (pid, thread) = (fields.u32()?, fields.u32()?);
                Self::Renamed { pid, thread, by_exec: is(IS_EXEC), name: fields.text() }
            }
            kind::FORK | kind::EXIT => {
                let (pid, parent) = (fields.u32()?, fields.u32()?);
                let (thread, parent) = (fields.u32()?, (parent, fields.u32()?));
                let born = Self::Born { pid, thread, parent, is_real: !is(IS_MADE_UP_FORK) };
                if kind == kind::FORK { born } else { Self::Ended { pid, thread } }
            }
            kind::LOST => Self::Lost(fields.word_at(1)?),
            kind::SWITCH | kind::SWITCH_CPU_WIDE if !is(IS_SWITCH_OUT) => Self::SwitchedIn,
            kind::SWITCH | kind::SWITCH_CPU_WIDE => {
                Self::SwitchedOut { preempted: is(IS_PREEMPTED) }
            }
            _ => Self::Other,
        })
    }
}
