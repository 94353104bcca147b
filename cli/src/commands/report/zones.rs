//! The reports by zone and by operator.

use super::{Frame, Sheet};
use crate::describe::{self, Paths, UNKNOWN, or_unknown};
use crate::render::{Fit, Heading, Output, Table, number, string};
use anyhow::Result;
use memlens_report::wording::{bytes, count, duration, percent};
use memlens_rows::Measures;
use memlens_store::sql::Value;
use memlens_store::{OPERATOR_FIGURES, RunFile, ZoneFilter, ZoneTotal};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;

struct Row {
    zone: ZoneTotal,
    memory: Option<Measures>,
}

impl Row {
    fn mean_ns(&self) -> Option<u64> {
        self.zone.total_ns?.checked_div(self.zone.timed_calls)
    }

    fn figure(&self, key: &str) -> Option<f64> {
        self.zone.figures[OPERATOR_FIGURES.iter().position(|known| *known == key)?]
    }

    fn whole(&self, key: &str) -> Option<u64> {
        self.figure(key).map(|value| value.round() as u64)
    }

    /// What the rows are ranked by: the first of these that any of them has.
    fn keys(&self) -> [Option<u64>; 3] {
        [self.whole("device_kernel_ns"), self.zone.self_ns, self.zone.total_ns]
    }
}

pub struct Report {
    rows: Vec<Row>,
    filter: ZoneFilter,
    /// Which of [`Row::keys`] ranks them.
    key: usize,
}

pub fn write(frame: Frame<'_>, catalog: &memlens_store::Catalog, filter: ZoneFilter) -> Result<()> {
    let file = RunFile::open(catalog.store(), frame.run.id)?;
    let costliest = match filter.operators && !filter.each_call && !frame.output.format.is_data() {
        true => super::phases::Costliest::read(catalog, &file, frame.run, "op")?,
        false => Default::default(),
    };
    let report = Report::read(&file, filter)?;
    frame.output.write(|output| {
        report.write(&frame, output)?;
        costliest.write(report.rows.iter().take(frame.limit).map(|row| &*row.zone.name), output)?;
        frame.notes.iter().try_for_each(|note| output.note(note))
    })
}

impl Report {
    pub fn read(file: &RunFile, filter: ZoneFilter) -> Result<Self> {
        let is_whole = filter.tracks.is_empty()
            && filter.spans.is_empty()
            && filter.from_ns.or(filter.to_ns).is_none();
        let measures =
            if is_whole && !filter.each_call { file.zone_measures()? } else { Vec::new() };
        let mut memory: HashMap<_, _> =
            measures.into_iter().map(|row| (row.name, row.measures)).collect();
        let row = |zone: ZoneTotal| {
            let is_measured = ["zone", "op"].contains(&&*zone.kind);
            Row { memory: is_measured.then(|| memory.remove(&*zone.name)).flatten(), zone }
        };
        let mut rows: Vec<_> = file.zone_totals(&filter)?.into_iter().map(row).collect();
        let key = (0..2).find(|&key| rows.iter().any(|row| row.keys()[key].is_some())).unwrap_or(2);
        if !filter.each_call {
            rows.sort_by_key(|row| Reverse((row.keys()[key], row.zone.total_ns)));
        }
        Ok(Self { rows, filter, key })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn write(&self, frame: &Frame<'_>, output: &mut Output) -> io::Result<()> {
        let shown = &self.rows[..self.rows.len().min(frame.limit)];
        if output.format.is_data() {
            let names: Vec<_> = self.values(None).into_iter().map(|(name, _)| name).collect();
            let values = |row| self.values(Some(row)).into_iter().map(|(_, value)| value).collect();
            output.data(&names, shown.iter().map(values))?;
        } else if self.is_empty() {
            output.prose(&describe::title(frame.run))?;
        } else {
            output.heading(&self.heading(frame))?;
            output.table(self.table(shown))?;
        }
        let noun = if self.filter.operators { "operator" } else { "zone" };
        match (self.is_empty(), &frame.only) {
            (true, Some(_)) => output.note(&format!("No {noun} begins inside the filter.")),
            (true, None) => output.note(&format!(
                "The run has no {noun}s. They come from `import`, `capture`, `record --tracy` and a program's probes."
            )),
            _ => frame.omission(self.rows.len()).map_or(Ok(()), |note| output.note(&note)),
        }
    }

    /// `None` if there are no rows, or none but phases.
    pub fn sheet(&self, limit: usize) -> Option<Sheet> {
        self.rows.iter().any(|row| row.zone.kind != "phase").then(|| Sheet {
            provenance: self.provenance(),
            table: self.table(&self.rows[..self.rows.len().min(limit)]),
            rows: self.rows.len(),
            notes: Vec::new(),
        })
    }

    pub fn calls(&self) -> u64 {
        self.rows.iter().map(|row| row.zone.calls).fold(0, u64::saturating_add)
    }

    fn heading(&self, frame: &Frame<'_>) -> Vec<String> {
        let mut totals =
            describe::counted(self.calls(), if self.filter.operators { "call" } else { "zone" });
        if let Some(wall) = frame.run.info.wall_ns {
            totals += &format!(" in {}", duration(wall));
        }
        [describe::title(frame.run)]
            .into_iter()
            .chain(frame.only.clone())
            .chain([totals, self.provenance()])
            .collect()
    }

    fn provenance(&self) -> String {
        let mut provenance = String::from(match self.key {
            0 => {
                "Times are measured. A kernel time spans all cores of one chip, and is summed over chips that run side by side."
            }
            1 => "Times are measured. Self time leaves out the zones inside; totals overlap.",
            _ => "Times are measured. The file does not tell self time from total time.",
        });
        if self.rows.iter().any(|row| row.memory.is_some()) {
            provenance += " They include the tracer's slowdown. Loads are estimated from samples; \
                           footprints and cost (the time saved if every access hit L1) are \
                           modelled. All three include the zones inside.";
        }
        provenance
    }

    /// The columns of csv and json. Without a row, only their names count.
    fn values(&self, row: Option<&Row>) -> Vec<(&'static str, Value)> {
        let zone = row.map(|row| &row.zone);
        let of = |field: fn(&ZoneTotal) -> Option<u64>| number(zone.and_then(field));
        let mut values = vec![
            ("name", string(zone.map(|zone| &zone.name))),
            ("calls", of(|zone| Some(zone.calls))),
            ("total_ns", of(|zone| zone.total_ns)),
            ("self_ns", of(|zone| zone.self_ns)),
            ("mean_ns", number(row.and_then(Row::mean_ns))),
            ("max_ns", of(|zone| zone.max_ns)),
        ];
        if self.filter.each_call {
            values.push(("start_ns", number(zone.and_then(|zone| zone.first_start_ns))));
        }
        if !self.filter.operators {
            values.extend([
                ("kind", string(zone.map(|zone| &zone.kind))),
                ("file", string(zone.and_then(|zone| zone.file.as_ref()))),
                ("line", number(zone.and_then(|zone| zone.line))),
            ]);
        } else {
            values.push(("host_ns", of(|zone| zone.total_ns)));
            values.extend(
                OPERATOR_FIGURES.map(|key| (key, number(row.and_then(|row| row.figure(key))))),
            );
            values.extend(match self.filter.each_call {
                true => [
                    ("id", number(zone.and_then(|zone| zone.id))),
                    ("device", number(zone.and_then(|zone| zone.device))),
                ],
                false => [
                    ("devices", of(|zone| Some(zone.devices))),
                    ("busiest_device_ns", of(|zone| zone.busiest_device_ns)),
                ],
            });
        }
        let memory = |field: fn(&Measures) -> Option<u64>| {
            number(row.and_then(|row| field(row.memory.as_ref()?)))
        };
        values.extend([
            ("loads", memory(|memory| Some(memory.loads))),
            ("stores", memory(|memory| Some(memory.stores))),
            ("footprint_bytes", memory(|memory| memory.footprint_bytes)),
            ("cost_ns", memory(|memory| memory.cost_ns)),
            ("basis", string(row.and_then(|row| Some(row.memory.as_ref()?.basis.as_str())))),
        ]);
        values
    }

    fn table(&self, shown: &[Row]) -> Table {
        let any = |test: &dyn Fn(&Row) -> bool| self.rows.iter().any(test);
        let sum =
            self.rows.iter().filter_map(|row| row.keys()[self.key]).fold(0, u64::saturating_add);
        let has_kinds = any(&|row| row.zone.kind != self.rows[0].zone.kind);
        let (has_shares, on_device) = (self.key < 2 || self.filter.operators, self.key == 0);
        let (is_summed, paths) = (!self.filter.each_call, Paths::new());
        let time = |time: Option<u64>| or_unknown(time, duration);
        let figure = |title: &str, rank| Heading::new(title, Fit::Number).optional(rank);
        let cells = |row: &Row| {
            let (zone, memory) = (&row.zone, row.memory.as_ref());
            let place = zone.file.as_deref().map(|file| match zone.line {
                Some(line) => format!("{}:{line}", paths.short(file)),
                None => paths.short(file).into(),
            });
            let share = row.keys()[self.key].filter(|_| has_shares);
            vec![
                (
                    figure("start", 8),
                    or_unknown(zone.first_start_ns.filter(|_| !is_summed), |at| {
                        duration(at.unsigned_abs())
                    }),
                ),
                (figure("id", 7), or_unknown(zone.id, |id| id.to_string())),
                (figure("chip", 7), or_unknown(zone.device, |id| id.to_string())),
                (Heading::new("kernel", Fit::Number), time(row.whole("device_kernel_ns"))),
                (Heading::new("self", Fit::Number), time(zone.self_ns)),
                (figure("share", 6), or_unknown(share, |part| percent(part, sum))),
                (
                    figure("busiest chip", 4),
                    time(zone.busiest_device_ns.filter(|_| zone.devices > 1)),
                ),
                (figure("firmware", 2), time(row.whole("device_fw_ns"))),
                (
                    Heading::new(if on_device { "host" } else { "total" }, Fit::Number),
                    time(zone.total_ns),
                ),
                (figure("calls", 9), count(zone.calls)),
                (figure("mean", 3), time(row.mean_ns().filter(|_| is_summed && !on_device))),
                (figure("max", 1), time(zone.max_ns.filter(|_| is_summed && !on_device))),
                (figure("CPU", 5), time(row.whole("cpu_ns"))),
                (figure("I/O wait", 5), time(row.whole("io_wait_ns"))),
                (figure("minor", 2), or_unknown(row.whole("minor_faults"), count)),
                (figure("major", 4), or_unknown(row.whole("major_faults"), count)),
                (figure("read", 5), or_unknown(row.whole("read_bytes"), bytes)),
                (figure("syscalls", 2), or_unknown(row.whole("syscalls"), count)),
                (
                    figure("energy", 3),
                    or_unknown(row.figure("energy_j"), |joules| format!("{joules:.3} J")),
                ),
                (figure("loads", 7), or_unknown(memory, |memory| count(memory.loads))),
                (
                    figure("footprint", 7),
                    or_unknown(memory.and_then(|memory| memory.footprint_bytes), bytes),
                ),
                (figure("cost", 8), time(memory.and_then(|memory| memory.cost_ns))),
                (
                    Heading::new("kind", Fit::TrimEnd).optional(5),
                    if has_kinds { zone.kind.clone() } else { UNKNOWN.into() },
                ),
                (
                    Heading::new(
                        if self.filter.operators { "operator" } else { "zone" },
                        Fit::TrimEnd,
                    ),
                    zone.name.clone(),
                ),
                (Heading::new("line", Fit::TrimStart).optional(4), place.unwrap_or(UNKNOWN.into())),
            ]
        };
        let headings = cells(&self.rows[0]).into_iter().map(|(heading, _)| heading).collect();
        let rows = shown.iter().map(|row| cells(row).into_iter().map(|(_, cell)| cell).collect());
        Table { headings, rows: rows.collect() }.without_columns_of(UNKNOWN)
    }
}
