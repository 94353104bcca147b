//! Copies the kernel's records to a temporary file while the program runs. Decoding waits until it
//! has ended, and so takes none of its time or cache.

use super::events::{Events, software};
use super::units::{Role, Units};
use crate::import::perf::{Capture, HEADER_BYTES, header, kind};
use crate::import::profile::Profile;
use crate::import::{ImportError, Rows};
use crate::lock::lock;
use crate::monitor::{now, process_tree};
use crate::{RecordOptions, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const DRAIN_EVERY: Duration = Duration::from_millis(10);
const ARM_ID: &str = "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1";

pub struct Sampler {
    shared: Arc<Mutex<Spool>>,
    stopper: Sender<()>,
    drainer: JoinHandle<()>,
}

pub struct Spool {
    events: Events,
    file: File,
    failure: Option<io::Error>,
    /// Since the start.
    window: Range<Duration>,
    is_sampling: bool,
    pub capture: Capture,
    /// Under the tracer: by process, the sampled instructions that are still to be mapped back.
    pub ips: Option<FxHashMap<u32, FxHashSet<u64>>>,
}

fn words(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

impl Sampler {
    /// `pid` is about to execute the command, or is being attached to. The tracer has its own timer.
    pub fn begin(
        units: &Units,
        options: &RecordOptions,
        pid: u32,
        start: Instant,
        is_traced: bool,
    ) -> io::Result<Self> {
        let is_launched = matches!(options.target, Target::Command(_));
        let family = if is_launched { vec![pid] } else { process_tree::family(pid) };
        let threads: Vec<_> = family.iter().flat_map(|&pid| process_tree::threads(pid)).collect();
        let mut choices = units.choices.clone();
        choices.extend((!is_traced).then(|| software(Role::Clock)));
        choices.push(software(Role::Notices));
        let opens = options.delay.unwrap_or_default();
        crate::monitor::raise_descriptor_limit();
        let events = Events::open(&choices, &threads, is_launched, !opens.is_zero())?;
        let mut capture =
            Capture { origin_ns: now() - start.elapsed().as_nanos() as u64, ..Capture::default() };
        family.iter().filter(|_| !is_launched).for_each(|&pid| describe_running(pid, &mut capture));
        let shared = Arc::new(Mutex::new(Spool {
            events,
            file: tempfile::tempfile()?,
            failure: None,
            window: opens
                ..options.duration.map_or(Duration::MAX, |length| opens.saturating_add(length)),
            is_sampling: is_launched && opens.is_zero(),
            capture,
            ips: is_traced.then(Default::default),
        }));
        let ((stopper, stop), own) = (channel(), Arc::clone(&shared));
        let drainer = std::thread::Builder::new().name("samples".into()).spawn(move || {
            lock(&own).tick(start);
            while stop.recv_timeout(DRAIN_EVERY) == Err(RecvTimeoutError::Timeout) {
                lock(&own).tick(start);
            }
        })?;
        Ok(Self { shared, stopper, drainer })
    }

    /// With all that has happened so far.
    pub fn caught_up(&self) -> MutexGuard<'_, Spool> {
        let mut spool = lock(&self.shared);
        spool.drain();
        spool
    }

    pub fn decode(self, rows: &mut Rows<'_>) -> Result<Profile, ImportError> {
        drop(self.stopper);
        let _ = self.drainer.join();
        let spool = &mut *lock(&self.shared);
        spool.events.set_sampling(false);
        spool.drain();
        if let Some(cause) = &spool.failure {
            rows.warn(format_args!("later hardware samples are missing, because they could not be written to TMPDIR: {cause}"));
        }
        let arm_id = || std::fs::read_to_string(ARM_ID).unwrap_or_default();
        let capture = Capture {
            events: spool.events.describe(),
            spe: spool.events.trace_period().map(|period| (period, arm_id())),
            ..std::mem::take(&mut spool.capture)
        };
        let file = spool.file.rewind().and_then(|()| spool.file.try_clone());
        capture.decode(
            Box::new(file.map_err(|cause| ImportError::at("the temporary file", cause))?),
            rows,
        )
    }
}

impl Spool {
    fn tick(&mut self, start: Instant) {
        let is_due = self.window.contains(&start.elapsed());
        if std::mem::replace(&mut self.is_sampling, is_due) != is_due {
            self.events.set_sampling(is_due);
        }
        self.drain();
    }

    /// Writes one round, in the form of a `perf.data` file.
    fn drain(&mut self) {
        let (mut records, mut out, mut trace) = (Vec::new(), Vec::new(), Vec::new());
        for (&cpu, ring) in &mut self.events.rings {
            records.clear();
            ring.take(&mut records);
            out.extend_from_slice(&records);
            let mut rest = &records[..];
            while let Some((kind, _, size @ HEADER_BYTES..)) = header(rest)
                && let Some(record) = rest.split_off(..size)
            {
                let word = |index: usize| {
                    record.as_chunks().0.get(index).map_or(0, |&word| u64::from_le_bytes(word))
                };
                if let (kind::SAMPLE, Some(ips)) = (kind, &mut self.ips) {
                    ips.entry(word(3) as u32).or_default().insert(word(2));
                } else if kind == kind::AUX {
                    // The kernel announces a piece whenever a thread leaves the processor, and its
                    // trailer says which thread and when.
                    let (offset, thread, time) = (word(1), word(4) >> 32, word(5));
                    trace.clear();
                    ring.take_trace(offset, word(2), &mut trace);
                    let head = 48 << 48 | u64::from(kind::AUXTRACE);
                    let cpu = cpu as u64;
                    out.extend(words(&[
                        head,
                        trace.len() as u64,
                        offset,
                        time,
                        thread << 32 | cpu,
                        cpu,
                    ]));
                    out.extend_from_slice(&trace);
                }
            }
        }
        if !out.is_empty() && self.failure.is_none() {
            out.extend(words(&[8 << 48 | u64::from(kind::FINISHED_ROUND)]));
            self.failure = self.file.write_all(&out).err();
        }
    }
}

/// The kernel tells only of what happens from now on.
fn describe_running(pid: u32, capture: &mut Capture) {
    for mapping in process_tree::mappings(pid).into_iter().filter(|mapping| mapping.executable) {
        let path = mapping.file.map_or("//anon".into(), |(id, path)| {
            // In a container, the same path names another file than it does here.
            let inside = format!("/proc/{pid}/root{path}");
            let is_it =
                |path: &str| std::fs::metadata(path).is_ok_and(|file| file.ino() == id.inode);
            if !is_it(&path) && is_it(&inside) { inside } else { path.to_string() }
        });
        capture.mappings.push((pid, mapping.range, mapping.offset, path));
    }
    let names = process_tree::threads(pid)
        .into_iter()
        .map(|thread| (pid, thread, process_tree::name(thread)));
    capture.names.extend(names);
}
