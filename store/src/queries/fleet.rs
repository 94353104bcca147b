//! The rows of many runs, summed.

use crate::Result;
use crate::fleet::{FUNCTION_HOTSPOTS, HOTSPOTS};
use crate::sql::{Session, Stream};
use itertools::Itertools;
use memlens_rows::table::Columns;
use memlens_rows::{StatCount, Totals, row};

/// What a row is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    Lines,
    Functions,
    Objects,
    Contexts,
    Threads,
    Processes,
    Phases,
    Zones,
    Operators,
}

/// Ranked, with the column names of the views.
pub fn ranking(session: &Session, of: Ranking) -> Result<Stream<'_>> {
    const BUSIEST: &str = "time_ns DESC NULLS LAST, loads";
    let (view, keys, figures, order) = match of {
        Ranking::Lines => return session.stream(HOTSPOTS),
        Ranking::Functions => return session.stream(FUNCTION_HOTSPOTS),
        Ranking::Objects => {
            let figures = "cost_ns loads stores footprint_bytes bytes";
            ("objects", "kind, name, file, line", figures, "cost_ns")
        }
        Ranking::Contexts => {
            let figures = "cost_ns self_cost_ns time_ns loads stores footprint_bytes";
            ("contexts", "path", figures, "cost_ns")
        }
        Ranking::Threads => ("threads", "process, name", "time_ns loads stores", BUSIEST),
        Ranking::Processes => ("threads", "process", "time_ns loads stores", BUSIEST),
        Ranking::Phases => {
            let figures = "duration_ns minor_faults major_faults read_bytes energy_j";
            ("phases", "name", figures, "duration_ns")
        }
        Ranking::Zones => {
            let zones = "(FROM zones WHERE kind <> 'summary')";
            (zones, "kind, name", "self_ns duration_ns calls", "self_ns")
        }
        Ranking::Operators => {
            let order = "device_kernel_ns DESC NULLS LAST, self_ns";
            ("ops", "name", "device_kernel_ns self_ns host_ns calls", order)
        }
    };
    // Runs share no memory, so a size is that of the largest.
    let of_all = |name| match name {
        "footprint_bytes" | "bytes" => format!("max({name}) AS {name}"),
        _ => format!("sum({name}) AS {name}"),
    };
    let figures = figures.split(' ').map(of_all).join(", ");
    session.stream(&format!(
        "SELECT {keys}, {figures}, count(DISTINCT run) AS runs FROM {view} GROUP BY {keys}
         ORDER BY {order} DESC NULLS LAST, {keys}"
    ))
}

/// `None` if no run has lines.
pub fn totals(session: &Session) -> Result<Option<Totals>> {
    let sum = |name| format!("try_cast(sum({name}) AS BIGINT) AS {name}");
    let sums = ["loads", "stores", "time_ns", "cost_ns"].map(sum).join(", ");
    let query = format!("SELECT {sums}, 0 AS samples FROM project_lines HAVING count(*) > 0");
    Ok(session.select(&query, Totals::from_record)?.pop())
}

pub fn stats(session: &Session) -> Result<Vec<StatCount>> {
    let query =
        "SELECT name, try_cast(sum(value) AS BIGINT) AS value FROM stats GROUP BY 1 ORDER BY 1";
    session.select(query, StatCount::from_record)
}

row! {
    /// One finding at one place, over all runs.
    pub struct SharedFinding {
        pub file: Option<String>,
        pub line: Option<u32>,
        pub function: Option<String>,
        pub title: String,
        /// That of the run in which it costs most.
        pub advice: String,
        pub runs: u64,
    }
}

/// Those that cost more than `least_ns`, costliest first.
pub fn findings(session: &Session, least_ns: u64, most: usize) -> Result<Vec<SharedFinding>> {
    let query = format!(
        "SELECT file, line, function, title, arg_max(advice, cost_ns) AS advice, count(DISTINCT run) AS runs
         FROM findings GROUP BY file, line, function, title HAVING sum(cost_ns) > {least_ns}
         ORDER BY sum(cost_ns) DESC, file, line LIMIT {most}"
    );
    session.select(&query, SharedFinding::from_record)
}

pub fn runs(session: &Session) -> Result<Stream<'_>> {
    session.stream(
        "SELECT id, name, host, local_id, source, command, started_at, wall_ns, exit_code, mode
         FROM runs ORDER BY started_at, id",
    )
}
