//! Turns what the monitor gathered into rows, once the run is over.

use super::live::Live;
use super::output::FoundMarkers;
use super::replay::{Replay, Totals};
use super::storage_reads::place_in_time;
use super::{Code, Monitor, drop_in_background};
use crate::timeline::resource_use::{Edges, ResourceUse, Sums};
use memlens_os::lock;
use memlens_rows::{Batch, RunInfo, Sink, SinkError, Stat, StatCount, union};

/// Any program has a few faults that the kernel takes for it, as in `exec`. They get no warning.
const USUAL_UNREPORTED_FAULTS: u64 = 50;
const USUAL_UNREPORTED_ONE_IN: u64 = 100;

impl Monitor<'_> {
    /// Returns warnings. `lists_threads` is for a run whose threads nobody else describes.
    pub fn finish(
        mut self,
        info: &RunInfo,
        mut code: Code<'_>,
        lists_threads: bool,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>, SinkError> {
        let (live, options) = (&mut *lock(&self.live), self.options);
        let (origin, end) = (live.origin, info.wall_ns.unwrap_or(0) as i64);
        let output = std::mem::take(&mut live.output);
        let FoundMarkers { mut facts, dropped: dropped_markers, warning: marker_warning } =
            output.finish(self.expects_markers, self.sees_writes, origin as i64 + end);
        facts.iter_mut().for_each(|(time, _)| *time = (*time - origin as i64).min(end));
        let hits =
            std::mem::take(&mut live.hits).into_iter().map(|time| time.wrapping_sub(origin) as i64);
        let edges = edges(hits.chain(facts.iter().map(|(time, _)| *time)).chain([0, end]));

        live.executables.finish();
        (code.images, code.run) =
            (std::mem::take(&mut live.executables.images), Some(self.sources()));
        let mut log = std::mem::take(&mut live.log);
        let mut replay = Replay::new(live, &mut code, &edges);
        replay.awaits_exec = live.perf.is_some() && options.target.is_launched();
        replay.run(&mut log, options.io, sink)?;
        let last = end.min(log.window.end.saturating_sub(origin).min(i64::MAX as u64) as i64);
        let threads = replay.threads.finish(last);
        replay.flush(options.io, sink)?;
        if lists_threads {
            sink.accept(Batch::Threads(&threads))?;
        }
        let Replay { threads, mut timeline, totals, .. } = replay;
        sink.accept(Batch::Modules(&code.added_rows()))?;

        facts.into_iter().for_each(|(time, fact)| timeline.add_fact(time, fact));
        let tracer_faults = totals.tracer_faults;
        let mut used =
            if options.io { io_use(live, totals, &edges) } else { ResourceUse::default() };
        if live.perf.is_some() {
            if options.io && live.is_traced {
                timeline.metric("traced_cpu_ns", threads.running.total() as f64, "ns");
            }
            used.cpu_ns = Some(threads.running.into_series());
            let mut waiting = Sums::new(&edges);
            union(threads.waiting_for_io).into_iter().for_each(|span| waiting.add_interval(span));
            used.io_wait_ns = options.io.then(|| waiting.into_series());
        }
        let mut warnings = std::mem::take(&mut live.warnings);
        warnings.extend(live.probes.warnings());
        warnings.extend(marker_warning.map(String::from));
        if let Some(sampler) = self.sampler.take() {
            let readings = sampler.finish();
            warnings.extend(readings.warnings());
            used.energy_j = readings.emit(end, &mut timeline, sink)?;
        }
        if let Some(limit) = &self.limit {
            let figures =
                [("memory_limit_bytes", options.memory), ("memory_peak_bytes", limit.peak_bytes())];
            for (name, bytes) in figures {
                bytes.into_iter().for_each(|bytes| timeline.metric(name, bytes as f64, "B"));
            }
            warnings.extend((limit.kills() > 0).then(|| {
                "the kernel killed a process that needed more than --memory allows.".to_owned()
            }));
        }
        timeline.finish(0..end, &used, sink)?;

        let has_window = options.delay.is_some() || options.duration.is_some();
        let is_whole = options.io && !has_window && log.dropped == 0;
        let seen = is_whole.then_some(live.faults_seen);
        let lost = live.perf.as_ref().map(|perf| perf.lost(seen));
        let unreported = (seen.zip(lost).zip(live.faults_expected))
            .map_or(0, |((seen, lost), expected)| expected.saturating_sub(seen + lost));
        let lost = lost.unwrap_or(0) + live.bpf.as_ref().map_or(0, |bpf| bpf.lost());
        if unreported > (live.faults_seen / USUAL_UNREPORTED_ONE_IN).max(USUAL_UNREPORTED_FAULTS) {
            let sees_kernel = live.perf.as_ref().is_some_and(|perf| perf.sees_kernel);
            warnings.push(format!(
                "{unreported} more faults were taken by the kernel for the program, as for MAP_POPULATE or mlock{}, and have no rows.",
                if sees_kernel { "" } else { " or, which only root may see, inside read" }
            ));
        }
        warnings.extend(
            (lost > 0).then(|| format!("{lost} events were lost, so faults and I/O are too low.")),
        );
        let stats = [
            (Stat::LostEvents, lost),
            (Stat::EventsBeyondLimit, log.dropped + dropped_markers),
            (Stat::UnreportedFaults, unreported),
            (Stat::TracerFaults, tracer_faults),
            (Stat::ModulesChangedBeforeRead, live.executables.missed()),
            (Stat::FilesProbedLate, live.probes.attached_late),
            (Stat::KilledByMemoryLimit, self.limit.as_ref().map_or(0, |limit| limit.kills())),
        ];
        // A zero for lost events says that they were looked for.
        let is_told = |&(name, value): &_| value > 0 || options.io && name == Stat::LostEvents;
        let stats: Vec<_> = stats.into_iter().filter(is_told).map(StatCount::from).collect();
        sink.accept(Batch::Stats(&stats))?;

        live.bpf.iter_mut().for_each(|bpf| bpf.await_removal());
        // The kernel takes tens of milliseconds to take programs, buffers and watches away.
        let executables = std::mem::take(&mut live.executables);
        drop_in_background((live.perf.take(), live.bpf.take(), executables));
        Ok(warnings)
    }
}

fn edges(times: impl Iterator<Item = i64>) -> Edges {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times.dedup();
    times.into()
}

fn io_use(live: &Live, totals: Totals, edges: &Edges) -> ResourceUse {
    let [minor_faults, major_faults] =
        totals.faults.map(|faults| live.perf.is_some().then(|| faults.into_series()));
    let mut file_faults = totals.file_faults.unwrap_or_default();
    file_faults.iter_mut().for_each(|times| times.sort());
    let sees = live.bpf.as_ref().map(|bpf| bpf.sees).unwrap_or_default();
    let accounted = live.reads.as_ref().filter(|reads| !reads.readings.is_empty()).map(|reads| {
        let since_start =
            |&(time, total): &(u64, u64)| (time.wrapping_sub(live.origin) as i64, total);
        let readings: Vec<_> = reads.readings.iter().map(since_start).collect();
        let mut sums = Sums::new(edges);
        place_in_time(&readings, &file_faults)
            .into_iter()
            .for_each(|(at, bytes)| sums.add(at, bytes));
        sums
    });
    // A network or FUSE file system fills the page cache without any block request.
    let read_bytes = if !sees.requests {
        accounted
    } else if totals.block_reads.total() < totals.readahead.total() / 2 {
        Some(totals.readahead)
    } else {
        Some(totals.block_reads)
    };
    let (read_bytes, syscalls) =
        (read_bytes.map(Sums::into_series), sees.calls.then(|| totals.syscalls.into_series()));
    ResourceUse { minor_faults, major_faults, read_bytes, syscalls, ..ResourceUse::default() }
}
