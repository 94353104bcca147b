//! The report by phase, and the costliest lines of phases and operators.

use super::{Frame, Sheet};
use crate::describe::{self, Paths, UNKNOWN, or_unknown};
use crate::render::{Fit, Heading, Output, Table, number, string};
use anyhow::Result;
use memlens_report::slice::Slice;
use memlens_report::wording::{bytes, count, duration, fault_lines};
use memlens_rows::{LineMeasures, Measures, Phase};
use memlens_store::{Catalog, Filter, OPERATOR_FIGURES, Run, RunFile, ZoneFilter};
use std::collections::HashMap;
use std::io;

const LINES_PER_ROW: usize = 3;
/// So many rows have their costliest lines printed under the table.
const EXPLAINED_ROWS: usize = 6;

struct Row {
    phase: Phase,
    spans: Option<u64>,
    memory: Option<Measures>,
}

/// For each phase or operator, its costliest lines: the place, and its figures in words.
#[derive(Default)]
pub struct Costliest(HashMap<String, Vec<(String, String)>>);

impl Costliest {
    pub fn read(catalog: &Catalog, file: &RunFile, run: &Run, kind: &str) -> Result<Self> {
        if run.totals == Default::default() {
            return Ok(Self::default());
        }
        let files: HashMap<_, _> =
            catalog.files(run.id)?.into_iter().map(|file| (file.id, file.path)).collect();
        let paths = Paths::new();
        let describe = |row: LineMeasures| {
            let line = row.file.and_then(|file| files.get(&file)).zip(row.line);
            let place = line.map(|(path, line)| format!("{}:{line}", paths.short(path)));
            let cost = row
                .measures
                .cost_ns
                .filter(|&cost| cost > 0)
                .map(|cost| format!("memory cost {}", duration(cost)));
            let faults = row
                .measures
                .detail
                .faults
                .iter()
                .flat_map(|faults| fault_lines(faults).into_iter().next());
            let figures: Vec<_> = cost.into_iter().chain(faults).collect();
            let accesses = || {
                format!(
                    "{} accesses",
                    count(row.measures.loads.saturating_add(row.measures.stores))
                )
            };
            let figures = if figures.is_empty() { accesses() } else { figures.join("; ") };
            (place.or(row.function).unwrap_or(UNKNOWN.into()), figures)
        };
        let zones = Slice::read(catalog, run.id, Filter::default())?.costliest_lines(
            file,
            kind,
            LINES_PER_ROW,
        )?;
        Ok(Self(
            zones
                .into_iter()
                .map(|(name, lines)| (name, lines.into_iter().map(describe).collect()))
                .collect(),
        ))
    }

    pub fn first(&self, name: &str) -> Option<&str> {
        Some(&self.0.get(name)?.first()?.0)
    }

    /// A paragraph for each of the first few names that have lines.
    pub fn write<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
        output: &mut Output,
    ) -> io::Result<()> {
        let known = names
            .filter_map(|name| Some((name, self.0.get(name).filter(|lines| !lines.is_empty())?)));
        known.take(if output.format.is_data() { 0 } else { EXPLAINED_ROWS }).try_for_each(
            |(name, lines)| {
                let lines: Vec<_> =
                    lines.iter().map(|(place, figures)| format!("{place} ({figures})")).collect();
                output.note(&format!("Costliest in {name}: {}.", lines.join(", ")))
            },
        )
    }
}

fn read(file: &RunFile, only: &[String]) -> Result<Vec<Row>> {
    let zones =
        file.zone_totals(&ZoneFilter::default())?.into_iter().filter(|zone| zone.kind == "phase");
    let spans: HashMap<_, _> = zones.map(|zone| (zone.name, zone.calls)).collect();
    let mut memory: HashMap<_, _> =
        file.zone_measures()?.into_iter().map(|row| (row.name, row.measures)).collect();
    let row = |phase: Phase| Row {
        spans: spans.get(&phase.name).copied(),
        memory: memory.remove(&*phase.name),
        phase,
    };
    let phases =
        file.phases()?.into_iter().filter(|phase| only.is_empty() || only.contains(&phase.name));
    Ok(phases.map(row).collect())
}

pub fn sheet(frame: &Frame<'_>, file: &RunFile, only: &[String]) -> Result<Sheet> {
    let rows = read(file, only)?;
    let table = table(&rows[..rows.len().min(frame.limit)]);
    Ok(Sheet {
        provenance: provenance(frame.run, &rows),
        table,
        rows: rows.len(),
        notes: Vec::new(),
    })
}

/// `only` are the phases to show, or none for all.
pub fn write(frame: Frame<'_>, catalog: &Catalog, only: &[String]) -> Result<()> {
    let file = RunFile::open(catalog.store(), frame.run.id)?;
    let rows = read(&file, only)?;
    let (costliest, results) =
        (Costliest::read(catalog, &file, frame.run, "phase")?, file.results()?);
    let shown = &rows[..rows.len().min(frame.limit)];
    frame.output.write(|output| {
        if output.format.is_data() {
            output.data(&columns(), shown.iter().map(|row| values(row, &costliest)))?;
        } else if rows.is_empty() {
            output.prose(&describe::title(frame.run))?;
        } else {
            let mut heading = vec![describe::title(frame.run)];
            let results = results.iter().filter_map(|metric| headline(&metric.name, metric.value));
            heading.extend(results.reduce(|all, next| format!("{all} · {next}")));
            heading.push(provenance(frame.run, &rows));
            output.heading(&heading)?;
            output.table(table(shown))?;
        }
        let mut longest: Vec<_> = shown.iter().map(|row| &row.phase).collect();
        longest.sort_by_key(|phase| std::cmp::Reverse(phase.duration_ns));
        costliest.write(longest.into_iter().map(|phase| &*phase.name), output)?;
        let none = "The run has no phases. They come from USDT probes, printed markers and --phase-function; \
                    `memlens record --help` lists the options.";
        let note = if rows.is_empty() { Some(none.into()) } else { frame.omission(rows.len()) };
        note.iter().chain(&frame.notes).try_for_each(|note| output.note(note))
    })
}

fn joules(energy: f64) -> String {
    if energy < 1.0 { format!("{:.1} mJ", energy * 1e3) } else { format!("{energy:.2} J") }
}

fn headline(name: &str, value: f64) -> Option<String> {
    let milliseconds = || duration((value * 1e6) as u64);
    Some(match name {
        "ttft_ms" => format!("first token after {}", milliseconds()),
        "tbt_ms" => format!("{} between tokens", milliseconds()),
        "energy_j" => format!("{} in all", joules(value)),
        "energy_per_token_j" => format!("{} a token", joules(value)),
        _ => return None,
    })
}

fn provenance(run: &Run, rows: &[Row]) -> String {
    let any = |test: fn(&Row) -> bool| rows.iter().any(test);
    let sentences = [
        (true, "Figures are measured, over all threads, and include the phases inside."),
        (
            any(|row| row.phase.io_wait_ns.is_some()),
            "I/O wait is the time in which some thread waited for a device.",
        ),
        (
            any(|row| row.phase.energy_j.is_some()),
            "Energy is that of all programs together, interpolated between readings. From RAPL's packages, it leaves out the rest of the machine.",
        ),
        (
            run.info.source == "trace",
            "Times include the tracer's slowdown; --source none has none.",
        ),
        (
            any(|row| row.memory.is_some()),
            "Footprint and memory cost are modelled from sampled accesses.",
        ),
    ];
    sentences
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, sentence)| *sentence)
        .collect::<Vec<_>>()
        .join(" ")
}

/// A phase has an operator's figures, apart from a device's times.
fn columns() -> Vec<&'static str> {
    let [_device_kernel, _device_firmware, measured @ ..] = OPERATOR_FIGURES;
    let modelled = ["loads", "stores", "footprint_bytes", "cost_ns", "costliest_line"];
    [&["name", "spans", "duration_ns"][..], &measured, &modelled].concat()
}

fn values(row: &Row, costliest: &Costliest) -> Vec<memlens_store::sql::Value> {
    let Phase {
        duration_ns,
        cpu_ns,
        io_wait_ns,
        minor_faults,
        major_faults,
        read_bytes,
        syscalls,
        ..
    } = row.phase;
    let counts = [
        row.spans,
        duration_ns,
        cpu_ns,
        io_wait_ns,
        minor_faults,
        major_faults,
        read_bytes,
        syscalls,
    ];
    let memory = row
        .memory
        .as_ref()
        .map_or([None; 4], |it| [Some(it.loads), Some(it.stores), it.footprint_bytes, it.cost_ns]);
    ([string(Some(&row.phase.name))].into_iter().chain(counts.map(number)))
        .chain([number(row.phase.energy_j)])
        .chain(memory.map(number))
        .chain([string(costliest.first(&row.phase.name))])
        .collect()
}

fn table(rows: &[Row]) -> Table {
    let optional = [
        ("CPU", 9),
        ("I/O wait", 8),
        ("major", 7),
        ("minor", 3),
        ("read", 9),
        ("syscalls", 2),
        ("energy", 6),
        ("footprint", 4),
        ("cost", 5),
        ("spans", 1),
    ];
    let optional =
        optional.map(|(title, importance)| Heading::new(title, Fit::Number).optional(importance));
    let headings = [Heading::new("wall", Fit::Number)]
        .into_iter()
        .chain(optional)
        .chain([Heading::new("phase", Fit::TrimEnd)]);
    let cells = |Row { phase, spans, memory }: &Row| {
        vec![
            or_unknown(phase.duration_ns, duration),
            or_unknown(phase.cpu_ns, duration),
            or_unknown(phase.io_wait_ns, duration),
            or_unknown(phase.major_faults, count),
            or_unknown(phase.minor_faults, count),
            or_unknown(phase.read_bytes, bytes),
            or_unknown(phase.syscalls, count),
            or_unknown(phase.energy_j, joules),
            or_unknown(memory.as_ref().and_then(|memory| memory.footprint_bytes), bytes),
            or_unknown(memory.as_ref().and_then(|memory| memory.cost_ns), duration),
            or_unknown(*spans, count),
            phase.name.clone(),
        ]
    };
    Table { headings: headings.collect(), rows: rows.iter().map(cells).collect() }
        .without_columns_of(UNKNOWN)
}
