//! Gathers a trace's rows into bursts, and weighs them.

use super::call_paths::CallPaths;
use super::row::{Row, Touch};
use super::sites::Sites;
use crate::{Result, Rows};
use memlens_rows::*;

/// The weight of a row depends on how many there are. A longer trace is weighed in parts, so that
/// it need not be held whole. A burst counts as a few rows.
const WEIGHED_TOGETHER: usize = 1 << 20;
const BURST_COST: usize = 3;
/// A longer sample, as of a complete trace, makes several bursts.
const MAX_BURST_ROWS: usize = 1 << 16;
/// Without sample ids, a pause of this many nanoseconds ends a sample.
const PAUSE_NS: u64 = 20_000;

#[derive(Default)]
pub struct Samples {
    pub sites: Sites,
    pub paths: CallPaths,
    pub period: Option<u64>,
    /// Whether the processor picked each row by itself, as for load latencies.
    pub are_single: bool,
    /// The process and the thread of the next rows, which only `perf.data` names.
    pub task: (u32, u32),
    waiting: Vec<Burst>,
    spans: Vec<ContextSpan>,
    /// Of the waiting bursts: their size, their loads with the untraced ones, and the periods that
    /// have passed.
    size: usize,
    loads: u64,
    periods: u64,
    last: Option<(Option<u64>, Touch)>,
    next_id: u32,
    start_ns: Option<u64>,
    end_ns: u64,
}

impl Samples {
    pub fn last_sample(&self) -> Option<u64> {
        self.last?.0
    }

    #[inline]
    pub fn add(&mut self, site: SiteId, row: &Row, rows: &mut Rows<'_>) -> Result<()> {
        let touch = row.first;
        let last = self.last.replace((row.sample, touch));
        let goes_on = last.is_some_and(|(sample, last)| match sample {
            Some(_) => sample == row.sample,
            None => {
                !self.are_single
                    && last.cpu == touch.cpu
                    && last.time_ns.abs_diff(touch.time_ns) < PAUSE_NS
            }
        });
        let fits =
            |burst: &Burst| burst.thread == self.task.1 && burst.accesses.len() < MAX_BURST_ROWS;
        if !goes_on || !self.waiting.last().is_some_and(fits) {
            if self.size >= WEIGHED_TOGETHER {
                self.flush(rows)?;
            }
            self.periods += u64::from(last.is_some() && !goes_on);
            self.begin(row);
        }
        let class = &self.sites.sites[site.index()].class;
        let kind =
            if class.class == LoadClass::Store { AccessKind::Store } else { AccessKind::Load };
        self.loads += u64::from(class.skipped);
        let Some(burst) = self.waiting.last_mut() else { return Ok(()) };
        // A thread that moves in the middle of a sample is on no one processor.
        burst.cpu.take_if(|&mut cpu| Some(cpu) != touch.cpu);
        for (operand, touch) in (0..).zip(std::iter::once(touch).chain(row.second)) {
            burst.accesses.push(Access {
                addr: RuntimeAddress(touch.address),
                site,
                size: 0,
                kind,
                operand,
            });
            (self.size, self.loads) = (self.size + 1, self.loads + 1);
            self.end_ns = self.end_ns.max(touch.time_ns);
        }
        Ok(())
    }

    /// A burst has its sample's id, where that keeps the ids rising.
    fn begin(&mut self, row: &Row) {
        let own = row.sample.filter(|&id| id < 1 << 31).map_or(0, |id| id as u32);
        let id = own.max(self.next_id);
        self.next_id = id.saturating_add(1);
        self.size += BURST_COST;
        let context = row.sample.and_then(|sample| self.paths.of_sample(sample));
        self.spans.extend(context.map(|context| ContextSpan { burst: id, first: 0, context }));
        let length = self.waiting.last().map_or(1, |last| last.accesses.len().min(1024));
        self.waiting.push(Burst {
            id,
            pid: self.task.0,
            thread: self.task.1,
            cpu: row.first.cpu,
            time_ns: Some(row.first.time_ns),
            weight: 1.0,
            accesses: Vec::with_capacity(length),
        });
    }

    fn flush(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let earliest = self.waiting.iter().filter_map(|burst| burst.time_ns).min();
        let Some(start_ns) = self.start_ns.or(earliest) else { return Ok(()) };
        self.start_ns = Some(start_ns);
        let period = self.period.unwrap_or(0).max(1);
        let spread = (self.periods as f64 * period as f64 / self.loads as f64).max(1.0);
        let weight = if self.are_single { period as f64 } else { spread };
        for burst in &mut self.waiting {
            burst.weight = weight;
            burst.time_ns = burst.time_ns.map(|time| time.saturating_sub(start_ns));
            for access in &burst.accesses {
                self.sites.sites[access.site.index()].weight += weight;
            }
        }
        if self.are_single {
            let samples: Vec<_> =
                self.waiting.iter().flat_map(|burst| singly(burst, period)).collect();
            rows.send(Batch::HardwareSamples(&samples))?;
        } else {
            rows.send(Batch::Bursts(&self.waiting))?;
        }
        if !self.spans.is_empty() {
            rows.send(Batch::ContextSpans(&self.spans))?;
        }
        self.waiting.clear();
        self.spans.clear();
        (self.size, self.loads, self.periods) = (0, 0, 0);
        Ok(())
    }

    pub fn finish(mut self, rows: &mut Rows<'_>) -> Result<Sites> {
        self.flush(rows)?;
        let Some(start_ns) = self.start_ns else { return Ok(self.sites) };
        rows.info.wall_ns = Some(self.end_ns - start_ns);
        rows.count(Stat::TracesOfUnknownPeriod, self.period.is_none().into());
        if !self.paths.contexts.is_empty() {
            rows.send(Batch::Contexts(&self.paths.contexts))?;
        }
        Ok(self.sites)
    }
}

fn singly(burst: &Burst, weight: u64) -> impl Iterator<Item = HardwareSample> {
    burst.accesses.iter().map(move |access| HardwareSample {
        site: access.site,
        pid: None,
        thread: None,
        cpu: burst.cpu,
        time_ns: burst.time_ns.map(u64::cast_signed),
        weight,
        access: SampledAccess { addr: Some(access.addr), ..SampledAccess::of(access.kind) },
    })
}
