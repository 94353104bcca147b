//! Turns the records of perf_event into a profile, whether they come from a file or from the kernel.

use super::data_source::DataSource;
use super::event::{Event, Events};
use super::ibs::Operation;
use super::meaning::Meaning;
use super::order::{END_OF_ROUND, TimeOrder};
use super::ptwrite::Ptwrites;
use super::state::{RecordingState, moment, names};
use crate::profile::{MAX_DEPTH, Observation, Profile};
use crate::{ImportError, Place, Result, Rows};
use memlens_os::perf::{AUX_COLLISION, AUX_TRUNCATED, HEADER_BYTES, has, header, kind, pmu};
use memlens_os::perf::{Fields, Notice, Sample};
use memlens_rows::{Fault, FileOffset, RuntimeAddress, Stat};

pub struct RecordDecoder {
    pub state: RecordingState,
    order: TimeOrder,
    /// The files of a folder each have their own rounds, which say nothing of the others.
    pub is_folder: bool,
}

impl RecordDecoder {
    pub fn new(name: &str, profile: Profile, ptwrites: Ptwrites) -> Self {
        let state = RecordingState { name: name.into(), profile, ptwrites, ..Default::default() };
        Self { state, order: TimeOrder::default(), is_folder: false }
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
        let RecordingState { profile, ptwrites, lost, .. } = self.state;
        rows.count(Stat::LostSamples, lost[0].max(lost[1]));
        Ok((profile, ptwrites))
    }
}

impl RecordingState {
    fn take(&mut self, record: &[u8], position: u64, rows: &mut Rows<'_>) -> Result<()> {
        let Some((kind, flags, _)) = header(record) else { return Ok(()) };
        let body = &record[HEADER_BYTES..];
        self.thinning = 1 << position.checked_div(self.section_bytes).unwrap_or(0).min(63);
        // `None` if the record is shorter than its fields.
        let outcome = match kind {
            kind::SAMPLE => match self.events.of_sample(body) {
                Some(index) => Sample::parse(&self.events.list[index].attr, body)
                    .map(|sample| self.sample(index, &sample, rows)),
                None => {
                    let place = Place::Byte(&self.name, position);
                    rows.bad_row(place, "the sample is of no known event");
                    return Ok(());
                }
            },
            kind::AUXTRACE => self.trace(Fields(body), rows),
            _ => Notice::parse(kind, flags, body).and_then(|notice| match notice {
                Notice::Mapped(mapping) => {
                    Some(self.tasks.add_mapping(&mapping, &mut self.profile.code))
                }
                _ => self.notice(notice, kind, body, rows).map(|()| self.tasks.check()),
            }),
        };
        outcome.unwrap_or_else(|| {
            let cause = format_args!("a record of type {kind} is shorter than its fields");
            rows.bad_row(Place::Byte(&self.name, position), cause);
            Ok(())
        })
    }

    fn notice(
        &mut self,
        notice: Notice<'_>,
        kind: u32,
        body: &[u8],
        rows: &mut Rows<'_>,
    ) -> Option<()> {
        let mut fields = Fields(body);
        let time =
            self.events.trailer(body, has::TIME).filter(|&time| time != 0 && kind < kind::ATTR);
        // A trace has no samples to start the clock.
        if let Some(time) = time.filter(|_| self.aux.is_used()) {
            self.profile.elapsed(time);
        }
        match (notice, kind) {
            (Notice::Renamed { pid, thread, by_exec, name }, _) => {
                if by_exec {
                    self.tasks.unmap_all(pid);
                }
                self.tasks.rename(pid, thread, &name);
                if let Some(row) = self.profile.thread(thread) {
                    (row.name, row.process) = names(&self.tasks, pid, thread);
                }
            }
            (Notice::Born { pid, thread, parent, is_real }, _) => {
                self.tasks.fork(parent, (pid, thread), is_real)
            }
            (Notice::Ended { thread, .. }, _) => self.tasks.end(thread),
            (Notice::Lost(count), _) => self.lost[0] = self.lost[0].saturating_add(count),
            (_, kind::LOST_SAMPLES) => self.lost[1] = self.lost[1].saturating_add(fields.u64()?),
            (_, kind::THROTTLE) => rows.count(Stat::ThrottledSampling, 1),
            (_, kind::AUX) => {
                let flags = fields.words(2).and(fields.u64())?;
                rows.count(Stat::TraceGaps, (flags & AUX_TRUNCATED != 0).into());
                rows.count(Stat::TraceCollisions, (flags & AUX_COLLISION != 0).into());
            }
            (Notice::SwitchedIn, _) | (_, kind::ITRACE_START) => {
                let task = match kind {
                    kind::ITRACE_START => fields.u64(),
                    _ => self.events.trailer(body, has::TID),
                };
                if let Some((task, cpu)) = task.zip(self.events.trailer(body, has::CPU)) {
                    self.aux.note_running(cpu as u32, time.unwrap_or(0), (task >> 32) as u32);
                }
            }
            (_, kind::AUXTRACE_INFO) => self.aux.describe(fields, &self.events)?,
            (_, kind::TIME_CONV) => self.aux.set_clock(fields)?,
            _ => {}
        }
        Some(())
    }

    fn sample(&mut self, index: usize, sample: &Sample<'_>, rows: &mut Rows<'_>) -> Result<()> {
        if self.events.list[index].attr.has(has::AUX) && self.aux.has_ptwrites {
            self.sampled_trace(sample, rows)?;
        }
        let Some(observation) = self.observe(index, sample, rows) else { return Ok(()) };
        let Some(ip) = self.caches.program_ip(sample) else {
            rows.count(Stat::HardwareSamplesInTracer, 1);
            return Ok(());
        };
        let site = self.tasks.site(sample.pid, ip, &mut self.profile.code)?;
        self.followers.add(sample, site, &self.events, &mut self.profile);
        let (code, callers) = (&mut self.profile.code, sample.callers());
        let has_chain = callers.is_some();
        self.callers.clear();
        for ip in callers.into_iter().flatten().take(MAX_DEPTH + 1) {
            self.callers.push(self.tasks.site(sample.pid, ip, code)?);
        }
        rows.count(Stat::StacksNotUnwound, (!sample.stack.is_empty()).into());
        rows.count(Stat::SamplesWithoutPeriod, sample.period.is_none().into());
        self.list_thread(moment(sample));
        let place = (site, has_chain.then_some(&self.callers[..]));
        let weight = sample.period.unwrap_or(1).saturating_mul(self.thinning);
        self.profile.sample(moment(sample), place, weight, observation, rows)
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
            _ if self.aux.has_ptwrites || event.attr.pmu == pmu::TRACEPOINT => {
                return Some(Observation::Event(id(), None));
            }
            Meaning::Fault { major } => {
                let (id, addr) = (id(), sample.addr);
                let file = addr.and_then(|addr| self.tasks.file_at(sample.pid, addr));
                let path = file.map(|file| rows.text(&self.profile.code.binaries.get(file.0).path));
                let file_offset = file.map(|file| file.1);
                let fault = Fault {
                    addr: addr.map(RuntimeAddress),
                    major,
                    path,
                    file_offset: file_offset.map(FileOffset),
                    ..Fault::default()
                };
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
        meaning.observation(access, is_described, id, rows)
    }
}
