//! Watches a program from the kernel's side while it runs, with the tracer or without: faults,
//! I/O, phases and the machine's state.

mod bpf;
mod buffering;
mod code;
mod doctor;
mod events;
mod executables;
mod finish;
mod live;
mod log;
mod output;
mod perf_events;
mod relay;
mod replay;
mod rewrites;
mod run_probes;
mod storage_reads;
mod syscalls;
mod threads;
#[cfg(target_arch = "x86_64")]
mod under_tracer;

pub use code::Code;
pub use doctor::checks;
pub use events::mappings;
#[cfg(target_arch = "x86_64")]
pub use under_tracer::closed_cache;

use crate::conditions::{MemoryLimit, page_cache};
use crate::probes::survey::{Candidate, WordsSeen, survey};
use crate::sensors::LocalSampler;
use crate::{RecordError, RecordOptions, Source, Target};
use bpf::{Bpf, BpfError, Reach};
use executables::Executables;
use live::Live;
use memlens_os::poll::{self, PollFlags};
use memlens_os::{clock, limits, lock, procfs};
use memlens_symbols::{ModuleSymbols, RunSources};
use output::Output;
use perf_events::PerfEvents;
use run_probes::RunProbes;
use rustc_hash::FxHashMap;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

const DRAIN_EVERY: Duration = Duration::from_millis(10);

pub struct Monitor<'a> {
    options: &'a RecordOptions,
    /// Whether the kernel is asked for anything.
    is_watching: bool,
    candidates: Vec<Candidate>,
    limit: Option<MemoryLimit>,
    /// A launched program seems to print markers, and the user has not turned them off.
    expects_markers: bool,
    /// Whether eBPF copies what is written to descriptors 1 and 2.
    sees_writes: bool,
    sources: Arc<RunSources>,
    sampler: Option<LocalSampler>,
    live: Arc<Mutex<Live>>,
    /// Writing to the pipe, or closing it, stops the thread.
    drainer: Mutex<Option<(io::PipeWriter, JoinHandle<()>)>>,
}

impl<'a> Monitor<'a> {
    /// Does whatever takes time, so that none of it falls into the run.
    pub fn prepare(options: &'a RecordOptions, is_traced: bool) -> Result<Self, RecordError> {
        let (phases, sources) = (&options.phases, Arc::new(RunSources::new(SystemTime::now())));
        let names_functions = !phases.phase_functions.is_empty() || !phases.op_functions.is_empty();
        let names_probes = names_functions || !phases.providers.is_empty();
        let command = match &options.target {
            Target::Command(command) => &command[..],
            Target::Process(_) => &[],
        };
        let (candidates, is_launched) = (survey(command, names_probes), !command.is_empty());
        let mut probes = RunProbes::new(phases);
        let with_probes = candidates.iter().filter(|each| !probes.find_in(&each.file).1.is_empty());
        let has_probes = with_probes.count() > 0 || names_probes;
        let asks_for_markers = phases.asks_for_markers();
        let in_command =
            || command.iter().map(|word| WordsSeen::default().search(word.as_encoded_bytes()));
        let seems_to_have_markers = candidates.iter().any(|each| each.has_markers)
            || in_command().any(WordsSeen::name_markers);
        let has_markers = asks_for_markers || seems_to_have_markers;
        let limit = options.memory.map(MemoryLimit::create).transpose()?;

        let mut warnings = Vec::new();
        let reads_output = !phases.ignores_output;
        // Output that is not relayed can still be seen at its `write` calls.
        let may_have_markers = if is_launched {
            !asks_for_markers && (has_markers || options.system.is_some())
        } else {
            has_markers || !is_traced
        };
        let sees_calls = options.io || reads_output && may_have_markers;
        let bpf = if sees_calls || !is_traced && (has_probes || !is_launched) {
            Bpf::load(options.io, sees_calls && reads_output)
        } else {
            Err(BpfError::NotLoaded)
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
        let loads_symbols = !is_traced && (options.io || options.source != Source::None);
        let mut executables = Executables::new(loads_symbols.then(|| sources.clone()));
        for candidate in candidates.iter().filter(|_| loads_symbols) {
            executables.precopy(&candidate.path, &candidate.file);
        }
        for path in &options.cold {
            page_cache::evict(path)?;
        }
        let sampler = options.system.as_ref().map(LocalSampler::start).transpose()?;
        let expects_markers = is_launched && has_markers && reads_output;
        let output = if expects_markers && asks_for_markers {
            // Only a program that is known to hold no event back can do without a terminal.
            let needs_terminal = !phases.markers.is_empty()
                || !seems_to_have_markers
                || candidates.iter().any(|each| each.needs_terminal)
                || in_command().any(WordsSeen::name_events);
            Output::relayed(&phases.markers, needs_terminal).map_err(RecordError::Relay)?
        } else if expects_markers {
            Output::with_files(&phases.markers)
        } else {
            Output::new(&phases.markers)
        };
        let sees_writes = bpf.is_ok() && sees_calls && reads_output;
        let bpf = bpf.map_err(|cause| probes.bpf_failure = Some(cause)).ok();
        let live =
            Live { origin: clock::now_ns(), bpf, is_traced, probes, output, ..Live::default() };
        let live = Live { executables, copies_code: options.io || loads_symbols, warnings, ..live };
        Ok(Self {
            options,
            is_watching: options.io || has_probes || has_markers || !is_traced,
            candidates,
            limit,
            expects_markers,
            sees_writes,
            sources,
            sampler,
            live: Arc::new(Mutex::new(live)),
            drainer: Mutex::new(None),
        })
    }

    /// Descriptors that a launched program must get in place of its own.
    pub fn redirections(&self) -> Vec<(RawFd, RawFd)> {
        lock(&self.live).output.redirections()
    }

    /// The text of the project's files, for all who load the run's modules.
    pub(crate) fn sources(&self) -> Arc<RunSources> {
        self.sources.clone()
    }

    /// `pid` is about to execute the command, or is being attached to. Times count from `start`.
    pub fn begin(&self, pid: u32, start: Instant) -> Result<(), RecordError> {
        let mut live = lock(&self.live);
        let (origin, window) = (clock::ns_at(start), self.options.window());
        let at = |time: Duration| (origin as u128 + time.as_nanos()).try_into().unwrap_or(u64::MAX);
        (live.origin, live.log.window) = (origin, at(window.start)..at(window.end));
        if let Some(limit) = &self.limit {
            limit.add(pid)?;
        }
        self.sampler.iter().for_each(|sampler| sampler.follow(pid, start));
        if !self.is_watching {
            return Ok(());
        }
        self.watch(&mut live, pid);
        let alarms = live.perf.as_ref().map(PerfEvents::alarm_descriptors).unwrap_or_default();
        let shared = self.live.clone();
        let drainer = io::pipe().and_then(|(stop, stopper)| {
            let thread = std::thread::Builder::new().name("monitor".into()).spawn(move || {
                let awaited = [stop.as_fd()].into_iter().chain(alarms.iter().map(AsFd::as_fd));
                let awaited: Vec<_> = awaited.collect();
                while !poll::any(&awaited, PollFlags::IN, DRAIN_EVERY)[0] {
                    lock(&shared).drain();
                }
            });
            Ok((stopper, thread?))
        });
        *lock(&self.drainer) = Some(drainer.map_err(RecordError::MonitorThread)?);
        Ok(())
    }

    fn watch(&self, live: &mut Live, root: u32) {
        let is_launched = self.options.target.is_launched();
        let family = self.options.target.processes(root);
        let threads: Vec<u32> = family.iter().flat_map(|&pid| procfs::threads(pid)).collect();
        // Each thread takes five descriptors for each processor. A launched program exists by now,
        // and keeps its own limit.
        limits::set_descriptors(0, None);
        match PerfEvents::open(&threads, self.options.io, is_launched) {
            Ok(perf) => live.perf = Some(perf),
            Err(cause) if self.options.io => live.warnings.push(format!(
                "page faults and waits are missing, because perf_event_open fails: {cause}. {}",
                doctor::perf_remedy(&cause)
            )),
            Err(_) => {}
        }
        if self.options.io && !live.bpf.as_ref().is_some_and(|bpf| bpf.sees.requests) {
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
            let reach = if candidate.is_direct { Reach::Process(root) } else { Reach::Tree(root) };
            live.probes.attach(live.bpf.as_mut(), &candidate.file, reach);
        }
        live.drain();
    }

    /// Takes all that has happened so far, as before a process is waited for and its account goes.
    pub fn catch_up(&self) {
        lock(&self.live).drain();
    }

    /// For samples that name their modules only by path, once a native run is over.
    pub(crate) fn take_modules(&self) -> FxHashMap<String, Option<ModuleSymbols>> {
        lock(&self.live).executables.take_by_path()
    }

    /// How many faults the kernel counted for the command.
    pub fn expect_faults(&self, count: u64) {
        lock(&self.live).faults_expected = Some(count);
    }

    /// The run is over.
    pub fn stop(&self) {
        self.sampler.iter().for_each(LocalSampler::stop);
        if let Some((stopper, thread)) = lock(&self.drainer).take() {
            // A process that is being forked may hold the pipe too, so closing it might not do.
            let _ = io::Write::write_all(&mut &stopper, &[0]);
            let _ = thread.join();
        }
        let live = &mut *lock(&self.live);
        live.perf.iter_mut().for_each(PerfEvents::disable);
        live.drain();
        live.bpf.iter_mut().for_each(|bpf| bpf.close(&mut live.log));
        live.notice(true);
    }
}

/// For what the kernel is slow to close. If no thread can be had, it is dropped at once.
fn drop_in_background(value: impl Send + 'static) -> Option<JoinHandle<()>> {
    std::thread::Builder::new().name("closer".into()).spawn(move || drop(value)).ok()
}
