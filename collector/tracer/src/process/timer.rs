//! Samples where one thread spends its CPU time, with perf_event's software clock.

use memlens_os::perf::{
    Attr, Descriptor, HEADER_BYTES, Notice, Ring, Sample, flag, has, kind, records, software,
};
use std::io;

/// A sample costs several microseconds in a VM, so only a thread's first second is sampled densely.
const DENSE_PERIOD_NS: u64 = 250_000;
const DENSE_SAMPLES: u64 = 4000;
const SPARSE_PERIOD_NS: u64 = 1_000_000;
/// A quarter of a second of dense samples. It counts against the limit on locked memory.
const BUFFER_BYTES: usize = 16 << 10;

pub struct Timer {
    ring: Ring,
    period_ns: u64,
    samples: u64,
}

fn attr() -> Attr {
    let clock = Attr::software(software::CPU_CLOCK).with(flag::DISABLED, false);
    Attr { period: DENSE_PERIOD_NS, sample_type: has::IP, ..clock }
}

impl Timer {
    pub fn start(thread: u32) -> io::Result<Self> {
        let ring = Ring::map(Descriptor::open(attr(), thread, None, None)?, BUFFER_BYTES, false)?;
        Ok(Self { ring, period_ns: DENSE_PERIOD_NS, samples: 0 })
    }

    /// Appends each new sample's address and nanoseconds; returns how many the kernel lost.
    pub fn drain(&mut self, samples: &mut Vec<(u64, f64)>) -> u64 {
        let (mut lost, mut bytes, attr) = (0, Vec::new(), attr());
        self.ring.take(&mut bytes);
        for (kind, flags, record) in records(&bytes) {
            let body = &record[HEADER_BYTES..];
            if kind == kind::SAMPLE {
                let ip = Sample::parse(&attr, body).and_then(|sample| sample.ip);
                samples.extend(ip.map(|ip| (ip, self.period_ns as f64)));
                self.samples += 1;
            } else if let Some(Notice::Lost(count)) = Notice::parse(kind, flags, body) {
                lost += count;
            }
        }
        let is_due = self.samples >= DENSE_SAMPLES && self.period_ns == DENSE_PERIOD_NS;
        if is_due && self.ring.event.set_period(SPARSE_PERIOD_NS).is_ok() {
            self.period_ns = SPARSE_PERIOD_NS;
        }
        lost
    }
}

/// Whether timer samples can come from perf_event. Without it they come from interrupting threads.
pub fn probe_timer() -> io::Result<()> {
    Timer::start(0).map(drop)
}
