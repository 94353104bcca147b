//! Samples where one thread spends its CPU time, with perf_event's software clock.

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};
use std::io;
use std::os::fd::AsRawFd;

/// A sample costs several microseconds in a VM, so only a thread's first second is sampled densely.
const DENSE_PERIOD_NS: u64 = 250_000;
const DENSE_SAMPLES: u64 = 4000;
const SPARSE_PERIOD_NS: u64 = 1_000_000;
/// A quarter of a second of dense samples. It counts against the limit on locked memory.
const BUFFER_BYTES: usize = 16 << 10;
const PERF_EVENT_IOC_PERIOD: u64 = 0x4008_2404;

pub struct Timer {
    sampler: Sampler,
    period_ns: u64,
    samples: u64,
}

impl Timer {
    pub fn start(thread: u32) -> io::Result<Self> {
        let mut builder = Builder::new(Software::CPU_CLOCK);
        builder
            .observe_pid(thread as i32)
            .any_cpu()
            .sample(SampleFlag::IP)
            .sample_period(DENSE_PERIOD_NS);
        let sampler = builder.enabled(true).build()?.sampled(BUFFER_BYTES)?;
        Ok(Self { sampler, period_ns: DENSE_PERIOD_NS, samples: 0 })
    }

    /// Appends each new sample's address and nanoseconds; returns how many the kernel lost.
    pub fn drain(&mut self, samples: &mut Vec<(u64, f64)>) -> u64 {
        let mut lost = 0;
        while let Some(record) = self.sampler.next_record() {
            match record.parse_record() {
                Ok(Record::Sample(sample)) => {
                    samples.extend(sample.ip().map(|ip| (ip, self.period_ns as f64)));
                    self.samples += 1;
                }
                Ok(Record::Lost(record)) => lost += record.lost,
                _ => {}
            }
        }
        if self.samples >= DENSE_SAMPLES && self.period_ns == DENSE_PERIOD_NS {
            let descriptor = self.sampler.as_counter().as_raw_fd();
            // SAFETY: this request reads one u64.
            if unsafe { libc::ioctl(descriptor, PERF_EVENT_IOC_PERIOD as _, &SPARSE_PERIOD_NS) }
                == 0
            {
                self.period_ns = SPARSE_PERIOD_NS;
            }
        }
        lost
    }
}

/// Whether timer samples can come from perf_event. Without it they come from interrupting threads.
pub fn probe_timer() -> io::Result<()> {
    Timer::start(0).map(drop)
}
