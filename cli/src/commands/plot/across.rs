//! Latency, throughput and memory, with a row for each run.

use super::figures::{Figures, count_text, size_text, time_text};
use super::ranking::column;
use crate::render::chart::{COLOURS, Figure};
use crate::sessions::unless_removed;
use anyhow::{Result, ensure};
use memlens_store::{Catalog, Run, RunFile};

const MOST_RUNS: usize = 200;
const LATENCY: &str = COLOURS[0];
const THROUGHPUT: &str = COLOURS[3];
const MEMORY: &str = COLOURS[2];

pub fn picture<'a>(catalog: &Catalog, runs: &'a [Run]) -> Result<String> {
    let (earlier, runs) = runs.split_at(runs.len().saturating_sub(MOST_RUNS));
    let read = |run: &Run| Figures::read(run, &RunFile::open(catalog.store(), run.id)?);
    let read = |run: &'a Run| {
        unless_removed(catalog.store(), run.id, read(run).map(|row| (run, row))).transpose()
    };
    let (runs, rows): (Vec<_>, Vec<_>) = runs.iter().filter_map(read).collect::<Result<_>>()?;
    // Where all that is timed has a latency of its own, the wall time adds nothing.
    let is_inference = rows.iter().any(|it| it.ttft_ms.or(it.tbt_ms).is_some())
        && rows.iter().all(|it| it.loads.is_none());
    let milliseconds = |ms: f64| time_text(ms * 1e6);
    let rate = |it: &Figures| Some(it.loads? / it.wall_ns? * 1e9);
    let columns = vec![
        column("First token", LATENCY, &rows, |it| it.ttft_ms, milliseconds),
        column("Between tokens", LATENCY, &rows, |it| it.tbt_ms, milliseconds),
        column("Wall time", LATENCY, &rows, |it| it.wall_ns.filter(|_| !is_inference), time_text),
        column("Memory cost", LATENCY, &rows, |it| it.cost_ns, time_text),
        column("Tokens/s", THROUGHPUT, &rows, |it| it.tokens_per_s, |it| format!("{it:.1}")),
        column("Loads/s", THROUGHPUT, &rows, rate, count_text),
        column("Process peak", MEMORY, &rows, |it| it.peak_process_bytes, size_text),
        column("System peak", MEMORY, &rows, |it| it.peak_system_bytes, size_text),
        column("Footprint", MEMORY, &rows, |it| it.footprint_bytes, size_text),
        column("Energy", COLOURS[4], &rows, |it| it.energy_j, |it| format!("{it:.1} J")),
    ];
    ensure!(
        columns.iter().any(|column| column.bars.iter().any(Option::is_some)),
        "these runs have no times, results or memory figures to compare"
    );
    let label = |run: &Run| {
        format!("{}. {}", run.id, run.info.name.clone().unwrap_or_else(|| run.info.command_line()))
    };
    let mut figure = Figure::new("Latency, throughput and memory across runs");
    figure.bars(&runs.into_iter().map(label).collect::<Vec<_>>(), columns);
    let mut notes = vec!["Each column has its own scale. A dash is unknown.".to_owned()];
    notes.extend(rows.iter().any(|it| it.cost_ns.is_some()).then(|| {
        "Memory cost and footprint are modelled; wall time and loads/s include the tracer's slowdown."
            .into()
    }));
    notes.extend(
        (!earlier.is_empty()).then(|| format!("{} earlier runs are left out.", earlier.len())),
    );
    figure.caption(&notes.join(" "));
    Ok(figure.finish())
}
