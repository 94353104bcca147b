//! Turns what the monitor gathered into rows, once the run is over.

use super::live::Live;
use super::replay::{Replay, Tally};
use super::storage_reads::place_in_time;
use super::{Code, Monitor, lock};
use crate::Target;
use crate::timeline::ledger::{Curve, Ledger, Series, union};
use crate::timeline::markers::{Said, Scanner};
use memlens_store::rows::{RunInfo, Stat};
use memlens_store::{Batch, Sink, SinkError};

impl Monitor<'_> {
    /// Returns warnings. `lists_threads` is for a run whose threads nobody else describes.
    pub fn finish(
        mut self,
        info: &RunInfo,
        mut code: Code<'_>,
        lists_threads: bool,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>, SinkError> {
        let had_terminal = self.relay.as_ref().is_some_and(|relay| relay.feigns_terminal);
        let relayed = self.relay.take().map(|relay| relay.finish()).unwrap_or_default();
        let was_in_vain = had_terminal && relayed.iter().all(|scanner| scanner.said.is_empty());
        let (live, options) = (&mut *lock(&self.live), self.options);
        let (origin, end) = (live.origin, info.wall_ns.unwrap_or(0) as i64);
        code.executables = std::mem::take(&mut live.executables);
        let markers = &options.phases.markers;
        let mut replay =
            Replay::new(origin, &mut code, &live.caches, &live.planter.probes, markers);
        replay.awaits_exec = live.perf.is_some() && matches!(options.target, Target::Command(_));
        replay.run(std::mem::take(&mut live.log.events), options.io, sink)?;
        let last = end.min(live.log.window.end.saturating_sub(origin).min(i64::MAX as u64) as i64);
        let threads = replay.threads.finish(last);
        replay.flush(options.io, sink)?;
        if lists_threads {
            sink.accept(Batch::Threads(&threads))?;
        }
        let Replay { threads, mut timeline, tally, scanners, .. } = replay;
        sink.accept(Batch::Modules(&code.added_rows()))?;

        let dropped_markers: u64 = relayed.iter().map(|scanner| scanner.dropped).sum();
        for (time, said) in best_timed(relayed, scanners, origin) {
            timeline.hear(time.min(end), said);
        }
        let tracer_faults = tally.tracer_faults;
        let mut ledger = if options.io { ledger(live, tally) } else { Ledger::default() };
        if live.perf.is_some() {
            ledger.cpu_ns = Some(Curve::of_intervals(&threads.running));
            if options.io && live.is_traced {
                let cpu_ns: i64 = threads.running.iter().map(|span| span.end - span.start).sum();
                timeline.metric("traced_cpu_ns", cpu_ns as f64, "ns");
            }
            ledger.io_wait_ns =
                options.io.then(|| Curve::of_intervals(&union(threads.waiting_for_io)));
        }
        let mut warnings = std::mem::take(&mut live.warnings);
        warnings.extend(live.planter.warnings());
        warnings.extend(was_in_vain.then(|| {
            "no marker was printed. To look for them, the program's output went to a pseudo-terminal, \
             which it may have noticed; --no-markers prevents that."
                .to_owned()
        }));
        if let Some(sampler) = self.sampler.take() {
            let readings = sampler.finish();
            warnings.extend(readings.warnings());
            ledger.energy_j = readings.emit(end, &mut timeline, sink)?;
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
        timeline.finish(0..end, &ledger, sink)?;

        let is_whole = options.io
            && options.delay.is_none()
            && options.duration.is_none()
            && live.log.dropped == 0;
        let seen = is_whole.then_some(live.faults_seen);
        let lost = live.perf.as_mut().map(|perf| perf.lost(seen));
        let unreported = (seen.zip(lost).zip(live.faults_expected))
            .map_or(0, |((seen, lost), expected)| expected.saturating_sub(seen + lost));
        let lost = lost.unwrap_or(0) + live.bpf.as_ref().map_or(0, |bpf| bpf.lost());
        if unreported > (live.faults_seen / 100).max(50) {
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
            ("lost_events", lost),
            ("events_beyond_limit", live.log.dropped + dropped_markers),
            ("unreported_faults", unreported),
            ("tracer_faults", tracer_faults),
            ("files_probed_late", live.planter.planted_late),
            ("killed_by_memory_limit", self.limit.as_ref().map_or(0, |limit| limit.kills())),
        ];
        // A zero for lost events says that they were looked for.
        let stats = stats
            .into_iter()
            .filter(|&(name, value)| value > 0 || options.io && name == "lost_events");
        let stats: Vec<_> = stats.map(|(name, value)| Stat { name: name.into(), value }).collect();
        sink.accept(Batch::Stats(&stats))?;

        // The kernel takes tens of milliseconds to take programs and buffers away.
        let attached = (live.perf.take(), std::mem::replace(&mut live.bpf, Err(String::new())));
        std::thread::spawn(move || drop(attached));
        Ok(warnings)
    }
}

/// The relay sees all that is printed, but a little late. eBPF sees only the start of a long
/// write, but at the moment of the call.
fn best_timed(relayed: Vec<Scanner>, written: [Scanner; 2], origin: u64) -> Vec<(i64, Said)> {
    let merged = |scanners: Vec<Scanner>, origin: i64| {
        let said = scanners.into_iter().flat_map(|scanner| scanner.said);
        let mut said: Vec<_> = said.map(|(time, said)| (time - origin, said)).collect();
        said.sort_by_key(|(time, _)| *time);
        said
    };
    let is_relayed = !relayed.is_empty();
    let (relayed, written) = (merged(relayed, origin as i64), merged(written.into(), 0));
    if is_relayed && relayed.len() != written.len() { relayed } else { written }
}

fn ledger(live: &Live, mut tally: Tally) -> Ledger {
    let series = |amounts: &mut dyn Iterator<Item = (i64, u64)>| {
        let mut series = Series::default();
        amounts.for_each(|(time, amount)| series.add(time, amount));
        series
    };
    let [minor_faults, major_faults] = tally.faults.map(|mut times| {
        times.sort();
        live.perf.is_some().then(|| series(&mut times.into_iter().map(|time| (time, 1))))
    });
    tally.file_faults.iter_mut().for_each(|times| times.sort());
    let sees = live.bpf.as_ref().map(|bpf| bpf.sees).unwrap_or_default();
    let accounted = live.reads.as_ref().filter(|reads| !reads.readings.is_empty()).map(|reads| {
        let since_start =
            |&(time, total): &(u64, u64)| (time.wrapping_sub(live.origin) as i64, total);
        let readings: Vec<_> = reads.readings.iter().map(since_start).collect();
        series(&mut place_in_time(&readings, &tally.file_faults).into_iter())
    });
    // A network or FUSE file system fills the page cache without any block request.
    let read_bytes = match sees.requests {
        true if tally.block_reads.total() < tally.readahead.total() / 2 => Some(tally.readahead),
        true => Some(tally.block_reads),
        false => accounted,
    };
    let syscalls = sees.calls.then_some(tally.syscalls);
    Ledger { minor_faults, major_faults, read_bytes, syscalls, ..Ledger::default() }
}
