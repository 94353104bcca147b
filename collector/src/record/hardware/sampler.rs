//! Copies the kernel's records to a temporary file while the program runs. Decoding waits until it
//! has ended, and so takes none of its time or cache.

use super::events::OpenEvents;
use super::spool::{SECTION_BYTES, Spool};
use super::units::{Choice, SamplingUnits};
use crate::monitor::mappings;
use crate::{RecordOptions, SamplerError};
use memlens_import::Rows;
use memlens_import::perf::Capture;
use memlens_import::profile::Profile;
use memlens_os::{clock, limits, lock, procfs};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const DRAIN_EVERY: Duration = Duration::from_millis(10);
const ARM_ID: &str = "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1";

pub struct Sampler {
    shared: Arc<Mutex<Sampling>>,
    stopper: Sender<()>,
    drainer: JoinHandle<()>,
}

pub struct Sampling {
    events: OpenEvents,
    pub spool: Spool,
    /// Since the start.
    window: Range<Duration>,
    is_sampling: bool,
    /// The processors whose trace had run out of room at the last look.
    lately_full: Vec<usize>,
    pub capture: Capture,
}

impl Sampler {
    /// `pid` is about to execute the command, or is being attached to. The tracer has its own timer.
    pub fn begin(
        units: &SamplingUnits,
        options: &RecordOptions,
        pid: u32,
        start: Instant,
        is_traced: bool,
    ) -> Result<Self, SamplerError> {
        let is_launched = options.target.is_launched();
        let family = options.target.processes(pid);
        let threads: Vec<_> = family.iter().flat_map(|&pid| procfs::threads(pid)).collect();
        let mut choices = units.choices.clone();
        choices.extend((!is_traced).then(Choice::clock));
        choices.push(Choice::notices());
        let window = options.window();
        // Each thread takes several descriptors for each processor.
        limits::set_descriptors(0, None);
        let events = OpenEvents::open(&choices, &threads, is_launched, !window.start.is_zero())
            .map_err(|cause| SamplerError::Refused { technique: units.technique.name(), cause })?;
        let file = tempfile::tempfile().map_err(SamplerError::Spool)?;
        let mut capture = Capture { origin_ns: clock::ns_at(start), ..Capture::default() };
        family.iter().filter(|_| !is_launched).for_each(|&pid| describe_running(pid, &mut capture));
        let shared = Arc::new(Mutex::new(Sampling {
            events,
            spool: Spool::new(file, SECTION_BYTES, is_traced),
            is_sampling: is_launched && window.start.is_zero(),
            window,
            capture,
            lately_full: Vec::new(),
        }));
        let ((stopper, stop), own) = (channel(), Arc::clone(&shared));
        let drainer = std::thread::Builder::new().name("samples".into()).spawn(move || {
            lock(&own).tick(start);
            while stop.recv_timeout(DRAIN_EVERY) == Err(RecvTimeoutError::Timeout) {
                lock(&own).tick(start);
            }
        });
        Ok(Self { shared, stopper, drainer: drainer.map_err(SamplerError::Thread)? })
    }

    /// With all that has happened so far.
    #[cfg(target_arch = "x86_64")]
    pub fn caught_up(&self) -> std::sync::MutexGuard<'_, Sampling> {
        let mut state = lock(&self.shared);
        state.drain();
        state
    }

    pub fn decode(self, rows: &mut Rows<'_>) -> Result<Profile, SamplerError> {
        drop(self.stopper);
        let _ = self.drainer.join();
        let state = &mut *lock(&self.shared);
        state.is_sampling = false;
        state.events.set_sampling(false);
        state.drain();
        let arm_id = || std::fs::read_to_string(ARM_ID).unwrap_or_default();
        let capture = Capture {
            events: state.events.describe(),
            spe: state.events.trace_period().map(|period| (period, arm_id())),
            section_bytes: SECTION_BYTES,
            ..std::mem::take(&mut state.capture)
        };
        let records = state.spool.records(rows).map_err(SamplerError::Spool)?;
        Ok(capture.decode(Box::new(records), rows)?)
    }
}

impl Sampling {
    fn tick(&mut self, start: Instant) {
        let is_due = self.window.contains(&start.elapsed());
        if std::mem::replace(&mut self.is_sampling, is_due) != is_due {
            self.events.set_sampling(is_due);
        }
        self.drain();
    }

    fn drain(&mut self) {
        let rings = self.events.rings.iter_mut();
        let full =
            rings.filter_map(|(&cpu, ring)| self.spool.copy(cpu as u64, ring).then_some(cpu));
        let full: Vec<_> = full.collect();
        self.spool.end_round();
        // The kernel disables an event a moment after it has said so, hence the second time.
        for &cpu in full.iter().chain(&self.lately_full).filter(|_| self.is_sampling) {
            self.events.resume_trace(cpu);
        }
        self.lately_full = full;
    }
}

/// The kernel tells only of what happens from now on.
fn describe_running(pid: u32, capture: &mut Capture) {
    for mapping in mappings(pid).filter(|mapping| mapping.executable) {
        let path = mapping.file.map_or("//anon".into(), |(id, path)| {
            // In a container, the same path names another file than it does here.
            let inside = procfs::path(pid, format!("root{path}")).display().to_string();
            let is_it =
                |path: &str| std::fs::metadata(path).is_ok_and(|file| file.ino() == id.inode);
            if !is_it(&path) && is_it(&inside) { inside } else { path.to_string() }
        });
        capture.mappings.push((pid, mapping.range, mapping.offset, path));
    }
    for thread in procfs::threads(pid) {
        capture.names.push((pid, thread, procfs::thread_name(thread).unwrap_or_default()));
    }
}
