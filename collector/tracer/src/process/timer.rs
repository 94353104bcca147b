//! Samples where one thread spends its CPU time, with perf_event's software clock.

use crate::FrameRegisters;
use crate::space::{StackWindow, Tick};
use crate::x86::abi::{SAMPLED_FRAME_REGISTERS, SAMPLED_POSITION};
use memlens_os::perf::{
    Attr, Descriptor, HEADER_BYTES, Notice, Ring, Sample, flag, has, kind, records, software,
};
use std::io;

/// A sample costs several microseconds in a VM, so only a thread's first second is sampled densely.
const DENSE_PERIOD_NS: u64 = 250_000;
const DENSE_SAMPLES: u64 = 4000;
const SPARSE_PERIOD_NS: u64 = 1_000_000;
/// A sixth of a second of dense samples. It counts against the limit on locked memory.
const BUFFER_BYTES: usize = 16 << 10;
/// Some tens of frames. The rest of a stack is known from the bursts.
const STACK_BYTES: u32 = 4096;
/// An eighth of a second of samples with stacks.
pub const STACK_BUFFER_BYTES: usize = 512 << 10;

pub struct Timer {
    ring: Ring,
    attr: Attr,
    samples: u64,
}

impl Timer {
    /// `with_kernel` asks for the time of system calls too, which only some users may have.
    pub fn start(thread: u32, with_kernel: bool) -> io::Result<Self> {
        let bytes = if with_kernel { 2 * BUFFER_BYTES } else { BUFFER_BYTES };
        Self::open(thread, clock(DENSE_PERIOD_NS, with_kernel), bytes)
    }

    /// A second timer, so that a recorder which falls behind loses only stacks, and no time.
    pub fn with_stacks(thread: u32, with_kernel: bool) -> io::Result<Self> {
        let mut attr = clock(SPARSE_PERIOD_NS, with_kernel);
        attr.sample_type |= has::REGS_USER | has::STACK_USER;
        attr.user_registers |= SAMPLED_FRAME_REGISTERS;
        attr.user_stack_bytes = STACK_BYTES;
        Self::open(thread, attr, STACK_BUFFER_BYTES)
    }

    fn open(thread: u32, attr: Attr, bytes: usize) -> io::Result<Self> {
        let ring = Ring::map(Descriptor::open(attr, thread, None, None)?, bytes, false)?;
        Ok(Self { ring, attr, samples: 0 })
    }

    /// The new samples, and how many the kernel has said that it lost. Their instants count from
    /// `start_ns` on the monotonic clock.
    pub fn drain(&mut self, start_ns: u64) -> (Vec<Tick>, u64) {
        let (mut ticks, mut lost, mut bytes) = (Vec::new(), 0, Vec::new());
        self.ring.take(&mut bytes);
        for (kind, flags, record) in records(&bytes) {
            let body = &record[HEADER_BYTES..];
            if kind == kind::SAMPLE {
                ticks.extend(self.tick(body, start_ns));
            } else if let Some(Notice::Lost(count)) = Notice::parse(kind, flags, body) {
                lost += count;
            }
        }
        self.samples += ticks.len() as u64;
        let is_due = self.samples >= DENSE_SAMPLES && self.attr.period == DENSE_PERIOD_NS;
        if is_due && self.ring.event.set_period(SPARSE_PERIOD_NS).is_ok() {
            self.attr.period = SPARSE_PERIOD_NS;
        }
        (ticks, lost)
    }

    fn tick(&self, body: &[u8], start_ns: u64) -> Option<Tick> {
        let sample = Sample::parse(&self.attr, body)?;
        let (ip, time_ns) = (sample.ip?, sample.time_ns?.saturating_sub(start_ns));
        let address = match self.attr.user_registers & SAMPLED_POSITION {
            0 => ip,
            _ => u64::from_le_bytes(*sample.user_registers.last()?),
        };
        let stack = sample.user_registers.first_chunk().map(|registers| {
            let [bp, sp] = registers.map(u64::from_le_bytes);
            (FrameRegisters { ip: address, sp, bp }, StackWindow::copied(sp, sample.stack.to_vec()))
        });
        let nanoseconds = self.attr.period as f64;
        Some(Tick { address, is_in_kernel: address != ip, nanoseconds, time_ns, stack })
    }
}

fn clock(period: u64, with_kernel: bool) -> Attr {
    let clock = Attr::software(software::CPU_CLOCK).with(flag::DISABLED, false).monotonic();
    let clock = Attr { period, sample_type: has::IP | has::TIME, ..clock };
    if !with_kernel {
        return clock;
    }
    let sample_type = clock.sample_type | has::REGS_USER;
    Attr {
        sample_type,
        user_registers: SAMPLED_POSITION,
        ..clock.with(flag::EXCLUDE_KERNEL, false)
    }
}

/// Whether so many samples with stacks may have filled their buffer. The kernel says so only later.
pub fn may_have_overflowed(samples: usize) -> bool {
    const OTHER_FIELDS_BYTES: usize = 72;
    (samples + 1) * (STACK_BYTES as usize + OTHER_FIELDS_BYTES) > STACK_BUFFER_BYTES
}

/// Whether timer samples can come from perf_event. Without it they come from interrupting threads.
pub fn probe_timer() -> io::Result<()> {
    Timer::start(0, false).map(drop)
}

pub fn may_sample_kernel() -> bool {
    Timer::start(0, true).is_ok()
}
