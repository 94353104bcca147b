//! Goes through a run's events in order of time, and makes rows of them.

use super::code::Code;
use super::events::{Event, FileId, Mapping, Transfer, TransferKind, What};
use super::live::Live;
use super::log::Log;
use super::syscalls;
use super::threads::Threads;
use crate::timeline::Timeline;
use crate::timeline::resource_use::{Edges, Sums};
use memlens_os::AddressMap;
use memlens_rows::{Batch, Fault, Io, RuntimeAddress, Sink, SinkError, Syscall, Text};
use rustc_hash::FxHashMap;

const ROWS_PER_BATCH: usize = 16 << 10;

/// Times are counted from the run's start.
pub struct Totals {
    /// Minor faults, and major ones.
    pub faults: [Sums; 2],
    /// The starts and ends of the faults in files that slept or were major, and of the others.
    /// They are kept only if reads must be dated by them.
    pub file_faults: Option<[Vec<i64>; 2]>,
    pub syscalls: Sums,
    pub block_reads: Sums,
    pub readahead: Sums,
    pub tracer_faults: u64,
}

pub struct Replay<'a, 'code> {
    live: &'a Live,
    code: &'a mut Code<'code>,
    files: Files,
    call_names: FxHashMap<u16, Text>,
    kinds: [Text; 4],
    /// Until the command is executed, what happens is the recorder's doing.
    pub awaits_exec: bool,
    pub threads: Threads,
    pub timeline: Timeline,
    pub totals: Totals,
    faults: Vec<Fault>,
    transfers: Vec<Io>,
    calls: Vec<Syscall>,
}

#[derive(Default)]
struct Files {
    /// By process: the files that it has mapped.
    mapped: FxHashMap<u32, AddressMap<Mapping>>,
    /// A file's path, by its id and, since overlays and Btrfs disagree on devices, by its inode alone.
    paths: FxHashMap<FileId, Text>,
    paths_by_inode: FxHashMap<u64, Text>,
    /// What each file held when it was last mapped as code.
    images: FxHashMap<FileId, u32>,
}

impl Files {
    fn name(&mut self, id: FileId, path: Text) {
        self.paths_by_inode.insert(id.inode, path.clone());
        self.paths.insert(id, path);
    }
}

impl<'a, 'code> Replay<'a, 'code> {
    pub fn new(live: &'a Live, code: &'a mut Code<'code>, edges: &Edges) -> Self {
        let totals = Totals {
            faults: [Sums::new(edges), Sums::new(edges)],
            file_faults: live.reads.is_some().then(Default::default),
            syscalls: Sums::new(edges),
            block_reads: Sums::new(edges),
            readahead: Sums::new(edges),
            tracer_faults: 0,
        };
        Self {
            live,
            code,
            files: Files::default(),
            call_names: FxHashMap::default(),
            kinds: ["read", "write", "readahead", "block"].map(Text::from),
            awaits_exec: false,
            threads: Threads::new(edges),
            timeline: Timeline::default(),
            totals,
            faults: Vec::new(),
            transfers: Vec::new(),
            calls: Vec::new(),
        }
    }

    /// `with_io` says whether the rows of `--io` are wanted, or only the sums.
    pub fn run(
        &mut self,
        log: &mut Log,
        with_io: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        let mut count = 0usize;
        log.replay(|event| {
            self.take(&event);
            count += 1;
            if count.is_multiple_of(ROWS_PER_BATCH) { self.flush(with_io, sink) } else { Ok(()) }
        })
    }

    pub fn flush(&mut self, with_io: bool, sink: &mut dyn Sink) -> Result<(), SinkError> {
        if with_io {
            sink.accept(Batch::Faults(&self.faults))?;
            sink.accept(Batch::Io(&self.transfers))?;
            sink.accept(Batch::Syscalls(&self.calls))?;
            sink.accept(Batch::Waits(&self.threads.waits))?;
        }
        self.faults.clear();
        self.transfers.clear();
        self.calls.clear();
        self.threads.waits.clear();
        Ok(())
    }

    fn take(&mut self, event: &Event) {
        let &Event { pid, thread, .. } = event;
        let time = event.time.wrapping_sub(self.live.origin) as i64;
        match &event.what {
            What::Renamed { by_exec, name } => {
                self.threads.renamed(pid, thread, name, *by_exec);
                if *by_exec {
                    self.awaits_exec = false;
                    self.files.mapped.remove(&pid);
                    self.threads.get(pid, thread).running_since.get_or_insert(time);
                }
            }
            What::Named { is_first, name } => {
                let rest =
                    self.files.paths.get(&name.0).filter(|_| !is_first).map_or("", |path| path);
                self.files.name(name.0, format!("/{}{rest}", name.1).into());
            }
            _ if self.awaits_exec => {}
            What::FaultBegan => {
                // One that ended in a signal has no end of its own.
                self.threads.fault_ended(pid, thread, false);
                self.threads.get(pid, thread).fault = Some((time, Vec::new()));
            }
            What::Fault { .. } => self.fault(event, time),
            What::Runs => self.threads.runs(pid, thread, time),
            What::Stops { preempted } => self.threads.stops(pid, thread, time, *preempted),
            What::WaitsForIo => self.threads.get(pid, thread).waits_for_io = true,
            What::Ended => self.threads.ended(pid, thread, time),
            What::Mapped(mapping) => {
                mapping.file.iter().for_each(|(id, path)| self.files.name(*id, path.clone()));
                self.files
                    .images
                    .extend(mapping.file.as_ref().map(|(id, _)| *id).zip(mapping.image));
                let of_file = mapping.file.is_some().then(|| (**mapping).clone());
                self.files.mapped.entry(pid).or_default().set(mapping.range.clone(), of_file);
            }
            &What::Born { parent, parent_thread } => {
                self.threads.born(pid, thread, parent, parent_thread);
                if parent != pid {
                    self.files
                        .mapped
                        .insert(pid, self.files.mapped.get(&parent).cloned().unwrap_or_default());
                }
            }
            &What::Call { number, error, duration, first } => {
                let cache = self.live.caches.at(pid, Some(event.time));
                if cache.is_some_and(|cache| cache.range.contains(&first)) {
                    return self.threads.get(pid, thread).in_tracer_until = time + duration as i64;
                }
                let name =
                    self.call_names.entry(number).or_insert_with(|| syscalls::name(number).into());
                let (name, errno) = (name.clone(), (error != 0).then_some(error));
                let duration_ns = (duration > 0).then_some(duration);
                self.calls.push(Syscall { time_ns: time, thread, name, duration_ns, errno });
                self.totals.syscalls.add(time, 1);
            }
            What::Transfer(transfer) => self.transfer(thread, time, transfer),
            // Output is searched as it comes, and not kept.
            What::Wrote(_) => {}
            What::Hit(hit) => {
                let Some(probe) = self.live.probes.all.get(hit.probe as usize) else { return };
                // eBPF cannot read a page that the program has not touched yet.
                let text = hit.text.clone().or_else(|| {
                    let address = hit.arguments[probe.text_argument()?];
                    let ((id, _), offset) =
                        self.files.mapped.get(&pid)?.at(address)?.file_at(address)?;
                    self.code.images[*self.files.images.get(id)? as usize].string(offset)
                });
                let values = [0, 1].map(|at| probe.arguments[at].narrow(hit.arguments[at]));
                let meaning = probe.meaning.clone();
                self.timeline.add_hit(time, (pid, thread), meaning, values, text.as_deref());
            }
        }
    }

    fn fault(&mut self, event: &Event, time: i64) {
        let &Event { pid, thread, what: What::Fault { major, duration, addr, ip }, .. } = event
        else {
            return;
        };
        let duration = duration.map(|duration| u64::from(duration.get()));
        let cache = self.live.caches.at(pid, Some(event.time));
        let space = self.files.mapped.entry(pid).or_default();
        let data = space.at(addr).and_then(|mapping| mapping.file_at(addr));
        let began = self.threads.fault_ended(pid, thread, major || data.is_some());
        let began = began.filter(|_| duration.is_none());
        if cache.is_some_and(|cache| cache.range.contains(&addr)) {
            return self.totals.tracer_faults += 1;
        }
        let ip = match cache.filter(|cache| cache.range.contains(&ip)) {
            Some(cache) => cache.origins.get(&ip).copied(),
            None => Some(ip),
        };
        let code = ip.and_then(|ip| {
            let mapping = space.at(ip)?;
            mapping.image.zip(mapping.file_at(ip))
        });
        let start = began.unwrap_or(time);
        self.totals.faults[usize::from(major)].add(start, 1);
        if let Some(file_faults) =
            self.totals.file_faults.as_mut().filter(|_| major || data.is_some())
        {
            let is_slow = major || began.is_some();
            let end = began.map_or(start + duration.unwrap_or(0) as i64, |_| time);
            file_faults[usize::from(!is_slow)].extend([start, end]);
        }
        let location = code.map(|(image, (_, offset))| self.code.locate(image, offset));
        self.faults.push(Fault {
            time_ns: Some(start),
            pid: Some(pid),
            thread: Some(thread),
            addr: Some(RuntimeAddress(addr)),
            major: Some(major),
            path: data.map(|((_, path), _)| path.clone()),
            file_offset: data.map(|(_, offset)| offset),
            location: Some(location.unwrap_or_else(|| self.code.unknown())),
            duration_ns: duration.or(began.map(|began| time.abs_diff(began))),
        });
    }

    fn transfer(&mut self, thread: u32, time: i64, transfer: &Transfer) {
        let [read, write, readahead, block] = &self.kinds;
        let (kind, is_write, sums) = match transfer.kind {
            TransferKind::Read => (read, false, None),
            TransferKind::Write => (write, true, None),
            TransferKind::Readahead => (readahead, false, Some(&mut self.totals.readahead)),
            TransferKind::Block { is_write: true } => (block, true, None),
            TransferKind::Block { .. } => (block, false, Some(&mut self.totals.block_reads)),
        };
        sums.into_iter().for_each(|sums| sums.add(time, transfer.bytes));
        let Files { paths, paths_by_inode, .. } = &self.files;
        let path = |id: FileId| paths.get(&id).or(paths_by_inode.get(&id.inode)).cloned();
        self.transfers.push(Io {
            kind: kind.clone(),
            time_ns: Some(time),
            thread: Some(thread),
            path: transfer.file.and_then(path),
            file_offset: transfer.offset,
            bytes: Some(transfer.bytes),
            duration_ns: transfer.duration,
            is_write: Some(is_write),
        });
    }
}
