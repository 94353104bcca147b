//! What the importers of profiles share: samples and counts by place in code, turned into rows.

mod binaries;
mod calls;
mod code;
mod cycle_rate;
mod disassembler;
mod events;
mod kernel;

pub use binaries::UNKNOWN_MODULE;
pub(crate) use binaries::{KERNEL_MODULE, is_file, is_library};
pub(crate) use calls::MAX_DEPTH;
pub use code::{Address, Code, Spot};
pub(crate) use events::EventId;

use super::{BATCH_ROWS, Result, Rows};
use binaries::Binaries;
use calls::Calls;
use cycle_rate::CycleRate;
use events::Events;
use memlens_rows::*;
use memlens_symbols::{ModuleSymbols, SourceMap};
use rustc_hash::FxHashMap;
use std::path::Path;

/// Further threads are counted but not listed.
const MAX_THREADS: usize = 1 << 18;

/// Who took a sample, and when by the profile's own clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub pid: Option<u32>,
    pub thread: Option<u32>,
    pub cpu: Option<u32>,
    pub time_ns: Option<u64>,
}

/// What a sample is of.
#[derive(Debug, Clone)]
pub enum Observation {
    /// The sample's weight is in accesses.
    Access(SampledAccess),
    /// The fault's time, thread and location are filled in from the sample.
    Fault(EventId, Fault),
    /// The sample's weight is in nanoseconds.
    Time,
    /// The weight counts the event, and so does not tell how many accesses this one stands for.
    Event(EventId, Option<SampledAccess>),
    /// The same for an event that counts cycles, which are time too.
    Cycles(EventId, Option<SampledAccess>),
}

/// What the times are summed in. The first sample of time decides, so that none counts twice.
enum TimeUnit {
    Nanoseconds,
    Cycles(CycleRate),
}

#[derive(Default)]
pub struct Profile {
    pub code: Code,
    calls: Calls,
    samples: Vec<HardwareSample>,
    faults: Vec<Fault>,
    events: Events,
    threads: FxHashMap<u32, Thread>,
    /// The time that counts as zero, and the latest one.
    span: Option<(u64, u64)>,
    time_unit: Option<TimeUnit>,
    uncounted_accesses: u64,
    has_accesses: bool,
    /// Rows have been sent that name its sites.
    pub(crate) has_streamed: bool,
}

impl Profile {
    pub fn new(binary: Option<&Path>) -> Self {
        let mut profile = Self::default();
        profile.code.binaries = Binaries::new(binary);
        profile
    }

    /// Reports show the first event that has counts.
    pub fn event(&mut self, name: &str) -> EventId {
        self.events.id(name)
    }

    pub fn count(&mut self, event: EventId, site: SiteId, amount: impl TryInto<i64>) {
        self.code.entry(site).is_site = true;
        self.events.add(event, site, amount.try_into().unwrap_or(i64::MAX));
    }

    /// From the run's start, which the first call sets.
    pub fn elapsed(&mut self, time_ns: u64) -> i64 {
        let (origin, last) = self.span.get_or_insert((time_ns, time_ns));
        *last = time_ns.max(*last);
        time_ns.wrapping_sub(*origin).cast_signed()
    }

    /// The row of a thread, if it is new and so needs its names.
    pub(crate) fn new_thread(&mut self, at: Moment) -> Option<&mut Thread> {
        let thread = at.thread.filter(|thread| !self.threads.contains_key(thread))?;
        let row = Thread { pid: at.pid.unwrap_or(thread), thread, ..Thread::default() };
        (self.threads.len() < MAX_THREADS).then(|| self.threads.entry(thread).or_insert(row))
    }

    pub fn thread(&mut self, thread: u32) -> Option<&mut Thread> {
        self.threads.get_mut(&thread)
    }

    /// `callers` come innermost first, if the sample was recorded with its call chain.
    pub(crate) fn sample(
        &mut self,
        at: Moment,
        (site, callers): (SiteId, Option<&[SiteId]>),
        weight: u64,
        observation: Observation,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let Moment { pid, thread, cpu, .. } = at;
        let time_ns = at.time_ns.map(|time| self.elapsed(time));
        let (mut loads, mut stores, mut busy, mut sampled) = (0, 0, None, None);
        let is_cycles = matches!(observation, Observation::Cycles(..));
        match observation {
            Observation::Access(access) => {
                match access.kind {
                    AccessKind::Load => loads = weight,
                    AccessKind::Store => stores = weight,
                    AccessKind::Prefetch => {}
                }
                sampled = Some((access, weight));
            }
            Observation::Fault(event, fault) => {
                self.count(event, site, weight);
                let location = Some(self.code.location(self.user_frame(site, callers)));
                self.has_streamed = true;
                self.faults.push(Fault { time_ns, pid, thread, location, ..fault });
            }
            Observation::Time => {
                let unit = self.time_unit.get_or_insert(TimeUnit::Nanoseconds);
                busy = matches!(unit, TimeUnit::Nanoseconds).then_some(weight);
            }
            Observation::Event(event, access) | Observation::Cycles(event, access) => {
                self.count(event, site, weight);
                self.uncounted_accesses += u64::from(access.is_some());
                sampled = access.map(|access| (access, 1));
                let new = || TimeUnit::Cycles(CycleRate::default());
                if is_cycles && let TimeUnit::Cycles(rate) = self.time_unit.get_or_insert_with(new)
                {
                    rate.add(at, weight);
                    busy = Some(weight);
                }
            }
        }
        if let Some((access, weight)) = sampled {
            self.samples.push(HardwareSample { site, pid, thread, cpu, time_ns, weight, access });
            (self.has_accesses, self.has_streamed) = (true, true);
        }
        let entry = self.code.entry(site);
        entry.is_site = true;
        add(&mut entry.loads, loads);
        add(&mut entry.stores, stores);
        if let Some(time) = busy {
            let tally = self.code.tally(site);
            add(tally.time_ns.get_or_insert(0), time);
            tally.time_samples += 1;
            if let Some(thread) = thread.and_then(|thread| self.threads.get_mut(&thread)) {
                add(thread.time_ns.get_or_insert(0), time);
            }
        }
        if let Some(share) = callers.and_then(|callers| self.calls.share(site, callers)) {
            add(&mut share.loads, loads);
            add(&mut share.stores, stores);
            add(&mut share.time_ns, busy.unwrap_or(0));
            share.samples += 1;
        }
        if self.samples.len() + self.faults.len() >= BATCH_ROWS { self.flush(rows) } else { Ok(()) }
    }

    /// A fault in the kernel is on behalf of the code that made the system call.
    fn user_frame(&self, site: SiteId, callers: Option<&[SiteId]>) -> SiteId {
        let mut frames = [site].into_iter().chain(callers.unwrap_or_default().iter().copied());
        frames.find(|&frame| !self.code.is_kernel(frame)).unwrap_or(site)
    }

    pub fn flush(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        if !self.samples.is_empty() {
            rows.send(Batch::HardwareSamples(&self.samples))?;
        }
        rows.store_only(Batch::Faults(&self.faults))?;
        self.samples.clear();
        self.faults.clear();
        Ok(())
    }

    /// `basis` says whether the sites' loads and stores were counted.
    pub fn finish(self, basis: Basis, rows: &mut Rows<'_>) -> Result<()> {
        self.finish_with(basis, rows, |_, _| {})
    }

    /// `locate_more` gets the modules by id, and may add places of its own to the run's.
    pub fn finish_with(
        mut self,
        basis: Basis,
        rows: &mut Rows<'_>,
        locate_more: impl FnOnce(&[ModuleSymbols], &mut SourceMap),
    ) -> Result<()> {
        self.flush(rows)?;
        self.convert_cycles();
        rows.count(Stat::SamplesOfUncountedAccesses, self.uncounted_accesses);
        self.send_threads(rows)?;
        self.events.send(rows)?;
        let sampled = if self.has_accesses { Basis::Hardware } else { Basis::Sampled };
        let located =
            self.code.send(if basis == Basis::Hardware { sampled } else { basis }, rows)?;
        locate_more(&self.code.binaries.into_symbols(), &mut self.code.sources);
        let (files, locations, stats) = self.code.sources.finish();
        rows.send(Batch::Files(&files))?;
        rows.store_only(Batch::Stats(&stats))?;
        self.calls.send(|site| &locations[located[site.index()].index()], &files, rows)?;
        // The analysis keeps a copy, so each batch makes room for the next.
        let mut locations = locations.into_iter();
        while locations.len() > 0 {
            rows.send(Batch::Locations(&Vec::from_iter(locations.by_ref().take(BATCH_ROWS))))?;
        }
        rows.info.wall_ns = self.span.map(|(origin, last)| last - origin);
        Ok(())
    }

    /// Without a rate, times are unknown.
    fn convert_cycles(&mut self) {
        let Some(TimeUnit::Cycles(rate)) = self.time_unit.take() else { return };
        let ghz = rate.ghz();
        let ns = |cycles: Option<u64>| Some((cycles? as f64 / ghz?).round() as u64);
        self.code.tallies.iter_mut().for_each(|tally| tally.time_ns = ns(tally.time_ns));
        self.threads.values_mut().for_each(|thread| thread.time_ns = ns(thread.time_ns));
        self.calls.shares().for_each(|share| share.time_ns = ns(Some(share.time_ns)).unwrap_or(0));
    }

    pub(crate) fn send_threads(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let mut threads: Vec<_> = self.threads.drain().map(|(_, thread)| thread).collect();
        threads.sort_unstable_by_key(|thread| (thread.pid, thread.thread));
        rows.store_only(Batch::Threads(&threads))
    }
}

/// Stops where the store's signed columns do.
pub fn add(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount).min(i64::MAX as u64);
}
