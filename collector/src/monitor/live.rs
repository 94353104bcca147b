//! What the monitor gathers while the program runs.

use super::bpf::{Bpf, Reach};
use super::events::{Event, Mapping, What, mappings};
use super::executables::{self, Executables};
use super::log::Log;
use super::output::Output;
use super::perf_events::PerfEvents;
use super::run_probes::RunProbes;
use super::storage_reads::StorageReads;
use memlens_import::perf::CodeCaches;
use memlens_os::{clock::now_ns, procfs};

use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Live {
    /// The time at which the run started.
    pub origin: u64,
    pub log: Log,
    pub perf: Option<PerfEvents>,
    pub bpf: Option<Bpf>,
    pub is_traced: bool,
    pub probes: RunProbes,
    pub executables: Executables,
    /// Whether every executable is copied, for the lines of faults or hardware samples.
    pub copies_code: bool,
    pub output: Output,
    /// The times at which probes fired.
    pub hits: Vec<u64>,
    pub reads: Option<StorageReads>,
    /// Under the tracer, by process: where in the code cache there were faults.
    pub faulting: FxHashMap<u32, FxHashSet<u64>>,
    pub caches: CodeCaches,
    /// By the tracer's module id.
    #[cfg(target_arch = "x86_64")]
    pub semaphores: FxHashMap<memlens_rows::ModuleId, std::sync::Arc<crate::probes::Found>>,
    pub faults_seen: u64,
    /// What `getrusage` counted, if the run covers all of it.
    pub faults_expected: Option<u64>,
    pub warnings: Vec<String>,
}

impl Live {
    pub fn drain(&mut self) {
        if let Some(reads) = &mut self.reads {
            reads.read(now_ns());
        }
        loop {
            if let Some(perf) = &mut self.perf {
                perf.drain(&mut self.log);
            }
            let has_more = self.bpf.as_mut().is_some_and(|bpf| bpf.drain(&mut self.log));
            self.notice(true);
            if !has_more {
                break;
            }
        }
    }

    /// Does for the fresh events what cannot wait until the run is over.
    pub fn notice(&mut self, is_late: bool) {
        for mut event in std::mem::take(&mut self.log.fresh) {
            match &mut event.what {
                What::Fault { ip, .. } => {
                    self.faults_seen += 1;
                    if self.is_traced {
                        self.faulting.entry(event.pid).or_default().insert(*ip);
                    }
                }
                What::Mapped(mapping) if mapping.executable && mapping.file.is_some() => {
                    self.code_mapped(event.pid, event.time, mapping, is_late)
                }
                What::Born { parent, .. } if *parent != event.pid => {
                    self.reads.iter_mut().for_each(|reads| reads.follow(event.pid));
                }
                What::Wrote(written) => {
                    self.output.wrote(event.time, written);
                    continue;
                }
                What::Hit(_) => self.hits.push(event.time),
                _ => {}
            }
            self.log.keep(event);
        }
    }

    fn code_mapped(&mut self, pid: u32, time: u64, mapping: &mut Mapping, is_late: bool) {
        let file = executables::open(pid, mapping);
        let mut has_probes = false;
        if let Some(file) = file.as_ref().filter(|_| !self.is_traced) {
            let is_new = self.probes.attach(self.bpf.as_mut(), file, Reach::Process(pid));
            self.probes.attached_late += u64::from(is_new && is_late);
            has_probes = !self.probes.find_in(file).1.is_empty();
        }
        if self.copies_code || has_probes {
            mapping.image = self.executables.identify(mapping, time, file.as_ref());
        }
        if let Some((image, file)) = mapping.image.zip(file).filter(|_| has_probes) {
            self.executables.keep_open(image, file);
        }
    }

    /// Makes up the events that a running process would have sent if it had been watched from birth.
    pub fn describe_running(&mut self, pid: u32) {
        let time = self.origin;
        for mapping in mappings(pid) {
            let what = What::Mapped(mapping.into());
            self.log.push_always(Event { time, pid, thread: pid, what });
        }
        self.notice(false);
        for thread in procfs::threads(pid) {
            let name = procfs::thread_name(thread).unwrap_or_default().into();
            let what = What::Renamed { by_exec: false, name };
            self.log.push_always(Event { time, pid, thread, what });
            if procfs::is_running(thread) {
                self.log.push_always(Event { time: now_ns(), pid, thread, what: What::Runs });
            }
        }
    }
}
