//! Turns the records of perf_event into a profile, whether they come from a file or from the kernel.

use super::aux_area::AuxArea;
use super::data_source::DataSource;
use super::event::{Event, Events, has};
use super::fields::{Fields, known};
use super::followers::Followers;
use super::ibs::Operation;
use super::live::CodeCaches;
use super::meaning::Meaning;
use super::order::{END_OF_ROUND, Order};
use super::places::Mapped;
use super::ptwrite::Ptwrites;
use super::sample::Sample;
use super::tasks::Tasks;
use crate::profile::{EventId, MAX_DEPTH, Moment, Observation, Profile};
use crate::{ImportError, Place, Result, Rows};
use memlens_rows::{Fault, SiteId, Stat};

/// The types of records, from `linux/perf_event.h` and, from 64 on, from the perf tool.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const AUX: u32 = 11;
    pub const ITRACE_START: u32 = 12;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const TIME_CONV: u32 = 79;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

pub const HEADER_BYTES: usize = 8;
/// One bit of a header's `misc` that means something else for each type.
const IS_EXEC: u16 = 1 << 13;
const IS_MADE_UP_FORK: u16 = 1 << 13;
const IS_SWITCH_OUT: u16 = 1 << 13;
const HAS_BUILD_ID: u16 = 1 << 14;
/// Flags of an `AUX` record: the trace's buffer was full; samples were dropped because the one
/// before was still in flight.
pub const AUX_TRUNCATED: u64 = 1;
const AUX_COLLISION: u64 = 1 << 3;

/// A record's type, its `misc` flags, and its size.
pub fn header(record: &[u8]) -> Option<(u32, u16, usize)> {
    let mut fields = Fields(record);
    Some((fields.u32()?, fields.u16()?, fields.u16()?.into()))
}

pub struct Session {
    pub state: State,
    order: Order,
}

pub struct State {
    pub events: Events,
    pub profile: Profile,
    pub tasks: Tasks,
    pub caches: CodeCaches,
    pub aux: AuxArea,
    pub ptwrites: Ptwrites,
    /// As in a [`Capture`](super::live::Capture); zero if no sample was dropped on purpose.
    pub section_bytes: u64,
    /// How many samples the one at hand stands for.
    pub thinning: u64,
    /// For messages.
    name: String,
    /// By event, from its first sample on.
    meanings: Vec<Option<(Meaning, Option<EventId>)>>,
    followers: Followers,
    callers: Vec<SiteId>,
    /// From the kernel's notices, and from perf's totals, which tell of the same samples.
    lost: [u64; 2],
    pub selective_samples: u64,
    pub other_operations: u64,
}

/// `None` if a record is shorter than its fields.
type Outcome = Option<Result<()>>;

impl Session {
    pub fn new(name: &str, profile: Profile, ptwrites: Ptwrites) -> Self {
        let state = State {
            events: Events::default(),
            profile,
            tasks: Tasks::default(),
            caches: CodeCaches::default(),
            aux: AuxArea::default(),
            ptwrites,
            section_bytes: 0,
            thinning: 1,
            name: name.into(),
            meanings: Vec::new(),
            followers: Followers::default(),
            callers: Vec::new(),
            lost: [0; 2],
            selective_samples: 0,
            other_operations: 0,
        };
        Self { state, order: Order::default() }
    }

    pub fn add_event(&mut self, event: Event, ids: &[[u8; 8]]) -> Result<()> {
        let limit =
            format_args!("it has more than {} events or {} ids", Events::MAX, Events::MAX_IDS);
        self.state.events.add(event, ids).ok_or_else(|| ImportError::at(&self.state.name, limit))
    }

    /// Takes a whole record, and returns its time if it has one.
    pub fn push(
        &mut self,
        record: &[u8],
        position: u64,
        rows: &mut Rows<'_>,
    ) -> Result<Option<u64>> {
        let Some((kind, ..)) = header(record) else { return Ok(None) };
        let (state, body) = (&mut self.state, &record[HEADER_BYTES..]);
        let time = match kind {
            kind::SAMPLE => state.events.time_of_sample(body),
            ..kind::ATTR => state.events.trailer(body, has::TIME),
            _ => None,
        };
        let time = time.filter(|&time| time != 0 && time != u64::MAX);
        let mut take = |record: &[u8], position| state.take(record, position, rows);
        match (kind, time) {
            (kind::AUXTRACE, _) => self.order.push(END_OF_ROUND, position, record, &mut take)?,
            (_, Some(time)) => self.order.push(time, position, record, &mut take)?,
            _ => take(record, position)?,
        }
        Ok(time)
    }

    /// Every buffer has been emptied once.
    pub fn end_round(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        self.order.end_round(&mut |record, position| self.state.take(record, position, rows))
    }

    pub fn finish(mut self, rows: &mut Rows<'_>) -> Result<(Profile, Ptwrites)> {
        self.order.finish(&mut |record, position| self.state.take(record, position, rows))?;
        let State { profile, ptwrites, aux, lost, selective_samples, other_operations, .. } =
            self.state;
        aux.finish(rows);
        rows.count(Stat::LostSamples, lost[0].max(lost[1]));
        rows.count(Stat::SamplesOfSelectedAccesses, selective_samples);
        rows.count(Stat::SamplesOfOtherOperations, other_operations);
        Ok((profile, ptwrites))
    }
}

impl State {
    fn take(&mut self, record: &[u8], position: u64, rows: &mut Rows<'_>) -> Result<()> {
        let Some((kind, flags, _)) = header(record) else { return Ok(()) };
        let body = &record[HEADER_BYTES..];
        self.thinning = 1 << position.checked_div(self.section_bytes).unwrap_or(0).min(63);
        let outcome = match kind {
            kind::SAMPLE => match self.events.of_sample(body) {
                Some(event) => self.sample(event, body, rows),
                None => {
                    rows.bad_row(
                        Place::Byte(&self.name, position),
                        "the sample is of no known event",
                    );
                    return Ok(());
                }
            },
            kind::MMAP | kind::MMAP2 => self.mmap(kind, flags, Fields(body)),
            kind::AUXTRACE => self.trace(Fields(body), rows),
            _ => self.notice(kind, flags, body, rows).map(|()| self.tasks.check()),
        };
        outcome.unwrap_or_else(|| {
            let cause = format_args!("a record of type {kind} is shorter than its fields");
            rows.bad_row(Place::Byte(&self.name, position), cause);
            Ok(())
        })
    }

    fn mmap(&mut self, kind: u32, flags: u16, mut fields: Fields<'_>) -> Outcome {
        let (pid, _thread) = (known(fields.u32()?), fields.u32()?);
        let (start, length, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let identity = if kind == kind::MMAP2 { fields.bytes(32)? } else { &[] };
        let mapped = Mapped { pid, start, length, offset, path: &fields.text() };
        Some(self.tasks.announce(mapped, &mut self.profile.code).map(|module| {
            if let [length @ ..=20, _, _, _, id @ ..] = identity
                && flags & HAS_BUILD_ID != 0
            {
                self.profile.code.binaries.set_build_id(module, &id[..usize::from(*length)]);
            }
        }))
    }

    fn notice(&mut self, kind: u32, flags: u16, body: &[u8], rows: &mut Rows<'_>) -> Option<()> {
        let mut fields = Fields(body);
        let time =
            self.events.trailer(body, has::TIME).filter(|&time| time != 0 && kind < kind::ATTR);
        // A trace has no samples to start the clock.
        if let Some(time) = time.filter(|_| self.aux.is_used()) {
            self.profile.elapsed(time);
        }
        match kind {
            kind::COMM => {
                let (pid, thread) = (fields.u32()?, fields.u32()?);
                if flags & IS_EXEC != 0 {
                    self.tasks.unmap_all(pid);
                }
                self.tasks.rename(pid, thread, &fields.text());
                if let Some(row) = self.profile.thread(thread) {
                    (row.name, row.process) = names(&self.tasks, pid, thread);
                }
            }
            kind::FORK | kind::EXIT => {
                let (pid, parent) = (fields.u32()?, fields.u32()?);
                let (thread, parent_thread) = (fields.u32()?, fields.u32()?);
                let is_real = flags & IS_MADE_UP_FORK == 0;
                match kind {
                    kind::FORK => self.tasks.fork((parent, parent_thread), (pid, thread), is_real),
                    _ => self.tasks.end(thread),
                }
            }
            kind::LOST => {
                self.lost[0] = self.lost[0].saturating_add(fields.u64().and(fields.u64())?)
            }
            kind::LOST_SAMPLES => self.lost[1] = self.lost[1].saturating_add(fields.u64()?),
            kind::THROTTLE => rows.count(Stat::ThrottledSampling, 1),
            kind::AUX => {
                let flags = fields.words(2).and(fields.u64())?;
                rows.count(Stat::TraceGaps, (flags & AUX_TRUNCATED != 0).into());
                rows.count(Stat::TraceCollisions, (flags & AUX_COLLISION != 0).into());
            }
            kind::ITRACE_START | kind::SWITCH | kind::SWITCH_CPU_WIDE
                if flags & IS_SWITCH_OUT == 0 =>
            {
                let task = match kind {
                    kind::ITRACE_START => fields.u64(),
                    _ => self.events.trailer(body, has::TID),
                };
                if let Some((task, cpu)) = task.zip(self.events.trailer(body, has::CPU)) {
                    self.aux.note_running(cpu as u32, time.unwrap_or(0), (task >> 32) as u32);
                }
            }
            kind::AUXTRACE_INFO => self.aux.describe(fields, &self.events)?,
            kind::TIME_CONV => self.aux.set_clock(fields)?,
            _ => {}
        }
        Some(())
    }

    fn sample(&mut self, index: usize, body: &[u8], rows: &mut Rows<'_>) -> Outcome {
        let sample = Sample::parse(&self.events.list[index], body)?;
        if self.events.list[index].has(has::AUX)
            && self.aux.has_ptwrites
            && let Err(error) = self.sampled_trace(&sample, rows)
        {
            return Some(Err(error));
        }
        let Some(observation) = self.observe(index, &sample, rows) else { return Some(Ok(())) };
        Some(self.record(&sample, observation, rows))
    }

    /// `None` for a sample that says nothing.
    fn observe(
        &mut self,
        index: usize,
        sample: &Sample<'_>,
        rows: &mut Rows<'_>,
    ) -> Option<Observation> {
        let event = &self.events.list[index];
        self.meanings.resize(self.events.list.len(), None);
        let (meaning, id) = self.meanings[index].get_or_insert_with(|| (event.meaning(), None));
        let mut id = || *id.get_or_insert_with(|| self.profile.event(&event.title()));
        match *meaning {
            Meaning::Clock => return Some(Observation::Time),
            // A processor trace has the accesses, and a tracepoint's data is no registers.
            _ if self.aux.has_ptwrites || event.is_tracepoint() => {
                return Some(Observation::Event(id(), None));
            }
            Meaning::Fault { major } => {
                let (id, addr) = (id(), sample.addr);
                let file = addr.and_then(|addr| self.tasks.file_at(sample.at.pid, addr));
                let path = file.map(|file| rows.text(&self.profile.code.binaries.get(file.0).path));
                let file_offset = file.map(|file| file.1);
                let fault = Fault { addr, major, path, file_offset, ..Fault::default() };
                return Some(Observation::Fault(id, fault));
            }
            _ => {}
        }
        let source = DataSource(sample.data_source.unwrap_or(0));
        let registers = sample.ip.and_then(|ip| Operation::from_registers(sample.raw, ip));
        let access = match meaning.kind(source.kind()) {
            // AMD's driver calls a software prefetch a load.
            Some(kind) if !registers.is_some_and(|operation| operation.is_prefetch) => {
                Some(source.access(kind, sample.addr, sample.weight))
            }
            _ => registers.and_then(|operation| operation.access()),
        };
        let is_described = registers.is_some() || sample.data_source.is_some();
        if access.is_none() && is_described && meaning.has_other_operations() {
            self.other_operations += 1;
            if *meaning != Meaning::Cycles {
                return None;
            }
        }
        self.selective_samples += u64::from(meaning.is_selective());
        Some(meaning.observation(access, id))
    }

    fn record(
        &mut self,
        sample: &Sample<'_>,
        observation: Observation,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let Moment { pid, time_ns, .. } = sample.at;
        let Some(ip) = self.caches.program_ip(pid, time_ns, sample.ip.unwrap_or(0), sample.addr)
        else {
            rows.count(Stat::HardwareSamplesInTracer, 1);
            return Ok(());
        };
        let site = self.tasks.site(pid, ip, &mut self.profile.code)?;
        self.followers.add(sample, site, &self.events, &mut self.profile);
        let (code, callers) = (&mut self.profile.code, sample.callers());
        let has_chain = callers.is_some();
        self.callers.clear();
        for ip in callers.into_iter().flatten().take(MAX_DEPTH + 1) {
            self.callers.push(self.tasks.site(sample.at.pid, ip, code)?);
        }
        rows.count(Stat::StacksNotUnwound, sample.has_stack.into());
        rows.count(Stat::SamplesWithoutPeriod, sample.period.is_none().into());
        self.introduce(sample.at);
        let place = (site, has_chain.then_some(&self.callers[..]));
        let weight = sample.period.unwrap_or(1).saturating_mul(self.thinning);
        self.profile.sample(sample.at, place, weight, observation, rows)
    }

    /// Lists the thread, if it is new.
    pub fn introduce(&mut self, at: Moment) {
        if let Some(row) = self.profile.new_thread(at) {
            (row.name, row.process) = names(&self.tasks, row.pid, row.thread);
        }
    }
}

/// Of the thread and of its process.
fn names(tasks: &Tasks, pid: u32, thread: u32) -> (Option<String>, Option<String>) {
    [thread, pid].map(|id| tasks.name(id).map(|name| name.to_string())).into()
}
