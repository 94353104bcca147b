//! Loads the eBPF programs, and turns what they send into events.

mod decode;
mod definitions;
mod error;
pub mod layout;
mod uprobes;

pub use error::BpfError;
pub use uprobes::{Reach, Uprobe};

use super::log::Log;
use super::syscalls;
use aya::maps::{Array, HashMap, MapData, PerCpuArray, RingBuf};
use aya::programs::RawTracePoint;
use aya::{Ebpf, EbpfLoader};
use definitions::Definitions;
use error::Failure;
use layout::OpenReadahead;
use memlens_os::process::{CapabilitySet, has_capabilities};
use memlens_os::procfs;
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;

static OBJECT: &[u8] = aya::include_bytes_aligned!("programs.bpf.o");
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// Taken at a time, so that a busy program cannot starve the other buffers.
const RECORDS_PER_DRAIN: usize = 1 << 15;

pub struct Bpf {
    programs: Ebpf,
    ring: RingBuf<MapData>,
    /// Open uprobes and their links.
    attached: Vec<OwnedFd>,
    /// Declared after the probes, since it must be dropped after them.
    definitions: Option<Definitions>,
    /// Is removing definitions, which would outlast the recorder.
    remover: Option<JoinHandle<()>>,
    pub sees: Coverage,
}

/// Which kinds of event this kernel can give.
#[derive(Debug, Clone, Copy, Default)]
pub struct Coverage {
    pub calls: bool,
    pub page_cache: bool,
    pub requests: bool,
    pub io_waits: bool,
}

impl Coverage {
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

impl Bpf {
    /// Nothing is reported until [`Self::follow`] names a process. Without `io`, only probes and
    /// output are.
    pub fn load(io: bool, copies_output: bool) -> Result<Self, BpfError> {
        // This spares an unprivileged user the time that loading takes to fail.
        let enough = [CapabilitySet::SYS_ADMIN, CapabilitySet::PERFMON | CapabilitySet::BPF];
        if !enough.into_iter().any(has_capabilities) {
            return Err(BpfError::Unprivileged);
        }
        Self::try_load(io, copies_output).map_err(BpfError::Load)
    }

    fn try_load(io: bool, copies_output: bool) -> Result<Self, Failure> {
        let offsets = layout::ARGUMENT_OFFSETS.ok_or("this processor is not supported")?;
        std::fs::metadata("/sys/kernel/btf/vmlinux").map_err(|_| "the kernel has no BTF")?;
        let namespace = procfs::pid_namespace().filter(|&inode| inode != INITIAL_PID_NAMESPACE);
        let namespace = namespace.unwrap_or(0) as u32;
        let page_shift = memlens_os::process::page_bytes().ilog2();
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
        self.sees = Coverage {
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
