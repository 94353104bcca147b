//! The traces that hardware writes beside the records: Arm SPE and Intel PT.

use super::event::Events;
use super::{pt, spe};
use crate::Rows;
use memlens_os::perf::Fields;
use memlens_rows::Stat;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

const INTEL_PT: u32 = 1;
pub const ARM_SPE: u32 = 4;
const WRITES_ENABLED: u64 = 1 << 12;
/// The driver rounds a period down to a multiple of this.
const SPE_PERIOD_STEP: u64 = 256;
/// For all processors together. A trace is decoded soon after the switches that it spans.
const SWITCHES_KEPT: usize = 1 << 20;
/// More than there are processors. With more threads than this, their decoders begin afresh.
const MAX_STREAMS: usize = 2048;

#[derive(Default)]
pub struct AuxArea {
    pub format: Option<u32>,
    pub is_arm_core: bool,
    /// The trace is Intel's, and was asked for `ptwrite` packets.
    pub has_ptwrites: bool,
    /// Each piece is of one thread and says which, and its reference is a time.
    pub is_labelled: bool,
    pub spe_period: u64,
    pub is_spe_filtered: bool,
    clock: Option<TickRate>,
    streams: FxHashMap<u32, TraceDecoders>,
    /// By processor: when each thread began to run.
    running: FxHashMap<u32, VecDeque<(u64, u32)>>,
    switches: usize,
}

#[derive(Default)]
pub struct TraceDecoders {
    /// Where the last piece ended.
    pub end: u64,
    /// The start of a packet that the next piece ends.
    pub rest: Vec<u8>,
    pub spe: spe::Decoder,
    pub pt: pt::Decoder,
    pub overlap: pt::Overlap,
}

/// From the processor's ticks to perf's nanoseconds.
#[derive(Clone, Copy)]
struct TickRate {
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
        let event_of = |pmu: u64| {
            events.list.iter().map(|event| event.attr).find(|it| u64::from(it.pmu) == pmu)
        };
        self.format = Some(fields.u64()? as u32);
        if self.format == Some(INTEL_PT) {
            let event = event_of(fields.u64()?);
            self.has_ptwrites = event.is_some_and(|event| event.config & WRITES_ENABLED != 0);
            self.set_clock(fields)?;
        } else if self.format == Some(ARM_SPE) {
            // Since perf 6.13, a version and a length come before the unit's number.
            fields.words(if fields.0.len() > 16 { 2 } else { 0 })?;
            let event = event_of(fields.u64()?).unwrap_or_default();
            let [wanted_events, least_latency, unwanted_events] =
                [event.config1, event.config2, event.config3];
            let filters = wanted_events & !spe::RETIRED | least_latency & 0xffff | unwanted_events;
            self.use_spe(event.fixed_period().unwrap_or(0), filters != 0);
        }
        Some(())
    }

    pub fn set_clock(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let clock =
            TickRate { shift: fields.u64()? as u32, factor: fields.u64()?, zero: fields.u64()? };
        self.clock = Some(clock).filter(|clock| clock.factor > 0 && clock.shift < 64);
        Some(())
    }

    pub fn time(&self, ticks: Option<u64>) -> Option<u64> {
        let TickRate { shift, factor, zero } = self.clock?;
        Some(zero.wrapping_add(((u128::from(ticks?) * u128::from(factor)) >> shift) as u64))
    }

    pub fn note_running(&mut self, cpu: u32, time: u64, thread: u32) {
        if !self.is_used() || self.is_labelled || cpu as usize >= 4 * MAX_STREAMS {
            return;
        }
        let history = self.running.entry(cpu).or_default();
        history.push_back((time, thread));
        if self.switches < SWITCHES_KEPT || history.len() == 1 {
            self.switches += 1;
        } else {
            history.pop_front();
        }
    }

    pub fn thread_on(&self, cpu: Option<u32>, time: Option<u64>) -> Option<u32> {
        let history = self.running.get(&cpu?)?;
        let after = history.partition_point(|&(since, _)| time.is_none_or(|time| since <= time));
        history.get(after.saturating_sub(1)).map(|&(_, thread)| thread)
    }

    pub fn take_stream(&mut self, key: u32) -> TraceDecoders {
        if self.streams.len() > MAX_STREAMS {
            self.streams.clear();
        }
        self.streams.remove(&key).unwrap_or_default()
    }

    pub fn put_stream(&mut self, key: u32, mut stream: TraceDecoders, rows: &mut Rows<'_>) {
        rows.count(Stat::TraceGaps, std::mem::take(&mut stream.pt.errors));
        rows.count(Stat::PtwritesWithoutIp, std::mem::take(&mut stream.pt.writes_without_ip));
        rows.count(Stat::UndecodedTraceBytes, std::mem::take(&mut stream.spe.bad_bytes));
        self.streams.insert(key, stream);
    }
}
