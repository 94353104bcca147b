//! Reads the table of cells back, summed over the bursts on each side of a filter.

use super::phases::spans;
use super::{Filter, RunFile};
use crate::Result;
use memlens_rows::table::Columns;
use memlens_rows::{Cell, Share, SitePart, ZoneKind};

/// The figures of an amount that not every run has.
pub(super) const LATER_FIGURES: [&str; 5] =
    ["repeated_accesses", "page_faults", "fault_ns", "locked_ns", "forwarding_ns"];

/// The [kinds](memlens_rows::AccessKind) of access that are no prefetch.
pub(super) const LOADS_AND_STORES: &str = "(0, 1)";
/// The columns of a [`Cell`] that stands for several.
const SUMS: &str = r#"part, "call", context, object, sum(samples)::BIGINT AS samples,
    sum(accesses) AS accesses, sum("time") AS "time", sum(cost) AS cost"#;
const SITES_AS_PARTS: &str =
    "(SELECT *, row_number() OVER (ORDER BY id) - 1 AS part FROM stored.sites)";

/// The cells of one thread, on one side of a [`Filter`], summed over their moments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ThreadCell {
    pub cell: Cell,
    /// The process and the thread. A cell without them lies only in the whole run.
    pub thread: Option<(u32, u32)>,
    pub is_inside: bool,
}

/// With their threads and instants, and their shares as plain numbers.
fn stored_cells() -> String {
    let share = |name: &str| {
        format!(
            r#"if(c."{name}" = 0, 0, pow(2, (1 - c."{name}"::DOUBLE) / {})) AS "{name}""#,
            Share::STEPS
        )
    };
    format!(
        r#"(SELECT part, "call", context, object, samples, {},
            coalesce(b.pid, t.pid) AS pid, coalesce(b.thread, t.thread) AS thread,
            coalesce(b.time_ns, t.time_ns) AS time_ns
        FROM stored.cells c
        LEFT JOIN stored.bursts b ON b.id = c.burst
        LEFT JOIN stored.time_samples t ON t.id = c.time_sample)"#,
        ["accesses", "time", "cost"].map(share).join(", ")
    )
}

/// For a run that has only hardware samples, or is of format 1. Each site is one part, and its
/// samples share it out by their weights and any latencies.
fn cells_of_samples() -> String {
    format!(
        r#"(WITH seen AS (
            SELECT a.site, b.pid, b.thread, b.time_ns, count(*) AS samples,
                sum(greatest(b.weight, 1)) AS weight, sum(greatest(b.weight, 1)) AS waited
            FROM stored.accesses a JOIN stored.bursts b ON a.burst = b.id
            WHERE a.kind IN {LOADS_AND_STORES} GROUP BY ALL
            UNION ALL
            -- Beside bursts, hardware samples would stand for the same accesses again.
            SELECT site, coalesce(pid, 0), coalesce(thread, 0), time_ns, 1, greatest(weight, 1),
                greatest(weight, 1)::DOUBLE * greatest(coalesce(latency_cycles, 1), 1)
            FROM stored.hardware_samples
            WHERE kind IN {LOADS_AND_STORES} AND NOT EXISTS (FROM stored.bursts)
        )
        SELECT part, NULL::BIGINT AS "call", NULL::BIGINT AS context, NULL::BIGINT AS object,
            pid, thread, time_ns, samples, weight / all_weight AS accesses,
            weight / all_weight AS "time", waited / all_waited AS cost
        FROM seen
        JOIN (SELECT site, sum(weight) AS all_weight, sum(waited) AS all_waited FROM seen GROUP BY site)
            USING (site)
        JOIN (SELECT id AS site, part FROM {SITES_AS_PARTS}) USING (site))"#
    )
}

impl RunFile {
    /// Whether the analysis made cells. If not, those that are read have no objects and no stacks.
    pub fn has_cells(&self) -> Result<bool> {
        Ok(self.value("SELECT EXISTS (FROM stored.cells)")? == Some(true))
    }

    fn cell_table(&self) -> Result<String> {
        Ok(if self.has_cells()? { stored_cells() } else { cells_of_samples() })
    }

    /// In order of id.
    pub fn site_parts(&self) -> Result<Vec<SitePart>> {
        if self.has_cells()? {
            let later =
                LATER_FIGURES.map(|name| format!("coalesce({name}, 0) AS {name}")).join(", ");
            return self
                .rows(&format!("SELECT * REPLACE ({later}) FROM stored.site_parts ORDER BY id"));
        }
        let figures = "s.loads s.stores l1_misses l2_misses llc_misses tlb_misses time_ns time_samples cost_ns";
        let real = |name: &str| {
            format!("coalesce({name}, 0)::DOUBLE AS {}, ", name.trim_start_matches("s."))
        };
        self.rows(&format!(
            "SELECT part AS id, location, NULL::BIGINT AS stretch, {} 0 AS samples, pattern, stride, finding
             FROM {SITES_AS_PARTS} s
             LEFT JOIN stored.site_outcomes m ON m.site = s.id
             LEFT JOIN stored.outcomes o ON o.id = m.outcome,
             (SELECT 0 AS repeated_accesses) ORDER BY part",
            String::from_iter(figures.split(' ').chain(LATER_FIGURES).map(real))
        ))
    }

    pub fn cells(&self, filter: &Filter) -> Result<Vec<ThreadCell>> {
        let query = format!(
            "SELECT {SUMS}, pid, thread, inside
             FROM (SELECT *, coalesce({}, false) AS inside FROM {})
             GROUP BY ALL ORDER BY part, thread, inside, \"call\", context, object",
            filter.time_condition("time_ns"),
            self.cell_table()?
        );
        self.select(&query, |row| {
            let thread = Option::zip(row.get("pid")?, row.get("thread")?);
            let has_thread = thread.map_or(filter.is_all(), |(pid, it)| filter.has_thread(pid, it));
            Ok(ThreadCell {
                cell: Cell::from_record(row)?,
                thread,
                is_inside: has_thread && row.get("inside")?,
            })
        })
    }

    /// The cells, of any thread, during the zones of each name.
    pub fn cells_by_zone(&self, kind: ZoneKind) -> Result<Vec<(String, Cell)>> {
        let query = format!(
            "SELECT name, {SUMS} FROM {} c JOIN ({}) ON c.time_ns >= start AND c.time_ns < stop
             GROUP BY ALL ORDER BY ALL",
            self.cell_table()?,
            spans(kind)
        );
        self.select(&query, |row| Ok((row.get("name")?, Cell::from_record(row)?)))
    }
}
