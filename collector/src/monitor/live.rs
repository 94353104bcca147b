//! What the monitor gathers while the program runs.

use super::bpf::Bpf;
use super::code::{ClosedCache, Executables};
use super::events::{Event, Log, What, now};
use super::perf_events::PerfEvents;
use super::planter::Planter;
use super::process_tree;
use super::storage_reads::StorageReads;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Live {
    /// The time at which the run started.
    pub origin: u64,
    pub log: Log,
    pub perf: Option<PerfEvents>,
    /// Or why there is none.
    pub bpf: Result<Bpf, String>,
    pub is_traced: bool,
    pub planter: Planter,
    pub executables: Executables,
    pub reads: Option<StorageReads>,
    /// Under the tracer, by process: where in the code cache there were faults.
    pub faulting: FxHashMap<u32, FxHashSet<u64>>,
    pub caches: FxHashMap<u32, Vec<ClosedCache>>,
    /// By the tracer's module id.
    #[cfg(target_arch = "x86_64")]
    pub semaphores: FxHashMap<u32, std::sync::Arc<crate::probes::Found>>,
    pub faults_seen: u64,
    /// What `getrusage` counted, if the run covers all of it.
    pub faults_expected: Option<u64>,
    pub warnings: Vec<String>,
}

impl Live {
    pub fn new(
        bpf: Result<Bpf, String>,
        planter: Planter,
        is_traced: bool,
        warnings: Vec<String>,
    ) -> Self {
        Self {
            origin: now(),
            log: Log::default(),
            perf: None,
            bpf,
            is_traced,
            planter,
            executables: Executables::default(),
            reads: None,
            faulting: FxHashMap::default(),
            caches: FxHashMap::default(),
            #[cfg(target_arch = "x86_64")]
            semaphores: FxHashMap::default(),
            faults_seen: 0,
            faults_expected: None,
            warnings,
        }
    }

    pub fn drain(&mut self) {
        let first = self.log.events.len();
        if let Some(reads) = &mut self.reads {
            reads.read(now());
        }
        if let Some(perf) = &mut self.perf {
            perf.drain(&mut self.log);
        }
        if let Ok(bpf) = &mut self.bpf {
            bpf.drain(&mut self.log);
        }
        self.notice(first, true);
    }

    /// Does for the events from `first` on what cannot wait until the run is over.
    fn notice(&mut self, first: usize, is_late: bool) {
        for event in &self.log.events[first..] {
            match &event.what {
                What::Fault { ip, .. } => {
                    self.faults_seen += 1;
                    if self.is_traced {
                        self.faulting.entry(event.pid).or_default().insert(*ip);
                    }
                }
                What::Mapped(mapping) => {
                    if let Some(file) = self.executables.open(event.pid, mapping)
                        && !self.is_traced
                    {
                        let bpf = self.bpf.as_mut().map_err(|reason| reason.as_str());
                        let is_new = self.planter.plant(bpf, file, Some(event.pid));
                        self.planter.planted_late += u64::from(is_new && is_late);
                    }
                }
                What::Born { parent, .. } if *parent != event.pid => {
                    self.reads.iter_mut().for_each(|reads| reads.follow(event.pid));
                }
                _ => {}
            }
        }
    }

    /// Makes up the events that a running process would have sent if it had been watched from birth.
    pub fn describe_running(&mut self, pid: u32) {
        let (first, time) = (self.log.events.len(), self.origin);
        for mapping in process_tree::mappings(pid) {
            self.log.push_always(Event {
                time,
                pid,
                thread: pid,
                what: What::Mapped(mapping.into()),
            });
        }
        self.notice(first, false);
        for thread in process_tree::threads(pid) {
            let what = What::Renamed { by_exec: false, name: process_tree::name(thread).into() };
            self.log.push_always(Event { time, pid, thread, what });
            if process_tree::is_running(thread) {
                self.log.push_always(Event { time: now(), pid, thread, what: What::Runs });
            }
        }
    }
}
