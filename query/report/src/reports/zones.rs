//! The reports by zone and by operator.

use super::costliest::Costliest;
use super::request::Request;
use crate::error::Result;
use crate::measures::{COST, CPU_TIME, ENERGY, FIRMWARE_TIME, FOOTPRINT, IO_WAIT, KERNEL_TIME};
use crate::measures::{LOADS, MAJOR_FAULTS, MINOR_FAULTS, READ, SHARE, STORES, SYSCALLS};
use crate::sheet::Kind::{Count, Nanoseconds, Number, Path, Text};
use crate::sheet::{Cell, Column, Sheet, Table, both, data, people};
use crate::wording::{counted, duration, file_and_line, run_title, short_path};
use memlens_rows::{Measures, ZoneKind, ZoneMeasures};
use memlens_store::{OPERATOR_FIGURES, RunFile, ZoneFilter, ZoneTotal};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Those of [`OPERATOR_FIGURES`].
const FIGURES: [Column; OPERATOR_FIGURES.len()] = [
    KERNEL_TIME,
    FIRMWARE_TIME,
    CPU_TIME.optional(5),
    IO_WAIT.optional(5),
    MINOR_FAULTS,
    MAJOR_FAULTS.optional(4),
    READ.optional(5),
    SYSCALLS,
    ENERGY.optional(3),
];
/// The titles of the times, which come before those figures.
const TIMES_FIRST: &[&str] = &[
    "start",
    "id",
    "chip",
    "kernel",
    "self",
    "share",
    "busiest chip",
    "firmware",
    "host",
    "total",
];

/// What ranks the rows: the first of these times that any of them has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RankedBy {
    Kernel,
    Own,
    Total,
}

struct Row {
    zone: ZoneTotal,
    memory: Option<Measures>,
}

impl Row {
    fn figure(&self, name: &str) -> Option<f64> {
        self.zone.figures[OPERATOR_FIGURES.iter().position(|known| *known == name)?]
    }

    fn time(&self, kind: RankedBy) -> Option<u64> {
        match kind {
            RankedBy::Kernel => self.figure("device_kernel_ns").map(|ns| ns.round() as u64),
            RankedBy::Own => self.zone.self_ns,
            RankedBy::Total => self.zone.total_ns,
        }
    }

    fn place(&self) -> Option<String> {
        let file = self.zone.file.as_deref();
        file_and_line(file, self.zone.line).or(file.map(|file| short_path(file).into()))
    }
}

pub struct Zones {
    rows: Vec<Row>,
    filter: ZoneFilter,
    ranked_by: RankedBy,
}

impl Zones {
    pub fn read(file: &RunFile, filter: ZoneFilter) -> Result<Self> {
        let is_whole = filter.tracks.is_empty()
            && filter.spans.is_empty()
            && filter.from_ns.or(filter.to_ns).is_none();
        let measures =
            if is_whole && !filter.each_call { file.table::<ZoneMeasures>()? } else { Vec::new() };
        let mut memory: HashMap<_, _> =
            measures.into_iter().map(|row| (row.name, row.measures)).collect();
        let row = |zone: ZoneTotal| {
            let is_measured = matches!(zone.kind, ZoneKind::Zone | ZoneKind::Operator);
            Row { memory: is_measured.then(|| memory.remove(&*zone.name)).flatten(), zone }
        };
        let mut rows: Vec<_> = file.zone_totals(&filter)?.into_iter().map(row).collect();
        let is_known = |&kind: &RankedBy| rows.iter().any(|row| row.time(kind).is_some());
        let known = [RankedBy::Kernel, RankedBy::Own].into_iter().find(is_known);
        let ranked_by = known.unwrap_or(RankedBy::Total);
        if !filter.each_call {
            rows.sort_by_key(|row| Reverse((row.time(ranked_by), row.zone.total_ns)));
        }
        Ok(Self { rows, filter, ranked_by })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn has_more_than_phases(&self) -> bool {
        self.rows.iter().any(|row| row.zone.kind != ZoneKind::Phase)
    }

    pub fn calls(&self) -> u64 {
        self.rows.iter().map(|row| row.zone.calls).fold(0, u64::saturating_add)
    }

    pub fn sheet<'a>(self, request: &Request<'a>) -> Sheet<'a> {
        let Request { catalog, run, limit, .. } = *request;
        let ZoneFilter { operators, each_call, .. } = self.filter;
        if self.is_empty() {
            let noun = if operators { "operator" } else { "zone" };
            let reason = match request.only {
                Some(_) => format!("No {noun} begins inside the filter."),
                None => format!(
                    "The run has no {noun}s. They come from `import`, `capture`, `record --tracy` and a program's probes."
                ),
            };
            return Sheet::new(vec![run_title(run)], self.table()).caveats([reason]);
        }
        let wall = run.info.wall_ns.map(|ns| format!(" in {}", duration(ns))).unwrap_or_default();
        let totals = counted(self.calls(), if operators { "call" } else { "zone" }) + &wall;
        let mut sheet = Sheet { heading: request.heading(totals), ..Sheet::default() };
        if operators && !each_call {
            let names =
                Vec::from_iter(limit.first(&self.rows).iter().map(|it| it.zone.name.clone()));
            let remarks = move || {
                Ok(Costliest::read(catalog, run, ZoneKind::Operator)?.paragraphs(names.iter()))
            };
            sheet.costly_remarks = Some(Box::new(remarks));
        }
        sheet.provenance = Some(self.provenance());
        sheet.tables.push(self.table().limited(limit.rows()));
        sheet
    }

    fn provenance(&self) -> String {
        let times = match self.ranked_by {
            RankedBy::Kernel => {
                "A kernel time spans all cores of one chip, and is summed over chips that run side by side."
            }
            RankedBy::Own => "Self time leaves out the zones inside; totals overlap.",
            RankedBy::Total => "The file does not tell self time from total time.",
        };
        let mut text = format!("Times are measured. {times}");
        if self.rows.iter().any(|row| row.memory.is_some()) {
            text += " They include the tracer's slowdown. Loads are estimated from samples; \
                     footprints and cost (the time saved if every access hit L1) are modelled. \
                     All three include the zones inside.";
        }
        text
    }

    fn table(self) -> Table<'static> {
        let Self { rows, filter: ZoneFilter { operators, each_call, .. }, ranked_by } = self;
        let sum = rows.iter().filter_map(|row| row.time(ranked_by)).fold(0, u64::saturating_add);
        let has_kinds = rows.iter().any(|row| row.zone.kind != rows[0].zone.kind);
        let has_shares = ranked_by != RankedBy::Total || operators;
        let on_device = ranked_by == RankedBy::Kernel;
        let time = |name, title| both(name, title, Nanoseconds);
        let of_calls = |column: Column| column.shown_if(!each_call && !on_device);
        // People see these wherever a row has them, but only operators have them in the data.
        let of_operators = |column: Column| if operators { column } else { column.named("") };
        let table = Table::of(rows)
            .with(both("name", if operators { "operator" } else { "zone" }, Text), |row| {
                row.zone.name.clone()
            })
            .with(both("calls", "calls", Count).optional(9), |row| row.zone.calls)
            .with(time("total_ns", if on_device { "host" } else { "total" }), |it| it.zone.total_ns)
            .with(time("self_ns", "self"), |row| row.zone.self_ns)
            .with(SHARE.optional(6).shown_if(has_shares), move |row| {
                Cell::share(row.time(ranked_by), Some(sum))
            })
            .with(of_calls(time("mean_ns", "mean").optional(3)), |row| {
                row.zone.total_ns?.checked_div(row.zone.timed_calls)
            })
            .with(of_calls(time("max_ns", "max").optional(1)), |row| row.zone.max_ns)
            .with(time("start_ns", "start").optional(8).only_if(each_call), |row| {
                row.zone.first_start_ns.map(|ns| Cell::worded(ns, duration(ns.unsigned_abs())))
            })
            .with(data("kind").only_if(!operators), |row| row.zone.kind.as_str())
            .with(data("file").only_if(!operators), |row| row.zone.file.clone())
            .with(data("line").only_if(!operators), |row| row.zone.line)
            .with(data("host_ns").only_if(operators), |row| row.zone.total_ns);
        let table = FIGURES.into_iter().fold(table, |table, column| {
            let name = column.name.clone();
            table.with(of_operators(column), move |row| row.figure(&name))
        });
        let of_call = |name, title| of_operators(both(name, title, Number).optional(7));
        let of_sums = |name| data(name).only_if(operators && !each_call);
        table
            .with(of_call("id", "id").only_if(each_call), |row| row.zone.id)
            .with(of_call("device", "chip").only_if(each_call), |row| row.zone.device)
            .with(of_sums("devices"), |row| row.zone.devices)
            .with(of_sums("busiest_device_ns"), |row| row.zone.busiest_device_ns)
            .with(people("busiest chip", Nanoseconds).optional(4), |row| {
                row.zone.busiest_device_ns.filter(|_| row.zone.devices > 1)
            })
            .with(LOADS.optional(7), |row| row.memory.as_ref()?.loads())
            .with(STORES.titled(""), |row| row.memory.as_ref()?.stores())
            .with(FOOTPRINT.optional(7), |row| row.memory.as_ref()?.footprint_bytes)
            .with(COST.optional(8), |row| row.memory.as_ref()?.cost_ns)
            .with(data("basis"), |row| Some(row.memory.as_ref()?.basis.as_str()))
            .with(people("kind", Text).optional(5).shown_if(has_kinds), |row| {
                row.zone.kind.as_str()
            })
            .with(people("line", Path).optional(4), Row::place)
            .order(TIMES_FIRST, &["kind", "operator", "zone", "line"])
            .hide_empty_columns(true)
            .finish()
    }
}
