//! The columns of the measures, for every report, the diff and the annotated source.

use crate::sheet::Kind::{Bytes, Count, Nanoseconds, Real, Share, Word};
use crate::sheet::{Builder, Cell, Column, both, data, people};
use crate::wording::{duration, finding_title, joules};
use memlens_rows::{Measures, Pattern};

pub const COST: Column = both("cost_ns", "cost", Nanoseconds);
/// Of the cost of all rows.
pub const SHARE: Column = people("share", Share).optional(7);
pub const SELF_COST: Column = both("self_cost_ns", "self", Nanoseconds).optional(5);
/// Of a project line. People see them only where some row has one to speak of.
pub const LIBRARY_COST: Column = both("library_cost_ns", "library", Nanoseconds).optional(5);
pub const TOTAL_COST: Column = both("total_cost_ns", "total", Nanoseconds).optional(8);
/// Memory time that is not cache misses.
pub const OTHER_TIME: Column = people("other", Nanoseconds).optional(9);
pub const TIME: Column = both("time_ns", "time", Nanoseconds).optional(4);
pub const LOADS: Column = both("loads", "loads", Count).optional(8);
pub const STORES: Column = both("stores", "stores", Count).optional(5);
pub const PATTERN: Column = both("pattern", "pattern", Word).optional(6);
pub const FOOTPRINT: Column = both("footprint_bytes", "footprint", Bytes).optional(3);
pub const L1_MISS_RATE: Column = people("L1 miss", Share).optional(1);
pub const SAMPLES: Column = data("samples");

// What the kernel or a device measures of a phase or an operator.
pub const KERNEL_TIME: Column = both("device_kernel_ns", "kernel", Nanoseconds);
pub const FIRMWARE_TIME: Column = both("device_fw_ns", "firmware", Nanoseconds).optional(2);
pub const CPU_TIME: Column = both("cpu_ns", "CPU", Nanoseconds).optional(9);
pub const IO_WAIT: Column = both("io_wait_ns", "I/O wait", Nanoseconds).optional(8);
pub const MINOR_FAULTS: Column = both("minor_faults", "minor", Count).optional(2);
pub const MAJOR_FAULTS: Column = both("major_faults", "major", Count).optional(6);
pub const READ: Column = both("read_bytes", "read", Bytes).optional(9);
pub const SYSCALLS: Column = both("syscalls", "syscalls", Count).optional(2);
pub const ENERGY: Column = both("energy_j", "energy", Real(joules)).optional(6);

/// The titles that lead a ranking by cost.
pub const COST_FIRST: &[&str] = &["cost", "share", "other", "library", "total", "self", "time"];

/// What makes an amount differ between two recordings of the same code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variation {
    /// Nothing does.
    Counted,
    Footprint,
    InnerMisses,
    OuterMisses,
    TlbMisses,
    Faults,
    Clock,
}

/// A measure of a line or a function.
pub enum MeasureColumn {
    /// One that `diff` compares, with its price in the measure `work`. Prices are in L1 hits, and
    /// a miss of several levels pays for each. The outer levels weigh less than their latencies:
    /// prefetchers hide many of their misses, and the estimates of them are the least sure.
    Amount(Column, fn(&Measures) -> Option<u64>, Variation, f64),
    /// One that is only shown.
    Detail(Column, fn(&Measures) -> Cell),
}

use MeasureColumn::{Amount, Detail};

/// In the order of the data.
pub static MEASURES: &[MeasureColumn] = &[
    Amount(LOADS, Measures::loads, Variation::Counted, 1.0),
    Amount(STORES, Measures::stores, Variation::Counted, 1.0),
    Detail(PATTERN, |it| it.pattern.map(Pattern::as_str).into()),
    Detail(data("stride"), |it| it.stride.into()),
    Amount(FOOTPRINT, |it| it.footprint_bytes, Variation::Footprint, 0.0),
    Amount(data("l1_misses"), |it| it.l1_misses, Variation::InnerMisses, 10.0),
    Detail(L1_MISS_RATE, |it| miss_rate(it, it.l1_misses)),
    Amount(data("l2_misses"), |it| it.l2_misses, Variation::OuterMisses, 5.0),
    Amount(data("llc_misses"), |it| it.llc_misses, Variation::OuterMisses, 15.0),
    Detail(people("DRAM", Share).optional(2), |it| miss_rate(it, it.llc_misses)),
    Amount(data("tlb_misses"), |it| it.tlb_misses, Variation::TlbMisses, 10.0),
    Amount(TIME, |it| it.time_ns, Variation::Clock, 0.0),
    Amount(COST, |it| it.cost_ns, Variation::Clock, 0.0),
    Detail(SAMPLES, |it| it.samples.into()),
    Detail(data("basis"), |it| it.basis.as_str().into()),
    Detail(data("finding"), |it| it.detail.finding.as_ref().map(finding_title).into()),
    Detail(data("cost_low_ns"), |it| it.detail.cost_interval_ns.map(|range| range.0).into()),
    Detail(data("cost_high_ns"), |it| it.detail.cost_interval_ns.map(|range| range.1).into()),
    Detail(data("time_samples"), |it| it.detail.time_samples.into()),
    Detail(data("fault_ns"), |it| it.detail.fault_ns.into()),
    Detail(data("locked_ns"), |it| it.detail.locked_ns.into()),
    Detail(data("forwarding_ns"), |it| it.detail.forwarding_ns.into()),
    Amount(data("page_faults"), |it| it.page_faults, Variation::Faults, 5000.0),
];

impl MeasureColumn {
    pub fn column(&self) -> &Column {
        let (Amount(column, ..) | Detail(column, _)) = self;
        column
    }

    fn cell(&self, row: &Measures) -> Cell {
        match self {
            Amount(_, amount, ..) => amount(row).into(),
            Detail(_, cell) => cell(row),
        }
    }
}

/// What people see of a row in one of the columns of [`MEASURES`].
pub fn text_of(column: &Column, row: &Measures) -> String {
    let entry = MEASURES.iter().find(|entry| entry.column().title == column.title);
    Cell::from(entry.map(|entry| entry.cell(row))).text(column.kind)
}

impl<'a, R: 'a> Builder<'a, R> {
    /// Adds all of [`MEASURES`].
    pub fn with_measures(self, of: fn(&R) -> &Measures) -> Self {
        MEASURES.iter().fold(self, |table, entry| {
            table.with(entry.column().clone(), move |row| entry.cell(of(row)))
        })
    }

    /// Adds the library cost and the total of a line. People see blanks where those say nothing new.
    pub fn with_call_costs(self, by_line: bool, of: fn(&R) -> &Measures) -> Self {
        let (library, total) = (
            move |row: &R| distinct_library_ns(of(row)),
            move |row: &R| of(row).distinct_total_ns(),
        );
        let (has_library, has_total) =
            (self.any(|row| library(row).is_some()), self.any(|row| total(row).is_some()));
        let cell = |value: Option<u64>, shown: Option<u64>| {
            Cell::worded(value, shown.map(duration).unwrap_or_default())
        };
        self.with(LIBRARY_COST.shown_if(has_library).only_if(by_line), move |row| {
            cell(of(row).detail.library_cost_ns, library(row))
        })
        .with(TOTAL_COST.shown_if(has_total).only_if(by_line), move |row| {
            cell(of(row).detail.total_cost_ns, total(row))
        })
    }

    /// Adds the cost, and its share of `whole`.
    pub fn with_cost(self, whole: Option<u64>, of: fn(&R) -> Option<u64>) -> Self {
        self.with(COST, of).with(SHARE, move |row| Cell::share(of(row), whole))
    }
}

/// If it is at least a hundredth of what the line is charged.
fn distinct_library_ns(row: &Measures) -> Option<u64> {
    row.detail.library_cost_ns.filter(|&ns| ns > row.charged().cost_ns.unwrap_or(0) / 100)
}

fn miss_rate(row: &Measures, misses: Option<u64>) -> Cell {
    Cell::share(misses.map(|misses| misses.min(row.accesses())), Some(row.accesses()))
}
