//! One plain table: a view, or a run's timeline, such as the many tables of a LiteRT profile lack.

use crate::render::{Format, OutputArgs};
use anyhow::{Result, bail};
use memlens_store::RunId;
use memlens_store::sql::Session;

/// Each node once, with the columns of LiteRT's own tables.
const LITERT_NODES: &str = r#"
    SELECT name AS "node type", (args ->> 'first_ms')::DOUBLE AS first, (args ->> 'mean_ms')::DOUBLE AS avg_ms,
        (args ->> 'memory_kb')::DOUBLE AS "mem KB", calls AS "times called", args ->> 'node' AS name,
        track AS section, args ->> 'graph' AS graph, parent, start_ns, duration_ns
    FROM zones WHERE track IN ('initialization', 'average run') AND (args ->> 'node') IS NOT NULL ORDER BY start_ns"#;

/// The first of these views that has rows stands for a run. Each has its order.
const FALLBACKS: [(&str, &str); 7] = [
    ("zones", "start_ns, duration_ns DESC"),
    ("counters", "time_ns, name"),
    ("project_lines", "cost_ns DESC NULLS LAST, loads DESC NULLS LAST, file, line, function"),
    ("objects", "bytes DESC NULLS LAST, name"),
    ("tensors", "path, subgraph, tensor"),
    ("marks", "time_ns"),
    ("metrics", "name"),
];

pub fn export(
    session: &Session,
    runs: &[RunId],
    view: Option<String>,
    output: OutputArgs,
) -> Result<()> {
    let output = OutputArgs { format: Format::Csv, ..output };
    let ids = runs.iter().map(RunId::to_string).collect::<Vec<_>>().join(", ");
    if let Some(view) = view {
        let mut rows = session.stream(&format!("FROM {view} WHERE run IN ({ids})"))?;
        return output.write(|output| output.stream(&mut rows));
    }
    let is_one = runs.len() == 1;
    let columns = if is_one { "* EXCLUDE (run)" } else { "*" };
    let views = FALLBACKS
        .map(|(view, order)| format!("SELECT {columns} FROM {view} ORDER BY run, {order}"));
    for query in is_one.then(|| LITERT_NODES.into()).into_iter().chain(views) {
        let mut rows = session.stream(&query)?;
        if !rows.is_empty() {
            return output.write(|output| output.stream(&mut rows));
        }
    }
    bail!("run {ids} has no timeline and no lines. Choose a view with --view")
}
