//! The rows of other tools' formats.

use crate::sql::{Session, Stream};
use crate::{Result, RunId};
use itertools::Itertools;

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

/// The `view` of the `runs`, or else what stands for them. `None` if nothing does.
pub fn plain_table<'a>(
    session: &'a Session,
    runs: &[RunId],
    view: Option<&str>,
) -> Result<Option<Stream<'a>>> {
    if let Some(view) = view {
        let ids = runs.iter().join(", ");
        return session.stream(&format!("FROM {view} WHERE run IN ({ids})")).map(Some);
    }
    let columns = if runs.len() == 1 { "* EXCLUDE (run)" } else { "*" };
    let views = FALLBACKS
        .map(|(view, order)| format!("SELECT {columns} FROM {view} ORDER BY run, {order}"));
    let queries = (runs.len() == 1).then(|| LITERT_NODES.into()).into_iter().chain(views);
    let mut answers = queries.map(|query| session.stream(&query));
    answers.find(|rows| !rows.as_ref().is_ok_and(Stream::is_empty)).transpose()
}

/// Each operator's name and calls, and its mean, shortest, longest and total time in nanoseconds.
pub fn operator_times(session: &Session) -> Result<Stream<'_>> {
    // A row that sums many calls may know its shortest and longest.
    session.stream(
        "SELECT name, sum(calls), sum(duration_ns) / sum(calls),
             min(coalesce(try_cast(args ->> 'min_ns' AS DOUBLE), duration_ns / calls)),
             max(coalesce(try_cast(args ->> 'max_ns' AS DOUBLE), duration_ns / calls)), sum(duration_ns)
         FROM zones WHERE kind = 'op' AND duration_ns IS NOT NULL AND calls > 0
         GROUP BY name ORDER BY min(start_ns), name",
    )
}

/// A time, a name and a finite value.
pub type Reading = (i64, String, f64);

/// The counters from the run's start on, the marks that are events, and the metrics.
pub fn readings(session: &Session) -> Result<[Vec<Reading>; 3]> {
    let read = |query| {
        session.select(query, |row| Ok((row.get("time_ns")?, row.get("name")?, row.get("value")?)))
    };
    Ok([
        read("FROM counters WHERE time_ns >= 0 AND isfinite(value) ORDER BY time_ns")?,
        read(
            "SELECT *, 0 AS value FROM marks WHERE kind = 'event' AND time_ns NOTNULL ORDER BY time_ns",
        )?,
        read("SELECT *, 0 AS time_ns FROM metrics WHERE isfinite(value)")?,
    ])
}

/// Everything of a run that has a time.
pub struct TraceEvents<'a> {
    pub first_ns: i64,
    /// The events that are left out for lack of a time.
    pub untimed: u64,
    /// The phase, track, category, name, time, duration and arguments, in order of track and time.
    pub rows: Stream<'a>,
}

pub fn trace_events(session: &Session) -> Result<TraceEvents<'_>> {
    session.query(include_str!("trace_events.sql"))?;
    let query = "SELECT coalesce(min(time_ns), 0) AS first_ns, count(*) - count(time_ns) AS untimed
                 FROM trace_events";
    let extent = session.select(query, |row| Ok((row.get("first_ns")?, row.get("untimed")?)))?;
    let (first_ns, untimed) = extent.first().copied().unwrap_or_default();
    // A span that never ended is the longest.
    let rows = session.stream(
        "FROM trace_events WHERE time_ns IS NOT NULL ORDER BY track, time_ns, duration_ns DESC NULLS FIRST",
    )?;
    Ok(TraceEvents { first_ns, untimed, rows })
}
