//! Turns the register values that MemGaze's instrumentation writes to Intel PT into addresses.

use super::places::{FIXED_CODE_END, PAGE};
use crate::memgaze::{self, Row, Samples, SideFiles, Touch};
use crate::profile::{Moment, Profile};
use crate::{ImportError, Input, Result, Rows};
use memlens_rows::{Basis, ModuleId, SiteId, Stat};
use rustc_hash::{FxHashMap, FxHashSet};

/// An access with two registers has a `ptwrite` for each, base first, and one is this long.
const PAIR_DISTANCE: u64 = 5;

#[derive(Clone, Copy)]
struct Write {
    module: ModuleId,
    ip: u64,
    payload: u64,
    at: Moment,
}

#[derive(Default)]
pub struct Ptwrites {
    side_files: SideFiles,
    /// From the first write on.
    trace: Option<Samples>,
    /// By instruction, from `.binanlys`: the displacement and the scale.
    operands: FxHashMap<u64, (i64, u64)>,
    /// For text that gives only the addresses in the process.
    bias: Option<u64>,
    /// It may be the first of a pair.
    held: Option<Write>,
    /// The instructions that have been seen to begin a pair.
    firsts: FxHashSet<u64>,
    period: Option<u64>,
    /// Of the trace so far.
    pieces: u64,
    writes: u64,
}

impl Ptwrites {
    pub fn beside(input: &Input) -> Self {
        Self { side_files: SideFiles::new(input), ..Self::default() }
    }

    pub fn has_writes(&self) -> bool {
        self.writes > 0
    }

    /// Counts a sample that holds a piece of the trace. `period` is in loads.
    pub fn note_sample(&mut self, period: Option<u64>, rows: &mut Rows<'_>) {
        self.period = self.period.or(period);
        rows.count(Stat::TraceSamples, 1);
        // In text, a sample follows its writes.
        self.trace.iter_mut().for_each(|trace| trace.period = self.period.or(trace.period));
    }

    /// The writes before and after this are not neighbours.
    pub fn gap(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let Some(last) = self.held.take() else { return Ok(()) };
        if self.operands.get(&last.ip).is_some_and(|&(_, scale)| scale > 1) {
            rows.count(Stat::BrokenPtwritePairs, 1);
            return Ok(());
        }
        self.single(last, rows)
    }

    /// What follows is another sample, or another snapshot.
    pub fn end_piece(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        self.gap(rows).map(|()| self.pieces += 1)
    }

    pub fn write(
        &mut self,
        site: SiteId,
        payload: u64,
        at: Moment,
        profile: &mut Profile,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let (module, ip) = (profile.code.entry(site).spot.module, profile.code.ip(site));
        let path = || profile.code.binaries.get(module).path.clone();
        self.trace(rows)?.sites.modules.entry(module.0).or_insert_with(path);
        let write = Write { module, ip: self.linked(ip.0), payload, at };
        self.writes += 1;
        match self.held.take() {
            Some(first)
                if first.ip.wrapping_add(PAIR_DISTANCE) == write.ip
                    && first.at.thread == at.thread =>
            {
                rows.count(Stat::PtwritePairs, 1);
                self.firsts.insert(first.ip);
                let scale = self.operands.get(&first.ip).map_or(1, |&(_, scale)| scale.max(1));
                self.access(first, first.payload.wrapping_add(payload.wrapping_mul(scale)), rows)
            }
            earlier => {
                self.held = Some(write);
                earlier.map_or(Ok(()), |earlier| self.single(earlier, rows))
            }
        }
    }

    /// Begins the trace, if this is its first write.
    fn trace(&mut self, rows: &mut Rows<'_>) -> Result<&mut Samples> {
        match &mut self.trace {
            Some(trace) => Ok(trace),
            none => {
                let trace = none.insert(memgaze::begin(&self.side_files, &mut [], rows)?);
                trace.period = self.period.or(trace.period);
                // The scale is applied here, so the trace need not warn that it is missing.
                for (&ip, class) in &mut trace.sites.classes.0 {
                    self.operands
                        .insert(ip, (class.displacement, std::mem::take(&mut class.scale)));
                }
                Ok(trace)
            }
        }
    }

    /// A program is loaded at a multiple of the page size, so one sure match of low bits places it.
    fn linked(&mut self, ip: u64) -> u64 {
        const TRIES: u64 = 256;
        if ip < FIXED_CODE_END {
            return ip;
        }
        if self.bias.is_none() && self.writes < TRIES {
            let mut alike = self.operands.keys().filter(|&known| known % PAGE == ip % PAGE);
            self.bias = alike
                .next()
                .filter(|_| alike.next().is_none())
                .map(|known| ip.wrapping_sub(*known));
        }
        self.bias
            .and_then(|bias| ip.checked_sub(bias))
            .filter(|&ip| ip < FIXED_CODE_END)
            .unwrap_or(ip)
    }

    /// Half of a pair is no address.
    fn single(&mut self, write: Write, rows: &mut Rows<'_>) -> Result<()> {
        let before = write.ip.wrapping_sub(PAIR_DISTANCE);
        let is_second = self.firsts.contains(&before)
            || (self.operands.contains_key(&before) && !self.operands.contains_key(&write.ip));
        if is_second || self.firsts.contains(&write.ip) {
            rows.count(Stat::BrokenPtwritePairs, 1);
            return Ok(());
        }
        self.access(write, write.payload, rows)
    }

    fn access(&mut self, write: Write, sum: u64, rows: &mut Rows<'_>) -> Result<()> {
        let Some(trace) = &mut self.trace else { return Ok(()) };
        let operand = self.operands.get(&write.ip);
        rows.count(Stat::AccessesOfUnknownOperand, operand.is_none().into());
        let address = sum.wrapping_add_signed(operand.map_or(0, |operand| operand.0));
        let Moment { pid, thread, cpu, time_ns } = write.at;
        let first = Touch { address, cpu, time_ns: time_ns.unwrap_or(0) };
        let (sample, module) = (Some(self.pieces), Some(write.module.0));
        let row = Row { ip: write.ip, first, second: None, sample, module };
        let site = trace.sites.visit(module, row.ip);
        let site = site.map_err(|cause| ImportError::at("the trace", cause))?;
        trace.task = (pid.or(thread).unwrap_or(0), thread.unwrap_or(0));
        trace.add(site, &row, rows)
    }

    /// A recording with addresses is a trace, and the samples beside it are left out. Any other
    /// is a profile.
    pub fn finish(
        mut self,
        mut profile: Profile,
        input: &Input,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        self.gap(rows)?;
        let Some(trace) = self.trace else {
            if self.pieces > 0 {
                rows.warn(format_args!(
                    "{}: its Intel PT trace has no ptwrite packets, so there are no addresses. \
                     Record a program that memgaze-inst has instrumented",
                    input.name
                ));
            }
            return profile.finish(Basis::Hardware, rows);
        };
        rows.count(Stat::Ptwrites, self.writes);
        profile.send_threads(rows)?;
        trace.finish(rows)?.describe(input, self.side_files.file("hpcstruct").as_mut(), rows)
    }
}
