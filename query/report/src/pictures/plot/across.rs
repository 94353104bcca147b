//! Latency, throughput and memory, with a row for each run.

use crate::error::{Error, Result};
use crate::figures::RunFigures;
use crate::pictures::canvas::Canvas;
use crate::pictures::chart::{BarColumn, COLOURS, WIDTH};
use crate::sheet::Kind::{Bytes, Count, Nanoseconds, Real};
use crate::wording::seconds_text;
use memlens_store::Run;

pub const MOST_RUNS: usize = 200;
const LATENCY: &str = COLOURS[0];
const THROUGHPUT: &str = COLOURS[3];
const MEMORY: &str = COLOURS[2];

/// `earlier` runs are left out.
pub fn picture(runs: Vec<(&Run, RunFigures)>, earlier: usize) -> Result<String> {
    let (runs, rows): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    // Where all that is timed has a latency of its own, the wall time adds nothing.
    let is_inference = rows.iter().any(|it| it.ttft_ms.or(it.tbt_ms).is_some())
        && rows.iter().all(|it| it.loads.is_none());
    let milliseconds = Real(|ms| seconds_text(ms / 1e3));
    let wall = |it: &RunFigures| it.wall_ns.filter(|_| !is_inference);
    let rate = |it: &RunFigures| Some(it.loads? as f64 / it.wall_ns? as f64 * 1e9);
    let (tenths, joules) = (Real(|it| format!("{it:.1}")), Real(|it| format!("{it:.1} J")));
    let columns = vec![
        BarColumn::of("First token", LATENCY, milliseconds, &rows, |it| it.ttft_ms),
        BarColumn::of("Between tokens", LATENCY, milliseconds, &rows, |it| it.tbt_ms),
        BarColumn::of("Wall time", LATENCY, Nanoseconds, &rows, wall),
        BarColumn::of("Memory cost", LATENCY, Nanoseconds, &rows, |it| it.cost_ns),
        BarColumn::of("Tokens/s", THROUGHPUT, tenths, &rows, |it| it.tokens_per_s),
        BarColumn::of("Loads/s", THROUGHPUT, Count, &rows, rate),
        BarColumn::of("Process peak", MEMORY, Bytes, &rows, |it| it.peak_process_bytes),
        BarColumn::of("System peak", MEMORY, Bytes, &rows, |it| it.peak_system_bytes),
        BarColumn::of("Footprint", MEMORY, Bytes, &rows, |it| it.footprint_bytes),
        BarColumn::of("Energy", COLOURS[4], joules, &rows, |it| it.energy_j),
    ];
    if columns.iter().all(BarColumn::is_empty) {
        return Err(Error::NothingToCompare);
    }
    let label = |run: &Run| {
        format!("{}. {}", run.id, run.info.name.clone().unwrap_or_else(|| run.info.command_line()))
    };
    let mut canvas = Canvas::titled(WIDTH, "Latency, throughput and memory across runs");
    canvas.bars(&runs.into_iter().map(label).collect::<Vec<_>>(), columns);
    let mut notes = vec!["Each column has its own scale. A dash is unknown.".to_owned()];
    notes.extend(rows.iter().any(|it| it.cost_ns.is_some()).then(|| {
        "Memory cost and footprint are modelled; wall time and loads/s include the tracer's slowdown."
            .into()
    }));
    notes.extend((earlier > 0).then(|| format!("{earlier} earlier runs are left out.")));
    canvas.caption(&notes.join(" "));
    Ok(canvas.finish())
}
