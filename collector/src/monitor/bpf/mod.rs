//! Loads the eBPF programs, and turns what they send into events.

mod decode;
mod definitions;
pub mod layout;
mod uprobes;

pub use uprobes::{Reach, Uprobe};

use super::log::Log;
use super::syscalls;
use aya::maps::{Array, HashMap, MapData, PerCpuArray, RingBuf};
use aya::programs::RawTracePoint;
use aya::{Ebpf, EbpfLoader};
use definitions::Definitions;
use layout::OpenReadahead;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::thread::JoinHandle;

static OBJECT: &[u8] = aya::include_bytes_aligned!("programs.bpf.o");
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// Taken at a time, so that a busy program cannot starve the other buffers.
const RECORDS_PER_DRAIN: usize = 1 << 15;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Bpf {
    programs: Ebpf,
    ring: RingBuf<MapData>,
    /// Open uprobes and their links.
    attached: Vec<OwnedFd>,
    /// Declared after the probes, since it must be dropped after them.
    definitions: Option<Definitions>,
    /// Is removing definitions, which would outlast the recorder.
    remover: Option<JoinHandle<()>>,
    pub sees: Sight,
}

/// Which kinds of event this kernel can give.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sight {
    pub calls: bool,
    pub page_cache: bool,
    pub requests: bool,
    pub io_waits: bool,
}

impl Sight {
    pub fn missing(self) -> Vec<&'static str> {
        let all = [
            (self.calls, "system calls, reads and writes"),
            (self.page_cache, "readahead"),
            (self.requests, "block requests"),
            (self.io_waits, "waits for I/O outside faults"),
        ];
        all.into_iter().filter(|(seen, _)| !seen).map(|(_, name)| name).collect()
    }
}

/// Spares an unprivileged user the time that loading takes to fail.
fn check_privileges() -> Result<(), Failure> {
    const SYS_ADMIN: u64 = 1 << 21;
    const PERFMON_AND_BPF: u64 = 1 << 38 | 1 << 39;
    let held = crate::conditions::capabilities();
    match held & SYS_ADMIN != 0 || held & PERFMON_AND_BPF == PERFMON_AND_BPF {
        true => Ok(()),
        false => Err("eBPF needs root, or CAP_BPF and CAP_PERFMON".into()),
    }
}

/// An error with its causes, but without the verifier's long log.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let first_line = |error: &(dyn std::error::Error + 'static)| {
        error.to_string().lines().next().unwrap_or_default().chars().take(200).collect::<String>()
    };
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(first_line).collect::<Vec<_>>().join(": ")
}

impl Bpf {
    /// Nothing is reported until [`Self::follow`] names a process. Without `io`, only probes and
    /// output are.
    pub fn load(io: bool, copies_output: bool) -> Result<Self, String> {
        check_privileges().map_err(|cause| cause.to_string())?;
        Self::try_load(io, copies_output)
            .map_err(|cause| format!("eBPF cannot be loaded: {}", explain(&*cause)))
    }

    fn try_load(io: bool, copies_output: bool) -> Result<Self, Failure> {
        let offsets = layout::ARGUMENT_OFFSETS.ok_or("this processor is not supported")?;
        std::fs::metadata("/sys/kernel/btf/vmlinux").map_err(|_| "the kernel has no BTF")?;
        let namespace = match std::fs::metadata("/proc/self/ns/pid").map(|file| file.ino()) {
            Ok(INITIAL_PID_NAMESPACE) | Err(_) => 0,
            Ok(inode) => inode as u32,
        };
        let page_shift = crate::conditions::page_cache::page_size().ilog2();
        let copies_output = u32::from(copies_output);
        let mut programs = EbpfLoader::new()
            .override_global("pid_namespace", &namespace, true)
            .override_global("page_shift", &page_shift, true)
            .override_global("argument_offsets", &offsets, true)
            .override_global("copies_output", &copies_output, true)
            .load(OBJECT)?;
        let mut kinds: Array<_, u32> =
            Array::try_from(programs.map_mut("call_kinds").ok_or("no map")?)?;
        for &(number, kind) in syscalls::KINDS {
            kinds.set(number as u32, kind, 0)?;
        }
        let ring = RingBuf::try_from(programs.take_map("events").ok_or("no map")?)?;
        let (attached, definitions, remover, sees) = Default::default();
        let mut bpf = Self { programs, ring, attached, definitions, remover, sees };
        bpf.attach("forked", &["sched_process_fork"])?;
        if io {
            bpf.attach_io();
        } else if copies_output != 0 {
            bpf.attach("call_entered", &["sys_enter"])?;
        }
        Ok(bpf)
    }

    fn attach_io(&mut self) {
        let mut on = |program, points: &[&str]| self.attach(program, points).is_ok();
        let owners = on("request_made", &["block_io_start"])
            || on("request_queued", &["block_rq_insert", "block_rq_issue"]);
        on("request_merged", &["block_rq_merge"]);
        self.sees = Sight {
            calls: on("call_left", &["sys_exit"]) && on("call_entered", &["sys_enter"]),
            page_cache: on("page_cached", &["mm_filemap_add_to_page_cache"]),
            requests: owners
                && on("request_issued", &["block_rq_issue"])
                && on("request_completed", &["block_rq_complete"]),
            io_waits: on("switched", &["sched_switch"]),
        };
    }

    fn attach(&mut self, name: &str, tracepoints: &[&str]) -> Result<(), Failure> {
        let program: &mut RawTracePoint =
            self.programs.program_mut(name).ok_or("no program")?.try_into()?;
        program.load()?;
        for tracepoint in tracepoints {
            program.attach(tracepoint)?;
        }
        Ok(())
    }

    /// Reports this process from now on, and those that it starts.
    pub fn follow(&mut self, pid: u32) {
        if let Some(Ok(mut tree)) =
            self.programs.map_mut("tree").map(HashMap::<_, u32, u8>::try_from)
        {
            let _ = tree.insert(pid, 1u8, 0);
        }
    }

    /// Returns whether more may be waiting.
    pub fn drain(&mut self, log: &mut Log) -> bool {
        (0..RECORDS_PER_DRAIN)
            .all(|_| self.ring.next().map(|item| decode::decode(&item, log)).is_some())
    }

    /// Takes each processor's last readahead, which no later one has pushed out.
    pub fn close(&mut self, log: &mut Log) {
        let map = self.programs.map("readaheads").map(PerCpuArray::<_, OpenReadahead>::try_from);
        let open = map.and_then(|map| map.ok()?.get(&0, 0).ok());
        for bytes in open.iter().flat_map(|each| each.iter()) {
            if layout::Head::split(bytes).is_some_and(|(head, _)| head.kind == layout::CACHED) {
                decode::decode(bytes, log);
            }
        }
        // The kernel takes tens of milliseconds to take each probe away.
        let has_definitions = self.definitions.is_some();
        let attached = (std::mem::take(&mut self.attached), self.definitions.take());
        self.remover = super::drop_in_background(attached).filter(|_| has_definitions);
    }

    /// Returns when nothing of the probes will be left after the recorder has ended.
    pub fn await_removal(&mut self) {
        let _ = self.remover.take().map(JoinHandle::join);
    }

    /// Events for which the buffer had no room.
    pub fn lost(&self) -> u64 {
        let counts = self.programs.map("lost").and_then(|map| Array::<_, u64>::try_from(map).ok());
        counts.and_then(|counts| counts.get(&0, 0).ok()).unwrap_or(0)
    }
}
