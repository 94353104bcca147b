//! The system calls of perf_event, and its shared buffers. `perf-event2` maps no trace buffer.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

/// A `perf_event_attr`, as 64-bit words.
pub type Attr = [u64; 16];

const ENABLE: u64 = 0x2400;
const DISABLE: u64 = 0x2401;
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

pub struct Descriptor(File);

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Descriptor {
    pub fn open(attr: &Attr, thread: u32, cpu: usize, leader: Option<&Self>) -> io::Result<Self> {
        // The kernel writes its own size back if it finds this one too large.
        let (mut attr, leader) = (*attr, leader.map_or(-1, |leader| leader.0.as_raw_fd()));
        // SAFETY: `attr` is as long as it says, and a result that is no error is a new descriptor.
        unsafe {
            let result = libc::syscall(
                libc::SYS_perf_event_open,
                attr.as_mut_ptr(),
                thread as libc::pid_t,
                cpu as libc::c_int,
                leader,
                CLOSE_ON_EXEC,
            ) as libc::c_int;
            checked(result).map(|()| Self(File::from_raw_fd(result)))
        }
    }

    pub fn id(&self) -> io::Result<[u8; 8]> {
        let mut id = 0u64;
        // SAFETY: this request writes one u64.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), GET_ID as _, &raw mut id) })?;
        Ok(id.to_ne_bytes())
    }

    /// For its children too.
    pub fn set_enabled(&self, is_enabled: bool) -> io::Result<()> {
        let request = if is_enabled { ENABLE } else { DISABLE };
        // SAFETY: these requests take no pointer.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, 0) })
    }

    pub fn write_to(&self, ring: &Ring) -> io::Result<()> {
        // SAFETY: this request takes a descriptor, not a pointer.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), SET_OUTPUT as _, ring.owner.as_raw_fd()) })
    }

    /// With that of its children.
    pub fn count(&self) -> u64 {
        let mut count = [0; 8];
        io::Read::read_exact(&mut &self.0, &mut count).map_or(0, |()| u64::from_ne_bytes(count))
    }
}

struct Area {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the memory belongs to no thread.
unsafe impl Send for Area {}

impl Area {
    fn map(file: &File, offset: usize, bytes: usize) -> io::Result<Self> {
        // A writable area makes the kernel wait for the reader, in place of overwriting.
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses a free place.
        let start = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                bytes,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as _,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start.cast(), bytes })
    }

    /// Appends bytes that the kernel has finished, from the circular buffer that begins at `skip`.
    fn copy(&self, skip: usize, from: u64, length: u64, out: &mut Vec<u8>) {
        let size = self.bytes - skip;
        let (start, length) = ((from % size as u64) as usize, length.min(size as u64) as usize);
        let first = length.min(size - start);
        for (start, length) in [(start, first), (0, length - first)] {
            // SAFETY: it lies inside the area, and the kernel leaves it alone until the tail moves.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.start.add(skip + start), length)
            });
        }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        // SAFETY: no reference into the area outlives it.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}

/// One processor's buffers.
pub struct Ring {
    trace: Option<Area>,
    /// A page of control words, then the records.
    records: Area,
    page: usize,
    owner: File,
}

impl Ring {
    /// `bytes` is a power of two.
    pub fn map(event: &Descriptor, bytes: usize, has_trace: bool) -> io::Result<Self> {
        // SAFETY: no pointers are involved.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (owner, bytes) = (event.0.try_clone()?, bytes.max(2 * page));
        let mut ring =
            Self { trace: None, records: Area::map(&owner, 0, page + bytes)?, page, owner };
        if has_trace {
            ring.word(TRACE_OFFSET).store((page + bytes) as u64, Ordering::Release);
            ring.word(TRACE_SIZE).store(bytes as u64, Ordering::Release);
            ring.trace = Some(Area::map(&ring.owner, page + bytes, bytes)?);
        }
        Ok(ring)
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the control words are aligned, and lie in the first page of the area.
        unsafe { AtomicU64::from_ptr(self.records.start.cast::<u64>().add(index)) }
    }

    /// Appends the new records.
    pub fn take(&mut self, out: &mut Vec<u8>) {
        let (head, tail) =
            (self.word(HEAD).load(Ordering::Acquire), self.word(TAIL).load(Ordering::Relaxed));
        self.records.copy(self.page, tail, head.wrapping_sub(tail), out);
        self.word(TAIL).store(head, Ordering::Release);
    }

    /// Appends the piece of the trace that a record has announced.
    pub fn take_trace(&mut self, offset: u64, length: u64, out: &mut Vec<u8>) {
        if let Some(trace) = &self.trace {
            trace.copy(0, offset, length, out);
            self.release_trace(offset.wrapping_add(length));
        }
    }

    /// How far the trace has been written, and whether less than a page is left for more.
    pub fn trace_state(&self) -> (u64, bool) {
        let head = self.word(TRACE_HEAD).load(Ordering::Acquire);
        let unread = head.saturating_sub(self.word(TRACE_TAIL).load(Ordering::Relaxed));
        (head, self.trace.as_ref().is_some_and(|trace| unread > (trace.bytes - self.page) as u64))
    }

    /// Lets the kernel overwrite the trace up to here.
    pub fn release_trace(&mut self, end: u64) {
        self.word(TRACE_TAIL).fetch_max(end, Ordering::Release);
    }
}

#[cfg(test)]
impl Ring {
    pub const TEST_BYTES: usize = 256 << 10;

    pub fn on_file() -> Self {
        let file = tempfile::tempfile().unwrap();
        file.set_len(3 * Self::TEST_BYTES as u64).unwrap();
        Self::map(&Descriptor(file), Self::TEST_BYTES, true).unwrap()
    }

    /// Does what the kernel would.
    pub fn put(&mut self, records: &[u8], trace_head: u64) {
        let head = self.word(HEAD).fetch_add(records.len() as u64, Ordering::Release) as usize;
        for (at, &byte) in (head..).zip(records) {
            // SAFETY: the place lies inside the area, and nothing else reads it now.
            unsafe { self.records.start.add(self.page + at % Self::TEST_BYTES).write(byte) };
        }
        self.word(TRACE_HEAD).store(trace_head, Ordering::Release);
    }
}
