//! Page faults, mappings, births and context switches, through perf_event's software events. They
//! need no hardware counters, and no privileges where `perf_event_paranoid` is 2 or less.

use super::events::{Event, FileId, Mapping, What};
use super::log::Log;
use memlens_os::perf::{Attr, Descriptor, Fields, HEADER_BYTES, Notice, Ring, Sample};
use memlens_os::perf::{flag, has, kind, records, software};
use memlens_os::processors;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io;
use std::num::NonZeroU32;

/// For each processor: a third of a second of 200,000 faults a second.
const BUFFER_BYTES: usize = 8 << 20;
const ALL_BUFFERS_BYTES: usize = 128 << 20;
const LEAST_BUFFER_BYTES: usize = 32 << 10;
const ALARM_BUFFER_BYTES: usize = 4 << 10;
/// The number of the instruction pointer among perf_event's registers.
const IP_REGISTER: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(8),
    b"aarch64" => Some(32),
    _ => None,
};

#[derive(Default)]
pub struct PerfEvents {
    /// One for each processor, since only such events pass to children.
    rings: Vec<(usize, Ring)>,
    /// One for each processor, which become readable as soon as code is mapped.
    alarms: Vec<(usize, Ring)>,
    /// Each with the number of its software event.
    counters: Vec<(u64, Descriptor)>,
    /// The events for notices, and then those for faults.
    attrs: Vec<Attr>,
    /// By a counter's id, the place of its event among those.
    attr_indices: FxHashMap<u64, usize>,
    buffer: Vec<u8>,
    /// Whether faults inside system calls are seen too.
    pub sees_kernel: bool,
    reported_lost: u64,
}

/// The event for notices, and then those for the start and the two ends of a fault.
fn attrs(sees_kernel: bool) -> [Attr; 4] {
    let attr = |config, period, fields| Attr {
        period,
        sample_type: has::TID | has::TIME | has::IDENTIFIER | fields,
        ..Attr::software(config)
            .monotonic()
            .with(flag::TRAILERS, true)
            .with(flag::EXCLUDE_KERNEL, !sees_kernel)
    };
    let end = |config| match IP_REGISTER.filter(|_| sees_kernel) {
        // A fault inside a system call belongs to the line that made the call.
        Some(ip) => Attr { user_registers: 1 << ip, ..attr(config, 1, has::ADDR | has::REGS_USER) },
        None => attr(config, 1, has::ADDR | has::IP),
    };
    [
        attr(software::DUMMY, 0, 0)
            .with(flag::NOTICES | flag::DATA_MAPPINGS | flag::SWITCHES, true),
        attr(software::FAULTS, 1, 0),
        end(software::MINOR_FAULTS),
        end(software::MAJOR_FAULTS),
    ]
}

fn ring(attr: Attr, thread: u32, cpu: usize, bytes: usize) -> io::Result<(usize, Ring)> {
    Ok((cpu, Ring::map(Descriptor::open(attr, thread, Some(cpu), None)?, bytes, false)?))
}

impl PerfEvents {
    /// Watches `threads` and their future children, at once or from their next `exec`.
    pub fn open(threads: &[u32], faults: bool, at_exec: bool) -> io::Result<Self> {
        let (cpus, dummy) = (processors::online(), Attr::software(software::DUMMY));
        let in_kernel = dummy.with(flag::EXCLUDE_KERNEL, false);
        let sees_kernel =
            IP_REGISTER.is_some() && Descriptor::open(in_kernel, 0, None, None).is_ok();
        let attrs = attrs(sees_kernel)[..if faults { 4 } else { 1 }].into();
        let mut events = Self { attrs, sees_kernel, ..Self::default() };
        events.map_rings(&cpus, if faults { BUFFER_BYTES } else { BUFFER_BYTES / 8 })?;
        let at_first_byte = Attr { wakeup: 1, ..dummy.with(flag::WATERMARK, true) };
        // An event of this thread would count as hung up once the thread has ended.
        let alarm = |&cpu| ring(at_first_byte, std::process::id(), cpu, ALARM_BUFFER_BYTES).ok();
        events.alarms = cpus.iter().filter_map(alarm).collect();
        let mut failure = None;
        for &thread in threads {
            match events.watch(thread, at_exec) {
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => failure = Some(cause),
                outcome => outcome?,
            }
        }
        failure.filter(|_| events.counters.is_empty()).map_or(Ok(events), Err)
    }

    /// Takes the largest buffers that the limit on locked memory allows, less a half for others.
    fn map_rings(&mut self, cpus: &[usize], wanted: usize) -> io::Result<()> {
        let dummy = Attr::software(software::DUMMY).monotonic();
        let mut bytes = wanted.min(1 << (ALL_BUFFERS_BYTES / cpus.len()).ilog2());
        let mut was_refused = false;
        loop {
            match cpus.iter().map(|&cpu| ring(dummy, 0, cpu, bytes)).collect::<io::Result<_>>() {
                Err(cause) if bytes <= LEAST_BUFFER_BYTES => return Err(cause),
                Err(_) => was_refused = true,
                Ok(_) if was_refused && bytes > BUFFER_BYTES / 4 => was_refused = false,
                Ok(rings) => {
                    self.rings = rings;
                    return Ok(());
                }
            }
            bytes /= 2;
        }
    }

    fn watch(&mut self, thread: u32, at_exec: bool) -> io::Result<()> {
        let send_to = |(cpu, ring): &(usize, Ring), attr: Attr| {
            let attr = attr.with(flag::INHERIT, true).with(flag::ENABLE_ON_EXEC, at_exec);
            let counter = Descriptor::open(attr, thread, Some(*cpu), None)?;
            counter.write_to(ring)?;
            if !at_exec {
                counter.set_enabled(true)?;
            }
            io::Result::Ok((attr.config, counter))
        };
        for ring in &self.rings {
            for (index, &attr) in self.attrs.iter().enumerate() {
                let counter = send_to(ring, attr)?;
                self.attr_indices.insert(counter.1.id()?, index);
                self.counters.push(counter);
            }
        }
        // Without it, a new mapping is noticed at the next regular drain.
        let code = Attr::software(software::DUMMY).with(flag::CODE_MAPPINGS, true);
        self.counters.extend(self.alarms.iter().flat_map(|alarm| send_to(alarm, code)));
        Ok(())
    }

    pub fn alarm_descriptors(&self) -> Vec<File> {
        self.alarms.iter().flat_map(|(_, alarm)| alarm.event.0.try_clone()).collect()
    }

    pub fn drain(&mut self, log: &mut Log) {
        for (_, alarm) in &mut self.alarms {
            self.buffer.clear();
            alarm.take(&mut self.buffer);
        }
        for (_, ring) in &mut self.rings {
            self.buffer.clear();
            ring.take(&mut self.buffer);
            // Most faults end right after they began, and the two records become one event.
            let mut began: Option<Event> = None;
            for (kind, flags, record) in records(&self.buffer) {
                let body = &record[HEADER_BYTES..];
                let event = match Notice::parse(kind, flags, body) {
                    _ if kind == kind::SAMPLE => {
                        let index = Fields(body).u64().and_then(|id| self.attr_indices.get(&id));
                        index.and_then(|&index| fault(&self.attrs[index], body))
                    }
                    Some(Notice::Lost(count)) => {
                        self.reported_lost += count;
                        None
                    }
                    notice => notice.and_then(|notice| event_of(notice, &self.attrs[0], body)),
                };
                let Some(mut event) = event else { continue };
                match (began.take(), &mut event.what) {
                    (Some(start), What::Fault { duration, .. }) if start.thread == event.thread => {
                        let elapsed = event.time.saturating_sub(start.time).max(1);
                        *duration = NonZeroU32::new(elapsed.try_into().unwrap_or(u32::MAX));
                        event.time = start.time;
                    }
                    (Some(start), _) => log.push(start),
                    (None, _) => {}
                }
                match event.what {
                    What::FaultBegan => began = Some(event),
                    What::Fault { .. } | What::Runs | What::Stops { .. } => log.push(event),
                    _ => log.push_always(event),
                }
            }
            began.into_iter().for_each(|start| log.push(start));
        }
    }

    /// Records for which a buffer had no room. The kernel reports a loss only with the next record
    /// that fits, so the count of faults is compared with those that came.
    pub fn lost(&self, faults_seen: Option<u64>) -> u64 {
        let is_end = |config| [software::MINOR_FAULTS, software::MAJOR_FAULTS].contains(config);
        let ends = self.counters.iter().filter(|(config, _)| is_end(config));
        let counted: u64 = ends.map(|(_, counter)| counter.count()).sum();
        self.reported_lost.max(faults_seen.map_or(0, |seen| counted.saturating_sub(seen)))
    }

    pub fn disable(&mut self) {
        self.counters.iter().for_each(|(_, counter)| drop(counter.set_enabled(false)));
    }
}

fn fault(attr: &Attr, body: &[u8]) -> Option<Event> {
    let sample = Sample::parse(attr, body)?;
    let user_ip = sample.user_registers.first().copied().map(u64::from_ne_bytes);
    let (major, ip) = (attr.config == software::MAJOR_FAULTS, user_ip.or(sample.ip).unwrap_or(0));
    // Only the end of a fault has its address.
    let ended = |addr| What::Fault { major, duration: None, addr, ip };
    let what = sample.addr.map_or(What::FaultBegan, ended);
    Some(Event { time: sample.time_ns?, pid: sample.pid?, thread: sample.thread?, what })
}

fn event_of(notice: Notice<'_>, attr: &Attr, body: &[u8]) -> Option<Event> {
    let current = attr.trailer(body, has::TID).map(|task| (task as u32, (task >> 32) as u32))?;
    let ((pid, thread), what) = match notice {
        Notice::SwitchedIn => (current, What::Runs),
        Notice::SwitchedOut { preempted } => (current, What::Stops { preempted }),
        Notice::Renamed { pid, thread, by_exec, name } => {
            ((pid, thread), What::Renamed { by_exec, name: name.into() })
        }
        Notice::Born { pid, thread, parent: (parent, parent_thread), .. } => {
            ((pid, thread), What::Born { parent, parent_thread })
        }
        Notice::Ended { pid, thread } => ((pid, thread), What::Ended),
        Notice::Mapped(it) => {
            let range = it.start..it.start.saturating_add(it.length);
            let id = FileId::new(it.device.0, it.device.1, it.inode);
            let executable = it.protection & libc::PROT_EXEC as u32 != 0;
            let mapping = Mapping::new(range, it.offset, executable, id, &it.path);
            let mapping = Mapping { generation: it.generation as u32, ..mapping };
            ((it.pid, it.thread), What::Mapped(mapping.into()))
        }
        Notice::Lost(_) | Notice::Other => return None,
    };
    Some(Event { time: attr.trailer(body, has::TIME)?, pid, thread, what })
}
