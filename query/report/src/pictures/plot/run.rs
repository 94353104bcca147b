//! The picture of one run: what it has over time, then what took the most.

use super::window::Window;
use super::{overlap, phases, ranking, sensors};
use crate::error::Result;
use crate::figures::RunFigures;
use crate::overlap::{Overlap, seconds};
use crate::pictures::canvas::Canvas;
use crate::pictures::chart::WIDTH;
use crate::text::trim_end;
use crate::wording::{bytes, duration, seconds_text};
use memlens_rows::{Phase, Stat};
use memlens_store::{Catalog, Run, RunFile};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PlotView {
    /// Whatever the run has
    #[default]
    Auto,
    /// Temperature, clocks, memory, load and power, with the phases shaded
    #[value(aliases = ["panels", "sensors", "counters"])]
    System,
    /// When the program computes, stalls and reads
    #[value(aliases = ["io", "timeline"])]
    Overlap,
    /// The costliest lines, or else the longest zones
    #[value(aliases = ["lines", "zones"])]
    Hotspots,
    /// Latency, throughput and memory across runs
    #[value(alias = "compare")]
    Runs,
}

/// `None` if the run has nothing for the view.
pub fn picture(
    catalog: &Catalog,
    run: &Run,
    file: &RunFile,
    view: PlotView,
    window: Window,
) -> Result<Option<String>> {
    let name = run.info.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
    let mut canvas = Canvas::titled(WIDTH, &format!("Run {}{name}", run.id));
    canvas.caption(&trim_end(&run.info.command_line(), 140));
    let results = results(run, &RunFigures::read(run, file)?);
    canvas.caption(&results.join(" · "));

    let has_timeline =
        view != PlotView::Hotspots && timeline(&mut canvas, catalog, run, file, view, window)?;
    let mut has_any = has_timeline;
    // Phases that come with no timeline, as in Flash-SLiM's reports, still have their waits.
    let phases = file.table::<Phase>()?;
    let has_waits = phases.iter().any(|phase| phase.io_wait_ns.is_some());
    if view == PlotView::Auto && (has_waits || !has_timeline)
        || view == PlotView::Overlap && has_waits
    {
        has_any |= ranking::phases(&mut canvas, phases);
    }
    if matches!(view, PlotView::Auto | PlotView::Hotspots) {
        has_any |= ranking::lines(&mut canvas, catalog, run)?;
        has_any |= ranking::zones(&mut canvas, file)?;
    }
    Ok(has_any.then(|| canvas.finish()))
}

fn results(run: &Run, figures: &RunFigures) -> Vec<String> {
    let all = [
        figures.ttft_ms.map(|ms| format!("first token {}", seconds_text(ms / 1e3))),
        figures.tbt_ms.map(|ms| format!("{} between tokens", seconds_text(ms / 1e3))),
        figures.tokens_per_s.map(|rate| format!("{rate:.1} tokens/s")),
        figures.wall_ns.map(|ns| format!("wall time {}", duration(ns))),
        figures.cost_ns.map(|ns| format!("memory cost {}", duration(ns))),
        figures.footprint_bytes.map(|size| format!("footprint {}", bytes(size))),
        figures.energy_j.map(|joules| format!("{joules:.1} J")),
        run.info.exit_code.filter(|&code| code != 0).map(|code| format!("exit status {code}")),
    ];
    all.into_iter().flatten().collect()
}

/// Says whether it drew anything.
fn timeline(
    canvas: &mut Canvas,
    catalog: &Catalog,
    run: &Run,
    file: &RunFile,
    view: PlotView,
    window: Window,
) -> Result<bool> {
    let counters = if view == PlotView::Overlap { Vec::new() } else { file.readings()? };
    let lives = if view == PlotView::System { Vec::new() } else { file.thread_lives()? };
    if counters.is_empty() && lives.is_empty() {
        return Ok(false);
    }
    let wall_ns = run.info.wall_ns.unwrap_or(0).try_into().unwrap_or(i64::MAX);
    let ends = counters.iter().flat_map(|it| it.points.first().into_iter().chain(it.points.last()));
    let ends = ends.map(|point| point.0).chain(lives.iter().map(|life| life.span.end));
    let (first, last) = ends.fold((0, wall_ns), |(first, last), it| (it.min(first), it.max(last)));
    // A single reading has no length of its own.
    let time =
        window.of(seconds(&(first..if last > first { last } else { first + 1_000_000_000 })))?;

    let mut spans = Vec::new();
    let mut notes = Vec::new();
    // Such phases have lengths but no times, so they would shade the wrong readings.
    let stats = catalog.stats(run.id)?;
    if stats.iter().any(|stat| stat.name == Stat::ZonesLaidEndToEnd && stat.value > 0) {
        notes.push("The phases have no times of their own, and are not shaded.".to_owned());
    } else {
        for (name, ns) in file.phase_spans()? {
            let end = if ns.end >= i64::MAX as u64 { f64::INFINITY } else { ns.end as f64 / 1e9 };
            spans.push((name, ns.start as f64 / 1e9..end));
        }
    }
    let mut timeline = canvas.timeline(time.clone(), phases::bands(&spans));
    let (panels, left_out) = sensors::panels(&counters);
    panels.into_iter().for_each(|panel| timeline.panel(panel));
    notes.extend(
        (!counters.is_empty())
            .then(|| "Readings are sampled; a break in a line is a gap in them.".into()),
    );
    notes.extend((first < 0).then(|| "Times below zero are the idle baseline.".into()));
    notes.extend((left_out > 0).then(|| format!("{left_out} more counters are not drawn.")));
    if !lives.is_empty() {
        let (absences, requests) = (file.absences()?, file.block_requests()?);
        let overlap = Overlap::recorded(wall_ns, &lives, &absences, &requests);
        let during = time.start.max(0.0)..time.end;
        overlap::lanes(&mut timeline, "Compute and I/O", &overlap, &during);
        overlap::traffic(file, &during)?.into_iter().for_each(|panel| timeline.panel(panel));
        notes.push("Lanes are measured. Compute: a thread runs. Stall: none does, and one waits for storage. \
             In the rest, threads sleep or wait for a processor.".into());
        notes.extend((requests.is_empty() && overlap.storage.seconds() > 0.0).then(|| {
            "No block requests were seen, so storage shows only while a thread waits for it.".into()
        }));
    }
    timeline.finish();
    canvas.caption(&notes.join(" "));
    Ok(true)
}
