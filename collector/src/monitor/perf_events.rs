//! Page faults, mappings, births and context switches, through perf_event's software events. They
//! need no hardware counters, and no privileges where `perf_event_paranoid` is 2 or less.

use super::events::{Event, FileId, Mapping, What};
use super::log::Log;
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, ReadFormat, SampleFlag, Sampler};
use rustc_hash::FxHashMap;
use std::io;
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, RawFd};

/// For each processor: a third of a second of 200,000 faults a second.
const BUFFER_BYTES: usize = 8 << 20;
const ALL_BUFFERS_BYTES: usize = 128 << 20;
const LEAST_BUFFER_BYTES: usize = 32 << 10;
const ALARM_BUFFER_BYTES: usize = 4 << 10;
const PERF_EVENT_IOC_SET_OUTPUT: u64 = 0x2405;
/// The number of the instruction pointer among perf_event's registers.
const IP_REGISTER: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(8),
    b"aarch64" => Some(32),
    _ => None,
};

mod record {
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const SWITCH: u32 = 14;
    /// Flags, each of which has its meaning for one type of record.
    pub const BY_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const PREEMPTED: u16 = 1 << 14;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Began,
    Minor,
    Major,
}

pub struct PerfEvents {
    /// One for each processor, since only such events pass to children.
    rings: Vec<(usize, Sampler)>,
    /// One for each processor, which become readable as soon as code is mapped.
    alarms: Vec<(usize, Sampler)>,
    counters: Vec<Counter>,
    roles: FxHashMap<u64, Role>,
    faults: bool,
    /// Whether faults inside system calls are seen too.
    pub sees_kernel: bool,
    reported_lost: u64,
}

impl PerfEvents {
    /// Watches `threads` and their future children, at once or from their next `exec`.
    pub fn open(threads: &[u32], faults: bool, at_exec: bool) -> io::Result<Self> {
        let cpus = online_processors();
        let sees_kernel =
            IP_REGISTER.is_some() && Builder::new(Software::DUMMY).include_kernel().build().is_ok();
        let mut events = Self {
            rings: Vec::new(),
            alarms: Vec::new(),
            counters: Vec::new(),
            roles: FxHashMap::default(),
            faults,
            sees_kernel,
            reported_lost: 0,
        };
        events.map_rings(&cpus)?;
        let alarm = |&cpu: &usize| {
            // An event of this thread would count as hung up once the thread has ended.
            let mut builder = Builder::new(Software::DUMMY);
            builder.observe_pid(std::process::id() as i32).one_cpu(cpu).wakeup_watermark(1);
            Some((cpu, builder.build().ok()?.sampled(ALARM_BUFFER_BYTES).ok()?))
        };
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
    fn map_rings(&mut self, cpus: &[usize]) -> io::Result<()> {
        let wanted = if self.faults { BUFFER_BYTES } else { BUFFER_BYTES / 8 };
        let mut bytes = wanted.min(1 << (ALL_BUFFERS_BYTES / cpus.len()).ilog2());
        let mut was_refused = false;
        loop {
            let ring = |&cpu: &usize| {
                let mut builder = Builder::new(Software::DUMMY);
                let counter = builder.one_cpu(cpu).clockid(Clock::MONOTONIC).build()?;
                Ok((cpu, counter.sampled(bytes)?))
            };
            match cpus.iter().map(ring).collect::<io::Result<_>>() {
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
        let kinds = [
            (Software::DUMMY, None),
            (Software::PAGE_FAULTS, Some(Role::Began)),
            (Software::PAGE_FAULTS_MIN, Some(Role::Minor)),
            (Software::PAGE_FAULTS_MAJ, Some(Role::Major)),
        ];
        for (cpu, ring) in &self.rings {
            for (kind, role) in kinds.into_iter().take(if self.faults { 4 } else { 1 }) {
                let mut builder = Builder::new(kind);
                builder.observe_pid(thread as i32).one_cpu(*cpu).inherit(true);
                builder.clockid(Clock::MONOTONIC).enable_on_exec(at_exec).sample_id_all(true);
                builder.sample(SampleFlag::TID | SampleFlag::TIME | SampleFlag::IDENTIFIER);
                builder.exclude_kernel(!self.sees_kernel).read_format(ReadFormat::empty());
                match (role, IP_REGISTER.filter(|_| self.sees_kernel)) {
                    (None, _) => {
                        builder.mmap(true).mmap2(true).mmap_data(true).context_switch(true);
                        builder.comm(true).comm_exec(true).task(true)
                    }
                    (Some(Role::Began), _) => builder.sample_period(1),
                    // A fault inside a system call belongs to the line that made the call.
                    (_, Some(register)) => (builder.sample_period(1))
                        .sample(SampleFlag::ADDR | SampleFlag::REGS_USER)
                        .sample_regs_user(1 << register),
                    (_, None) => builder.sample_period(1).sample(SampleFlag::ADDR | SampleFlag::IP),
                };
                let counter = send_to(ring, &builder, at_exec)?;
                self.roles.extend(role.map(|role| (counter.id(), role)));
                self.counters.push(counter);
            }
        }
        for (cpu, alarm) in &self.alarms {
            let mut builder = Builder::new(Software::DUMMY);
            builder.observe_pid(thread as i32).one_cpu(*cpu).inherit(true).enable_on_exec(at_exec);
            // Without it, a new mapping is noticed at the next regular drain.
            self.counters.extend(send_to(alarm, builder.mmap(true), at_exec));
        }
        Ok(())
    }

    pub fn alarm_descriptors(&self) -> Vec<RawFd> {
        self.alarms.iter().map(|(_, alarm)| alarm.as_counter().as_raw_fd()).collect()
    }

    pub fn drain(&mut self, log: &mut Log) {
        for (_, alarm) in &mut self.alarms {
            while alarm.next_record().is_some() {}
        }
        for (_, ring) in &mut self.rings {
            // Most faults end right after they began, and the two records become one event.
            let mut began: Option<Event> = None;
            while let Some(record) = ring.next_record() {
                let bytes = record.to_contiguous();
                let fields = Fields(&bytes);
                if record.ty() == record::LOST {
                    self.reported_lost += fields.long(8);
                }
                let event = match record.ty() {
                    record::SAMPLE => self
                        .roles
                        .get(&fields.long(0))
                        .map(|role| fields.fault(*role, self.sees_kernel)),
                    kind => fields.side_event(kind, record.misc()),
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
    pub fn lost(&mut self, faults_seen: Option<u64>) -> u64 {
        let is_end = |role: Option<&Role>| role.is_some_and(|role| *role != Role::Began);
        let ends = self.counters.iter_mut().filter(|counter| is_end(self.roles.get(&counter.id())));
        let counted: u64 = ends.filter_map(|counter| counter.read().ok()).sum();
        self.reported_lost.max(faults_seen.map_or(0, |seen| counted.saturating_sub(seen)))
    }

    pub fn disable(&mut self) {
        self.counters.iter_mut().for_each(|counter| drop(counter.disable()));
    }
}

/// Opens an event whose records go to `ring`.
fn send_to(ring: &Sampler, builder: &Builder<'_>, at_exec: bool) -> io::Result<Counter> {
    let mut counter = builder.build()?;
    let (own, output) = (counter.as_raw_fd(), ring.as_counter().as_raw_fd());
    // SAFETY: this request takes a descriptor, not a pointer.
    if unsafe { libc::ioctl(own, PERF_EVENT_IOC_SET_OUTPUT as _, output) } != 0 {
        return Err(io::Error::last_os_error());
    }
    if !at_exec {
        counter.enable()?;
    }
    Ok(counter)
}

/// The body of a record, which the kernel wrote in the layout that was asked for.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        self.0.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_ne_bytes(self.bytes(at))
    }

    fn long(&self, at: usize) -> u64 {
        u64::from_ne_bytes(self.bytes(at))
    }

    fn string(&self, at: usize) -> std::borrow::Cow<'_, str> {
        let rest = self.0.get(at..).unwrap_or_default();
        String::from_utf8_lossy(rest.split(|&byte| byte == 0).next().unwrap_or_default())
    }

    fn fault(&self, role: Role, has_registers: bool) -> Event {
        let (ids, ip) = match role {
            Role::Began => (8, 0),
            _ if has_registers => (8, self.long(40)),
            _ => (16, self.long(8)),
        };
        let what = match role {
            Role::Began => What::FaultBegan,
            _ => What::Fault {
                major: role == Role::Major,
                duration: None,
                addr: self.long(ids + 16),
                ip,
            },
        };
        Event { time: self.long(ids + 8), pid: self.word(ids), thread: self.word(ids + 4), what }
    }

    fn side_event(&self, kind: u32, flags: u16) -> Option<Event> {
        let trailer = self.0.len().checked_sub(24)?;
        let (mut pid, mut thread) = (self.word(0), self.word(4));
        let what = match kind {
            record::SWITCH if flags & record::SWITCH_OUT == 0 => What::Runs,
            record::SWITCH => What::Stops { preempted: flags & record::PREEMPTED != 0 },
            record::COMM => {
                What::Renamed { by_exec: flags & record::BY_EXEC != 0, name: self.string(8).into() }
            }
            record::FORK | record::EXIT => {
                let born = What::Born { parent: self.word(4), parent_thread: self.word(12) };
                (pid, thread) = (self.word(0), self.word(8));
                if kind == record::FORK { born } else { What::Ended }
            }
            record::MMAP2 => {
                let range = self.long(8)..self.long(8).saturating_add(self.long(16));
                let id = FileId::new(self.word(32), self.word(36), self.long(40));
                let executable = self.word(56) & libc::PROT_EXEC as u32 != 0;
                let mapping = Mapping::new(range, self.long(24), executable, id, &self.string(64));
                What::Mapped(Mapping { generation: self.long(48) as u32, ..mapping }.into())
            }
            _ => return None,
        };
        Some(Event { time: self.long(trailer + 8), pid, thread, what })
    }
}

pub fn online_processors() -> Vec<usize> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
    let online = crate::sensors::processor_list(&list);
    // SAFETY: no pointers are involved.
    let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    if online.is_empty() { (0..count).collect() } else { online }
}
