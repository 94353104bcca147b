//! Bars for the lines, zones or phases that take the most.

use super::figures::{count_text, size_text, time_text};
use crate::describe::{self, UNKNOWN, file_name, known_count};
use crate::render::chart::{Bar, BarColumn, COLOURS, Figure};
use anyhow::Result;
use memlens_rows::Totals;
use memlens_rows::{LineMeasures, Measures, Phase};
use memlens_store::{Catalog, Run, RunFile, Scope, ZoneFilter};
use std::cmp::Reverse;

const MOST_ROWS: usize = 12;
/// A line is left out if each of its bars would be this many times shorter than the longest.
const SMALLEST_BAR: u64 = 200;

pub fn column<T>(
    title: &'static str,
    colour: &'static str,
    rows: &[T],
    value: impl Fn(&T) -> Option<f64>,
    text: impl Fn(f64) -> String,
) -> BarColumn {
    let bar = |row| value(row).map(|value| Bar { value, text: text(value) });
    BarColumn { title, colour, bars: rows.iter().map(bar).collect() }
}

fn real(count: Option<u64>) -> Option<f64> {
    count.map(|count| count as f64)
}

/// Each of these says whether it drew anything.
pub fn lines(figure: &mut Figure, catalog: &Catalog, run: &Run) -> Result<bool> {
    let mut rows = catalog.lines(run.id, Scope::Project)?;
    let provenance = describe::provenance(rows.iter().map(|row| &row.measures));
    let weight = |it: &Measures| {
        let waited = Totals::of([it]).fault_time_ns;
        [it.cost_ns, it.l1_misses, it.time_ns, Some(waited), Some(it.loads)]
            .map(|it| it.unwrap_or(0))
    };
    rows.sort_by_key(|row| Reverse(weight(&row.measures)));
    let largest = |at: usize| rows.iter().map(|row| weight(&row.measures)[at]).max().unwrap_or(0);
    let least: [u64; 5] = std::array::from_fn(|at| largest(at) / SMALLEST_BAR);
    rows.retain(|row| weight(&row.measures).iter().zip(least).any(|(&own, least)| own > least));
    rows.truncate(MOST_ROWS);
    if rows.is_empty() {
        return Ok(false);
    }
    let (files, modules) = (catalog.files(run.id)?, catalog.modules(run.id)?);
    let label = |row: &LineMeasures| {
        let file = files.iter().find(|file| Some(file.id) == row.file);
        let module = modules.iter().find(|module| module.id == row.module);
        let place = match file.zip(row.line) {
            Some((file, line)) => format!("{}:{line}", file_name(&file.path)),
            None => module.map_or(UNKNOWN, |module| file_name(&module.path)).into(),
        };
        row.function.as_ref().map_or(place.clone(), |function| format!("{place} · {function}"))
    };
    let labels: Vec<_> = rows.iter().map(label).collect();
    let rows: Vec<_> = rows.into_iter().map(|row| row.measures).collect();
    let in_faults = |it: &Measures| real(it.detail.faults.as_ref().map(|faults| faults.time_ns()));
    figure.heading("Costliest lines");
    figure.bars(
        &labels,
        vec![
            column("Memory cost", COLOURS[1], &rows, |it| real(it.cost_ns), time_text),
            column("CPU time", COLOURS[0], &rows, |it| real(it.time_ns), time_text),
            column("In page faults", COLOURS[1], &rows, in_faults, time_text),
            column("Loads", COLOURS[3], &rows, |it| real(known_count(it, it.loads)), count_text),
            column("L1 misses", COLOURS[4], &rows, |it| real(it.l1_misses), count_text),
            column("Footprint", COLOURS[2], &rows, |it| real(it.footprint_bytes), size_text),
        ],
    );
    figure.caption(&provenance);
    Ok(true)
}

pub fn zones(figure: &mut Figure, file: &RunFile) -> Result<bool> {
    let mut rows = file.zone_totals(&ZoneFilter::default())?;
    rows.retain(|row| row.kind != "phase" && row.total_ns.is_some());
    rows.sort_by_cached_key(|row| (Reverse((row.self_ns, row.total_ns)), row.name.clone()));
    rows.truncate(MOST_ROWS);
    if rows.is_empty() {
        return Ok(false);
    }
    figure.heading("Longest zones and operators");
    figure.bars(
        &rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>(),
        vec![
            column("Self time", COLOURS[1], &rows, |it| real(it.self_ns), time_text),
            column("Total time", COLOURS[0], &rows, |it| real(it.total_ns), time_text),
            column("Calls", COLOURS[3], &rows, |it| Some(it.calls as f64), count_text),
        ],
    );
    Ok(true)
}

pub fn phases(figure: &mut Figure, mut rows: Vec<Phase>) -> bool {
    rows.retain(|row| row.duration_ns.is_some());
    rows.sort_by_key(|row| Reverse(row.duration_ns));
    rows.truncate(MOST_ROWS);
    if rows.is_empty() {
        return false;
    }
    figure.heading("Longest phases");
    figure.bars(
        &rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>(),
        vec![
            column("Wall time", COLOURS[0], &rows, |it| real(it.duration_ns), time_text),
            column("CPU time", COLOURS[0], &rows, |it| real(it.cpu_ns), time_text),
            column("Waiting for I/O", COLOURS[1], &rows, |it| real(it.io_wait_ns), time_text),
            column("Read", COLOURS[2], &rows, |it| real(it.read_bytes), size_text),
        ],
    );
    figure.caption("Each column has its own scale.");
    true
}
