//! One plain table of a run's timeline, such as the many tables of a LiteRT profile lack.

use crate::render::{Format, OutputArgs};
use anyhow::{Context, Result};
use memlens_store::sql::Session;
use memlens_store::{Catalog, Run};
use std::path::PathBuf;

/// Each node once, with the columns of LiteRT's own tables.
const LITERT_NODES: &str = r#"
    SELECT name AS "node type", (args ->> 'first_ms')::DOUBLE AS first, (args ->> 'mean_ms')::DOUBLE AS avg_ms,
        (args ->> 'memory_kb')::DOUBLE AS "mem KB", calls AS "times called", args ->> 'node' AS name,
        track AS section, args ->> 'graph' AS graph, parent, start_ns, duration_ns
    FROM zones WHERE track IN ('initialization', 'average run') AND (args ->> 'node') IS NOT NULL ORDER BY start_ns"#;

const ZONES: &str = "SELECT * EXCLUDE (run) FROM zones ORDER BY start_ns, duration_ns DESC";
const READINGS: &str = "SELECT * EXCLUDE (run) FROM counters ORDER BY time_ns, name";

pub fn export(catalog: &Catalog, run: &Run, output: Option<PathBuf>) -> Result<()> {
    let session = Session::open(catalog, &[run.id])?;
    let mut answers = [LITERT_NODES, ZONES, READINGS].into_iter().filter_map(|query| {
        session.query(query).map(|answer| answer.filter(|rows| rows.row_count() > 0)).transpose()
    });
    let answer = answers.next().with_context(|| {
        format!("run {} has no timeline. For its lines, use `memlens report --format csv`", run.id)
    })??;
    let names: Vec<_> = answer.columns.iter().map(|column| &*column.name).collect();
    OutputArgs { format: Format::Csv, output }.write(|output| output.data(&names, answer.rows()))
}
