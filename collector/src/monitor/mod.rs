//! Watches a program from the kernel's side while it runs, with the tracer or without: faults,
//! I/O, phases and the machine's state.

mod address_space;
mod bpf;
mod code;
mod doctor;
mod events;
mod finish;
mod live;
mod perf_events;
mod planter;
pub mod process_tree;
mod relay;
mod replay;
mod storage_reads;
mod syscalls;
mod threads;
#[cfg(target_arch = "x86_64")]
mod under_tracer;

pub use code::Code;
pub use doctor::checks;
pub use events::now;
pub use perf_events::online_processors;

use crate::conditions::{ConditionError, MemoryLimit, page_cache};
use crate::lock::lock;
use crate::probes::survey::{Candidate, survey};
use crate::sensors::LocalSampler;
use crate::timeline::markers;
use crate::{RecordError, RecordOptions, Target};
use bpf::Bpf;
use live::Live;
use perf_events::PerfEvents;
use planter::Planter;
use relay::Relay;
use std::os::fd::RawFd;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const DRAIN_EVERY: Duration = Duration::from_millis(10);

pub struct Monitor<'a> {
    options: &'a RecordOptions,
    /// Whether the kernel is asked for anything.
    is_watching: bool,
    candidates: Vec<Candidate>,
    limit: Option<MemoryLimit>,
    relay: Option<Relay>,
    sampler: Option<LocalSampler>,
    live: Arc<Mutex<Live>>,
    /// Dropping the sender stops the thread.
    drainer: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl From<ConditionError> for RecordError {
    fn from(error: ConditionError) -> Self {
        Self::Trace(error.to_string())
    }
}

impl<'a> Monitor<'a> {
    /// Does whatever takes time, so that none of it falls into the run.
    pub fn prepare(options: &'a RecordOptions, is_traced: bool) -> Result<Self, RecordError> {
        let phases = &options.phases;
        let names_functions = !phases.phase_functions.is_empty() || !phases.op_functions.is_empty();
        let names_probes = names_functions || !phases.providers.is_empty();
        let command = match &options.target {
            Target::Command(command) => &command[..],
            Target::Process(_) => &[],
        };
        let (candidates, is_launched) = (survey(command, names_probes), !command.is_empty());
        let mut planter = Planter::new(phases);
        let with_probes =
            candidates.iter().filter(|each| !planter.look_into(&each.file).1.is_empty());
        let has_probes = with_probes.count() > 0 || names_probes;
        let has_markers = !phases.markers.is_empty()
            || candidates.iter().any(|each| each.has_markers)
            || command.iter().any(|word| markers::are_named_in(word.as_encoded_bytes()));
        let needs_terminal = !phases.markers.is_empty()
            || candidates.iter().any(|each| each.needs_terminal)
            || command.iter().any(|word| markers::events_are_named_in(word.as_encoded_bytes()));
        let limit = options.memory.map(MemoryLimit::create).transpose()?;

        let mut warnings = Vec::new();
        let reads_output = !phases.ignores_output;
        // Output that is not relayed can still be seen at its `write` calls.
        let may_have_markers = match is_launched {
            true => options.system.is_some() && !has_markers,
            false => has_markers || !is_traced,
        };
        let sees_calls = options.io || reads_output && may_have_markers;
        let bpf = match sees_calls || !is_traced && (has_probes || !is_launched) {
            true => Bpf::load(options.io, sees_calls && reads_output),
            false => Err("the program that has them was not foreseen. Record with --io".into()),
        };
        match &bpf {
            Err(reason) if options.io => warnings.push(format!(
                "system calls, reads and writes, readahead and block requests are missing, because {reason}."
            )),
            Err(reason) if has_markers && !is_launched => {
                warnings.push(format!("the markers of a running process cannot be seen, because {reason}."));
            }
            Ok(bpf) if options.io => warnings.extend(
                bpf.sees.missing().iter().map(|what| format!("{what} are missing: this kernel refused their eBPF program.")),
            ),
            _ => {}
        }
        for path in &options.cold {
            page_cache::evict(path)?;
        }
        let sampler = options.system.as_ref().map(LocalSampler::start).transpose()?;
        let relay = (is_launched && has_markers && reads_output)
            .then(|| Relay::start(&phases.markers, needs_terminal));
        let relay = relay.transpose().map_err(|cause| {
            RecordError::Trace(format!(
                "cannot relay the program's output: {cause}. Record with --no-markers."
            ))
        })?;
        let live = Live::new(bpf, planter, is_traced, warnings);
        Ok(Self {
            options,
            is_watching: options.io || has_probes || has_markers || !is_traced,
            candidates,
            limit,
            relay,
            sampler,
            live: Arc::new(Mutex::new(live)),
            drainer: Mutex::new(None),
        })
    }

    /// Descriptors that a launched program must get in place of its own.
    pub fn redirections(&self) -> Vec<(RawFd, RawFd)> {
        self.relay.as_ref().map(Relay::redirections).unwrap_or_default()
    }

    /// `pid` is about to execute the command, or is being attached to. Times count from `start`.
    pub fn begin(&self, pid: u32, start: Instant) -> Result<(), RecordError> {
        let mut live = lock(&self.live);
        live.origin = now() - start.elapsed().as_nanos() as u64;
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let opens = live.origin.saturating_add(self.options.delay.map_or(0, nanoseconds));
        live.log.window =
            opens..opens.saturating_add(self.options.duration.map_or(u64::MAX, nanoseconds));
        if let Some(limit) = &self.limit {
            limit.add(pid)?;
        }
        self.sampler.iter().for_each(|sampler| sampler.follow(pid, start));
        if !self.is_watching {
            return Ok(());
        }
        self.watch(&mut live, pid);
        let (stopper, stop) = channel();
        let shared = self.live.clone();
        let thread = std::thread::Builder::new().name("monitor".into()).spawn(move || {
            while stop.recv_timeout(DRAIN_EVERY) == Err(RecvTimeoutError::Timeout) {
                lock(&shared).drain();
            }
        });
        let thread = thread
            .map_err(|cause| RecordError::Trace(format!("cannot start a thread: {cause}")))?;
        *lock(&self.drainer) = Some((stopper, thread));
        Ok(())
    }

    fn watch(&self, live: &mut Live, root: u32) {
        let is_launched = matches!(self.options.target, Target::Command(_));
        let family = if is_launched { vec![root] } else { process_tree::family(root) };
        let threads: Vec<u32> = family.iter().flat_map(|&pid| process_tree::threads(pid)).collect();
        raise_descriptor_limit();
        match PerfEvents::open(&threads, self.options.io, is_launched) {
            Ok(perf) => live.perf = Some(perf),
            Err(cause) if self.options.io => live.warnings.push(format!(
                "page faults and waits are missing, because perf_event_open fails: {cause}. {}",
                doctor::perf_remedy(&cause)
            )),
            Err(_) => {}
        }
        if self.options.io && !live.bpf.as_ref().is_ok_and(|bpf| bpf.sees.requests) {
            live.reads = Some(Default::default());
        }
        for &pid in &family {
            live.bpf.iter_mut().for_each(|bpf| bpf.follow(pid));
            live.reads.iter_mut().for_each(|reads| reads.follow(pid));
            if !is_launched {
                live.describe_running(pid);
            }
        }
        for candidate in self.candidates.iter().filter(|_| !live.is_traced) {
            let bpf = live.bpf.as_mut().map_err(|reason| reason.as_str());
            live.planter.plant(bpf, &candidate.file, candidate.is_direct.then_some(root));
        }
        live.drain();
    }

    /// Takes all that has happened so far, as before a process is waited for and its account goes.
    pub fn catch_up(&self) {
        lock(&self.live).drain();
    }

    /// How many faults the kernel counted for the command.
    pub fn expect_faults(&self, count: u64) {
        lock(&self.live).faults_expected = Some(count);
    }

    /// The run is over.
    pub fn stop(&self) {
        self.sampler.iter().for_each(LocalSampler::stop);
        if let Some((stopper, thread)) = lock(&self.drainer).take() {
            drop(stopper);
            let _ = thread.join();
        }
        let live = &mut *lock(&self.live);
        live.perf.iter_mut().for_each(PerfEvents::disable);
        live.drain();
        live.bpf.iter_mut().for_each(|bpf| bpf.close(&mut live.log));
    }
}

/// Each thread that is attached to takes four descriptors for each processor. A launched program
/// exists by now, and keeps its own limit.
pub fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid pointer.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    }
}
