//! The traces that hardware writes beside the records: Arm SPE and Intel PT.

use super::event::Events;
use super::fields::{Fields, known};
use super::sample::Sample;
use super::session::State;
use super::{pt, spe};
use crate::profile::{Moment, Observation};
use crate::{Result, Rows};
use memlens_rows::Stat;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

const INTEL_PT: u32 = 1;
const ARM_SPE: u32 = 4;
const WRITES_ENABLED: u64 = 1 << 12;
/// The driver rounds a period down to a multiple of this.
const SPE_PERIOD_STEP: u64 = 256;
/// For all processors together. A trace is decoded soon after the switches that it spans.
const SWITCHES_KEPT: usize = 1 << 20;
/// More than there are processors. With more threads than this, their decoders begin afresh.
const MAX_STREAMS: usize = 2048;
/// Keeps what is decoded at a time small.
const SLICE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct AuxArea {
    format: Option<u32>,
    pub is_arm_core: bool,
    /// The trace is Intel's, and was asked for `ptwrite` packets.
    pub has_ptwrites: bool,
    /// Each piece is of one thread and says which, and its reference is a time.
    pub is_labelled: bool,
    spe_period: u64,
    is_spe_filtered: bool,
    clock: Option<Clock>,
    streams: FxHashMap<u32, Stream>,
    /// By processor: when each thread began to run.
    running: FxHashMap<u32, VecDeque<(u64, u32)>>,
    switches: usize,
    undecoded_bytes: u64,
}

#[derive(Default)]
struct Stream {
    /// Where the last piece ended.
    end: u64,
    /// The start of a packet that the next piece ends.
    rest: Vec<u8>,
    spe: spe::Decoder,
    pt: pt::Decoder,
    overlap: pt::Overlap,
}

/// From the processor's ticks to perf's nanoseconds.
#[derive(Clone, Copy)]
struct Clock {
    shift: u32,
    factor: u64,
    zero: u64,
}

impl AuxArea {
    pub fn is_used(&self) -> bool {
        self.format.is_some()
    }

    pub fn use_spe(&mut self, period: u64, is_filtered: bool) {
        self.spe_period = (period - period % SPE_PERIOD_STEP).max(SPE_PERIOD_STEP);
        (self.format, self.is_spe_filtered) = (Some(ARM_SPE), is_filtered);
    }

    /// Reads an `AUXTRACE_INFO` record.
    pub fn describe(&mut self, mut fields: Fields<'_>, events: &Events) -> Option<()> {
        let event_of = |pmu: u64| events.list.iter().find(|event| u64::from(event.pmu) == pmu);
        self.format = Some(fields.u64()? as u32);
        if self.format == Some(INTEL_PT) {
            let event = event_of(fields.u64()?);
            self.has_ptwrites = event.is_some_and(|event| event.config & WRITES_ENABLED != 0);
            self.set_clock(fields)?;
        } else if self.format == Some(ARM_SPE) {
            // Since perf 6.13, a version and a length come before the unit's number.
            fields.words(if fields.0.len() > 16 { 2 } else { 0 })?;
            let event = event_of(fields.u64()?).cloned().unwrap_or_default();
            let [wanted_events, least_latency, unwanted_events] = event.more_config;
            let filters = wanted_events & !spe::RETIRED | least_latency & 0xffff | unwanted_events;
            self.use_spe(event.period.unwrap_or(0), filters != 0);
        }
        Some(())
    }

    pub fn set_clock(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let clock =
            Clock { shift: fields.u64()? as u32, factor: fields.u64()?, zero: fields.u64()? };
        self.clock = Some(clock).filter(|clock| clock.factor > 0 && clock.shift < 64);
        Some(())
    }

    fn time(&self, ticks: Option<u64>) -> Option<u64> {
        let Clock { shift, factor, zero } = self.clock?;
        Some(zero.wrapping_add(((u128::from(ticks?) * u128::from(factor)) >> shift) as u64))
    }

    pub fn note_running(&mut self, cpu: u32, time: u64, thread: u32) {
        if !self.is_used() || self.is_labelled || cpu as usize >= 4 * MAX_STREAMS {
            return;
        }
        let history = self.running.entry(cpu).or_default();
        history.push_back((time, thread));
        match self.switches < SWITCHES_KEPT || history.len() == 1 {
            true => self.switches += 1,
            false => _ = history.pop_front(),
        }
    }

    fn thread_on(&self, cpu: Option<u32>, time: Option<u64>) -> Option<u32> {
        let history = self.running.get(&cpu?)?;
        let after = history.partition_point(|&(since, _)| time.is_none_or(|time| since <= time));
        history.get(after.saturating_sub(1)).map(|&(_, thread)| thread)
    }

    fn take_stream(&mut self, key: u32) -> Stream {
        if self.streams.len() > MAX_STREAMS {
            self.streams.clear();
        }
        self.streams.remove(&key).unwrap_or_default()
    }

    fn put_stream(&mut self, key: u32, mut stream: Stream, rows: &mut Rows<'_>) {
        rows.count(Stat::TraceGaps, std::mem::take(&mut stream.pt.errors));
        rows.count(Stat::PtwritesWithoutIp, std::mem::take(&mut stream.pt.writes_without_ip));
        self.undecoded_bytes += std::mem::take(&mut stream.spe.bad_bytes);
        self.streams.insert(key, stream);
    }

    pub fn finish(self, rows: &mut Rows<'_>) {
        rows.count(Stat::UndecodedTraceBytes, self.undecoded_bytes);
    }
}

impl State {
    /// Reads an `AUXTRACE` record, which the trace's bytes follow.
    pub fn trace(&mut self, mut fields: Fields<'_>, rows: &mut Rows<'_>) -> Option<Result<()>> {
        let (_size, offset, reference) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let (key, thread, cpu, _) = (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
        let mut stream = self.aux.take_stream(key);
        // Each piece is padded to a multiple of eight bytes. A labelled one begins with a record.
        let continues = offset > 0 && stream.end.wrapping_sub(offset) < 8 && !self.aux.is_labelled;
        stream.end = offset.wrapping_add(fields.0.len() as u64);
        let time_ns = self.aux.is_labelled.then_some(reference);
        let at = Moment { pid: None, thread: known(thread), cpu: known(cpu), time_ns };
        let mut outcome = self.decode(&mut stream, fields.0, continues, at, rows);
        if self.aux.has_ptwrites {
            outcome = outcome.and_then(|()| self.ptwrites.end_piece(rows));
        }
        self.aux.put_stream(key, stream, rows);
        Some(outcome)
    }

    /// A sample that holds the last kilobytes of its thread's trace.
    pub fn sampled_trace(&mut self, sample: &Sample<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let key = sample.at.thread.unwrap_or(0);
        let mut stream = self.aux.take_stream(key);
        self.ptwrites.note_sample(sample.period);
        self.decode(&mut stream, sample.aux, false, sample.at, rows)?;
        self.aux.put_stream(key, stream, rows);
        self.ptwrites.end_piece(rows)
    }

    fn decode(
        &mut self,
        stream: &mut Stream,
        bytes: &[u8],
        continues: bool,
        at: Moment,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let mut seen = if self.aux.has_ptwrites { stream.overlap.next(bytes) } else { 0 };
        if continues {
            seen = 0;
        } else {
            stream.rest.clear();
            stream.pt.restart();
            stream.spe.restart();
        }
        // What the last snapshot had too is decoded, for the addresses in it, but not used again.
        let (old, new) = bytes.split_at(seen);
        let old = old.chunks(SLICE_BYTES).map(|slice| (slice, false));
        let (mut records, mut items) = (Vec::new(), Vec::new());
        for (slice, is_new) in old.chain(new.chunks(SLICE_BYTES).map(|slice| (slice, true))) {
            stream.rest.extend_from_slice(slice);
            let left = match self.aux.format {
                Some(ARM_SPE) => stream.spe.decode(&stream.rest, &mut records).len(),
                _ if self.aux.has_ptwrites => stream.pt.decode(&stream.rest, &mut items).len(),
                _ => {
                    self.aux.undecoded_bytes += slice.len() as u64;
                    0
                }
            };
            stream.rest.drain(..stream.rest.len() - left);
            records.drain(..).try_for_each(|record| self.spe_record(&record, at, rows))?;
            items.drain(..).filter(|_| is_new).try_for_each(|item| self.pt_item(item, at, rows))?;
        }
        Ok(())
    }

    /// A processor's trace holds every thread that ran there.
    fn moment(&mut self, stream: Moment, ticks: Option<u64>, context: Option<u32>) -> Moment {
        let time_ns = self.aux.time(ticks).or(stream.time_ns);
        let running = || self.aux.thread_on(stream.cpu, time_ns).filter(|_| stream.pid.is_none());
        let thread = context.or_else(running).or(stream.thread);
        let pid = stream.pid.or(thread.and_then(|thread| self.tasks.process_of(thread))).or(thread);
        let at = Moment { pid, thread, cpu: stream.cpu, time_ns };
        self.introduce(at);
        at
    }

    fn spe_record(
        &mut self,
        record: &spe::Record,
        stream: Moment,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let Some(access) = record.access(self.aux.is_arm_core) else {
            self.other_operations += 1;
            return Ok(());
        };
        self.selective_samples += u64::from(self.aux.is_spe_filtered);
        let at = self.moment(stream, record.ticks, record.context);
        let site = self.tasks.site(at.pid, record.ip.unwrap_or(0), &mut self.profile.code)?;
        self.profile.sample(
            at,
            (site, None),
            self.aux.spe_period.saturating_mul(self.thinning),
            Observation::Access(access),
            rows,
        )
    }

    fn pt_item(&mut self, item: pt::Item, stream: Moment, rows: &mut Rows<'_>) -> Result<()> {
        let pt::Item::Write { ip, payload, ticks } = item else {
            return self.ptwrites.gap(rows);
        };
        let at = self.moment(stream, ticks, None);
        let site = self.tasks.site(at.pid, ip, &mut self.profile.code)?;
        self.ptwrites.write(site, payload, at, &mut self.profile, rows)
    }
}
