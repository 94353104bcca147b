//! The report by phase.

use super::costliest::Costliest;
use super::request::Request;
use crate::error::Result;
use crate::measures::{COST, CPU_TIME, ENERGY, FOOTPRINT, IO_WAIT, LOADS};
use crate::measures::{MAJOR_FAULTS, MINOR_FAULTS, READ, STORES, SYSCALLS};
use crate::sheet::Kind::{Count, Nanoseconds, Text};
use crate::sheet::{Sheet, Table, both, data};
use crate::subset::Subset;
use crate::wording::{duration, joules, run_title};
use memlens_rows::{Measures, Metric, Phase, ZoneKind, ZoneMeasures};
use memlens_store::{Run, RunFile, ZoneFilter};
use std::collections::HashMap;

const NO_PHASES: &str = "The run has no phases. They come from USDT probes, printed markers and \
    --phase-function; `memlens record --help` lists the options.";

struct Row {
    phase: Phase,
    spans: Option<u64>,
    memory: Option<Measures>,
}

/// Of the `subset`, only the phases count.
pub fn sheet(
    request: &Request<'_>,
    file: &RunFile,
    subset: &Subset,
    costliest: Costliest,
) -> Result<Sheet<'static>> {
    let rows = read(file, &subset.phase_names(file, request.run.id)?)?;
    let mut longest = Vec::from_iter(request.limit.first(&rows).iter().map(|row| &row.phase));
    longest.sort_by_key(|phase| std::cmp::Reverse(phase.duration_ns));
    let remarks = costliest.paragraphs(longest.into_iter().map(|phase| &phase.name));
    let (is_empty, provenance) = (rows.is_empty(), provenance(request.run, &rows));
    let table = Table::of(rows)
        .with(both("name", "phase", Text), |row| row.phase.name.clone())
        .with(both("spans", "spans", Count).optional(1), |row| row.spans)
        .with(both("duration_ns", "wall", Nanoseconds), |row| row.phase.duration_ns)
        .with(CPU_TIME, |row| row.phase.cpu_ns)
        .with(IO_WAIT, |row| row.phase.io_wait_ns)
        .with(MINOR_FAULTS, |row| row.phase.minor_faults)
        .with(MAJOR_FAULTS, |row| row.phase.major_faults)
        .with(READ, |row| row.phase.read_bytes)
        .with(SYSCALLS, |row| row.phase.syscalls)
        .with(ENERGY, |row| row.phase.energy_j)
        .with(LOADS.titled(""), |row| row.memory.as_ref()?.loads())
        .with(STORES.titled(""), |row| row.memory.as_ref()?.stores())
        .with(FOOTPRINT, |row| row.memory.as_ref()?.footprint_bytes)
        .with(COST.optional(5), |row| row.memory.as_ref()?.cost_ns)
        .with(data("costliest_line"), move |row| costliest.first(&row.phase.name))
        .order(&["wall", "CPU", "I/O wait", "major"], &["spans", "phase"])
        .hide_empty_columns(true);
    let mut sheet =
        Sheet::new(vec![run_title(request.run)], table.finish().limited(request.limit.rows()));
    if is_empty {
        return Ok(sheet.caveats([NO_PHASES]));
    }
    let results = file.table::<Metric>()?.into_iter().filter_map(headline);
    sheet.heading.extend(results.reduce(|all, next| format!("{all} · {next}")));
    Ok(sheet.with_provenance(provenance).remarks(remarks))
}

/// `only` are the phases to show, or none for all.
fn read(file: &RunFile, only: &[String]) -> Result<Vec<Row>> {
    let zones = file
        .zone_totals(&ZoneFilter::default())?
        .into_iter()
        .filter(|zone| zone.kind == ZoneKind::Phase);
    let spans: HashMap<_, _> = zones.map(|zone| (zone.name, zone.calls)).collect();
    let mut memory: HashMap<_, _> =
        file.table::<ZoneMeasures>()?.into_iter().map(|row| (row.name, row.measures)).collect();
    let row = |phase: Phase| Row {
        spans: spans.get(&phase.name).copied(),
        memory: memory.remove(&*phase.name),
        phase,
    };
    let phases =
        file.table::<Phase>()?.into_iter().filter(|it| only.is_empty() || only.contains(&it.name));
    Ok(phases.map(row).collect())
}

fn headline(Metric { name, value, .. }: Metric) -> Option<String> {
    let milliseconds = || duration((value * 1e6) as u64);
    Some(match &*name {
        "ttft_ms" => format!("first token after {}", milliseconds()),
        "tbt_ms" => format!("{} between tokens", milliseconds()),
        "energy_j" => format!("{} in all", joules(value)),
        "energy_per_token_j" => format!("{} a token", joules(value)),
        _ => return None,
    })
}

fn provenance(run: &Run, rows: &[Row]) -> String {
    let mut text =
        "Figures are measured, over all threads, and include the phases inside.".to_owned();
    if rows.iter().any(|row| row.phase.io_wait_ns.is_some()) {
        text += " I/O wait is the time in which some thread waited for a device.";
    }
    if rows.iter().any(|row| row.phase.energy_j.is_some()) {
        text += " Energy is that of all programs together, interpolated between readings. From \
                 RAPL's packages, it leaves out the rest of the machine.";
    }
    if run.info.source == "trace" {
        text += " Times include the tracer's slowdown; --source none has none.";
    }
    if rows.iter().any(|row| row.memory.is_some()) {
        text += " Footprint and memory cost are modelled from sampled accesses.";
    }
    text
}
