//! The system calls of perf_event, and its shared buffers.

use super::attr::Attr;
use crate::process::{checked, page_bytes};
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

const ENABLE: u64 = 0x2400;
const DISABLE: u64 = 0x2401;
const SET_PERIOD: u64 = 0x4008_2404;
const SET_OUTPUT: u64 = 0x2405;
const GET_ID: u64 = 0x8008_2407;
const CLOSE_ON_EXEC: libc::c_ulong = 8;
/// The places of words in `perf_event_mmap_page`.
const HEAD: usize = 128;
const TAIL: usize = 129;
const TRACE_HEAD: usize = 132;
const TRACE_TAIL: usize = 133;
const TRACE_OFFSET: usize = 134;
const TRACE_SIZE: usize = 135;

pub struct Descriptor(pub File);

impl Descriptor {
    /// Thread 0 is the caller. Without a processor, the event follows the thread everywhere.
    pub fn open(
        attr: Attr,
        thread: u32,
        cpu: Option<usize>,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        // The kernel writes its own size back if it finds this one too large.
        let mut attr = Attr { size: size_of::<Attr>() as u32, ..attr };
        let (thread, cpu) = (thread as libc::pid_t, cpu.map_or(-1, |cpu| cpu as libc::c_int));
        let (call, leader) = (libc::SYS_perf_event_open, leader.map_or(-1, |it| it.0.as_raw_fd()));
        // SAFETY: `attr` is as long as it says, and a result that is no error is a new descriptor.
        unsafe {
            let opened = libc::syscall(call, &raw mut attr, thread, cpu, leader, CLOSE_ON_EXEC);
            Ok(Self(File::from_raw_fd(checked(opened)? as i32)))
        }
    }

    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0u64;
        // SAFETY: this request writes one u64.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), GET_ID as _, &raw mut id) }).map(|_| id)
    }

    pub fn set_period(&self, period: u64) -> io::Result<()> {
        // SAFETY: this request reads one u64.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), SET_PERIOD as _, &period) }).map(drop)
    }

    /// For its children too.
    pub fn set_enabled(&self, is_enabled: bool) -> io::Result<()> {
        let request = if is_enabled { ENABLE } else { DISABLE };
        // SAFETY: these requests take no pointer.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, 0) }).map(drop)
    }

    pub fn write_to(&self, ring: &Ring) -> io::Result<()> {
        let output = ring.event.0.as_raw_fd();
        // SAFETY: this request takes a descriptor, not a pointer.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), SET_OUTPUT as _, output) }).map(drop)
    }

    /// With that of its children.
    pub fn count(&self) -> u64 {
        let mut count = [0; 8];
        io::Read::read_exact(&mut &self.0, &mut count).map_or(0, |()| u64::from_ne_bytes(count))
    }
}

/// Appends bytes that the kernel has finished, from the circular buffer that begins at `skip`.
fn copy(area: &MmapRaw, skip: usize, from: u64, length: u64, out: &mut Vec<u8>) {
    let size = area.len() - skip;
    let (start, length) = ((from % size as u64) as usize, length.min(size as u64) as usize);
    let first = length.min(size - start);
    for (start, length) in [(start, first), (0, length - first)] {
        // SAFETY: it lies inside the area, and the kernel leaves it alone until the tail moves.
        let bytes = unsafe { std::slice::from_raw_parts(area.as_ptr().add(skip + start), length) };
        out.extend_from_slice(bytes);
    }
}

/// The buffers of one event, to which others on its processor may write too.
pub struct Ring {
    trace: Option<MmapRaw>,
    /// A page of control words, then the records.
    records: MmapRaw,
    page: usize,
    pub event: Descriptor,
}

impl Ring {
    /// `bytes` is a power of two.
    pub fn map(event: Descriptor, bytes: usize, has_trace: bool) -> io::Result<Self> {
        let page = page_bytes() as usize;
        // A trace counts as full when less than a page is left.
        let bytes = bytes.max(if has_trace { 2 * page } else { page });
        // A writable area makes the kernel wait for the reader, in place of overwriting.
        let records = MmapOptions::new().len(page + bytes).map_raw(&event.0)?;
        let mut ring = Self { trace: None, records, page, event };
        if has_trace {
            ring.word(TRACE_OFFSET).store((page + bytes) as u64, Ordering::Release);
            ring.word(TRACE_SIZE).store(bytes as u64, Ordering::Release);
            let mut area = MmapOptions::new();
            ring.trace =
                Some(area.offset((page + bytes) as u64).len(bytes).map_raw(&ring.event.0)?);
        }
        Ok(ring)
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the control words are aligned, and lie in the first page of the area.
        unsafe { AtomicU64::from_ptr(self.records.as_mut_ptr().cast::<u64>().add(index)) }
    }

    /// Appends the new records.
    pub fn take(&mut self, out: &mut Vec<u8>) {
        let (head, tail) =
            (self.word(HEAD).load(Ordering::Acquire), self.word(TAIL).load(Ordering::Relaxed));
        copy(&self.records, self.page, tail, head.wrapping_sub(tail), out);
        self.word(TAIL).store(head, Ordering::Release);
    }

    /// Appends the piece of the trace that a record has announced.
    pub fn take_trace(&mut self, offset: u64, length: u64, out: &mut Vec<u8>) {
        if let Some(trace) = &self.trace {
            copy(trace, 0, offset, length, out);
            self.release_trace(offset.wrapping_add(length));
        }
    }

    /// How far the trace has been written, and whether less than a page is left for more.
    pub fn trace_state(&self) -> (u64, bool) {
        let head = self.word(TRACE_HEAD).load(Ordering::Acquire);
        let unread = head.saturating_sub(self.word(TRACE_TAIL).load(Ordering::Relaxed));
        (head, self.trace.as_ref().is_some_and(|trace| unread > (trace.len() - self.page) as u64))
    }

    /// Lets the kernel overwrite the trace up to here.
    pub fn release_trace(&mut self, end: u64) {
        self.word(TRACE_TAIL).fetch_max(end, Ordering::Release);
    }
}
