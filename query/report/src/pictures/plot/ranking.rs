//! Bars for the lines, zones or phases that take the most.

use crate::error::Result;
use crate::pictures::canvas::Canvas;
use crate::pictures::chart::{BarColumn, COLOURS};
use crate::sheet::Kind::{Bytes, Count, Nanoseconds};
use crate::wording::{UNKNOWN, file_name, provenance};
use memlens_rows::names::short_name;
use memlens_rows::{LineMeasures, Measures, Phase, Totals, ZoneKind};
use memlens_store::{Catalog, Run, RunFile, Scope, ZoneFilter};
use std::cmp::Reverse;

const MOST_ROWS: usize = 12;
/// A line is left out if each of its bars would be this many times shorter than the longest.
const SMALLEST_BAR: u64 = 200;

/// Each of these says whether it drew anything.
pub fn lines(canvas: &mut Canvas, catalog: &Catalog, run: &Run) -> Result<bool> {
    let mut rows = catalog.lines(run.id, Scope::Project)?;
    let provenance = provenance(rows.iter().map(|row| &row.measures));
    rows.iter_mut().for_each(|row| row.measures = row.measures.charged().clone());
    let weight = |it: &Measures| {
        let waited = Totals::of([it]).fault_time_ns;
        [
            it.cost_ns.map(|ns| ns.saturating_add(it.other_ns())),
            it.l1_misses,
            it.time_ns,
            Some(waited),
            it.loads(),
        ]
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
        row.function
            .as_ref()
            .map_or(place.clone(), |function| format!("{place} · {}", short_name(function)))
    };
    let labels: Vec<_> = rows.iter().map(label).collect();
    let rows: Vec<_> = rows.into_iter().map(|row| row.measures).collect();
    let in_faults = |it: &Measures| it.detail.faults.as_ref().map(|faults| faults.time_ns());
    canvas.heading("Costliest lines");
    canvas.bars(
        &labels,
        vec![
            BarColumn::of("Memory cost", COLOURS[1], Nanoseconds, &rows, |it| it.cost_ns),
            BarColumn::of("CPU time", COLOURS[0], Nanoseconds, &rows, |it| it.time_ns),
            BarColumn::of("Other memory time", COLOURS[1], Nanoseconds, &rows, |it| {
                Some(it.other_ns()).filter(|&ns| ns > 0)
            }),
            BarColumn::of("In page faults", COLOURS[1], Nanoseconds, &rows, in_faults),
            BarColumn::of("Loads", COLOURS[3], Count, &rows, |it| it.loads()),
            BarColumn::of("L1 misses", COLOURS[4], Count, &rows, |it| it.l1_misses),
            BarColumn::of("Footprint", COLOURS[2], Bytes, &rows, |it| it.footprint_bytes),
        ],
    );
    canvas.caption(&provenance);
    Ok(true)
}

pub fn zones(canvas: &mut Canvas, file: &RunFile) -> Result<bool> {
    let mut rows = file.zone_totals(&ZoneFilter::default())?;
    rows.retain(|row| row.kind != ZoneKind::Phase && row.total_ns.is_some());
    rows.sort_by_cached_key(|row| (Reverse((row.self_ns, row.total_ns)), row.name.clone()));
    rows.truncate(MOST_ROWS);
    if rows.is_empty() {
        return Ok(false);
    }
    canvas.heading("Longest zones and operators");
    canvas.bars(
        &rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>(),
        vec![
            BarColumn::of("Self time", COLOURS[1], Nanoseconds, &rows, |it| it.self_ns),
            BarColumn::of("Total time", COLOURS[0], Nanoseconds, &rows, |it| it.total_ns),
            BarColumn::of("Calls", COLOURS[3], Count, &rows, |it| it.calls),
        ],
    );
    Ok(true)
}

pub fn phases(canvas: &mut Canvas, mut rows: Vec<Phase>) -> bool {
    rows.retain(|row| row.duration_ns.is_some());
    rows.sort_by_key(|row| Reverse(row.duration_ns));
    rows.truncate(MOST_ROWS);
    if rows.is_empty() {
        return false;
    }
    canvas.heading("Longest phases");
    canvas.bars(
        &rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>(),
        vec![
            BarColumn::of("Wall time", COLOURS[0], Nanoseconds, &rows, |it| it.duration_ns),
            BarColumn::of("CPU time", COLOURS[0], Nanoseconds, &rows, |it| it.cpu_ns),
            BarColumn::of("Waiting for I/O", COLOURS[1], Nanoseconds, &rows, |it| it.io_wait_ns),
            BarColumn::of("Read", COLOURS[2], Bytes, &rows, |it| it.read_bytes),
        ],
    );
    canvas.caption("Each column has its own scale.");
    true
}
