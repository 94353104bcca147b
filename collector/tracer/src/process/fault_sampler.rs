//! Samples the page faults that one thread's own instructions cause.

use memlens_os::perf::{
    Attr, Descriptor, HEADER_BYTES, Notice, Ring, Sample, flag, has, kind, records, software,
};
use std::io;

/// The faults that a sample stands for. A prime, so that it does not fall in step with a loop.
pub const FAULTS_PER_SAMPLE: u64 = 127;
/// A tenth of a second of the fastest faults.
pub const BUFFER_BYTES: usize = 16 << 10;

pub struct FaultSampler {
    ring: Ring,
    attr: Attr,
}

pub struct FaultSample {
    pub instruction: u64,
    pub address: u64,
}

impl FaultSampler {
    pub fn start(thread: u32) -> io::Result<Self> {
        let faults = Attr::software(software::FAULTS).with(flag::DISABLED, false);
        let attr = Attr { period: FAULTS_PER_SAMPLE, sample_type: has::IP | has::ADDR, ..faults };
        Ok(Self {
            ring: Ring::map(Descriptor::open(attr, thread, None, None)?, BUFFER_BYTES, false)?,
            attr,
        })
    }

    /// The new samples, and how many the kernel has said that it lost.
    pub fn drain(&mut self) -> (Vec<FaultSample>, u64) {
        let (mut samples, mut lost, mut bytes) = (Vec::new(), 0, Vec::new());
        self.ring.take(&mut bytes);
        for (kind, flags, record) in records(&bytes) {
            let body = &record[HEADER_BYTES..];
            if kind == kind::SAMPLE {
                let both = Sample::parse(&self.attr, body).and_then(|it| it.ip.zip(it.addr));
                samples.extend(
                    both.map(|(instruction, address)| FaultSample { instruction, address }),
                );
            } else if let Some(Notice::Lost(count)) = Notice::parse(kind, flags, body) {
                lost += count;
            }
        }
        (samples, lost)
    }
}
