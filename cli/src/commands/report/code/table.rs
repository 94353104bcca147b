//! The table of lines or functions, for people.

use super::{Report, Row};
use crate::describe::{self, UNKNOWN, or_unknown, share_of_cost};
use crate::render::{Fit, Heading, Table, text};
use memlens_report::wording::{bytes, count, duration, percent};
use memlens_rows::Totals;
use memlens_rows::{Detail, Pattern};

impl Report<'_> {
    pub(super) fn table(&self, shown: &[Row<'_>]) -> Table {
        let mut headings = vec![
            Heading::new("cost", Fit::Number),
            Heading::new("share", Fit::Number).optional(7),
            Heading::new("time", Fit::Number).optional(4),
            Heading::new("loads", Fit::Number).optional(8),
            Heading::new("stores", Fit::Number).optional(5),
            Heading::new("pattern", Fit::Whole).optional(6),
            Heading::new("footprint", Fit::Number).optional(3),
            Heading::new("L1 miss", Fit::Number).optional(1),
            Heading::new("DRAM", Fit::Number).optional(2),
        ];
        let details = || shown.iter().map(|row| &row.measures.detail);
        let has_latency = details().any(|detail| detail.latency_cycles.is_some());
        let event = details().find_map(|detail| detail.event.as_ref());
        headings.extend(has_latency.then(|| Heading::new("latency", Fit::Number).optional(6)));
        headings.extend(
            event.map(|(name, _)| Heading::new(&text::trim_end(name, 24), Fit::Number).optional(8)),
        );
        let fault_headings = [("in faults", 9), ("major", 6), ("minor", 2)];
        let fault_headings = &fault_headings[..if self.totals.faults() > 0 { 3 } else { 0 }];
        headings.extend(
            fault_headings
                .iter()
                .map(|&(title, rank)| Heading::new(title, Fit::Number).optional(rank)),
        );
        headings.extend(match self.by_line {
            true => [
                Heading::new("line", Fit::TrimStart),
                Heading::new("function", Fit::TrimEnd).optional(9),
            ],
            false => [
                Heading::new("function", Fit::TrimEnd),
                Heading::new("module", Fit::TrimEnd).optional(5),
            ],
        });
        let cells = |row: &Row<'_>| {
            let measures = &row.measures;
            let accesses = measures.loads.saturating_add(measures.stores);
            let rate = |misses: u64| percent(misses.min(accesses), accesses);
            let mut names = [self.place(row), row.function.as_deref().unwrap_or(UNKNOWN).into()];
            if !self.by_line {
                names.reverse();
            }
            let figures = [
                or_unknown(measures.cost_ns, duration),
                share_of_cost(measures.cost_ns, &self.totals),
                or_unknown(measures.time_ns, duration),
                or_unknown(describe::known_count(measures, measures.loads), count),
                or_unknown(describe::known_count(measures, measures.stores), count),
                measures.pattern.map_or(UNKNOWN, Pattern::as_str).into(),
                or_unknown(measures.footprint_bytes, bytes),
                or_unknown(measures.l1_misses, rate),
                or_unknown(measures.llc_misses, rate),
            ];
            let Detail { latency_cycles, event: own, .. } = &measures.detail;
            let latency = has_latency.then(|| or_unknown(*latency_cycles, |n| format!("{n} cy")));
            let event = event.map(|_| or_unknown(own.as_ref(), |own| count(own.1)));
            let totals = Totals::of([measures]);
            let faults = [
                duration(totals.fault_time_ns),
                count(totals.major_faults),
                count(totals.minor_faults),
            ];
            let faults = faults.into_iter().take(fault_headings.len());
            figures.into_iter().chain(latency).chain(event).chain(faults).chain(names).collect()
        };
        let table = Table { headings, rows: shown.iter().map(cells).collect() };
        match details().any(|detail| detail.observer.is_some()) || self.totals.accesses() == 0 {
            true => table.without_columns_of(UNKNOWN),
            false => table,
        }
    }
}
