//! Flash-SLiM's operator profile, which its planner and `memlens plan io --profile` read.

use anyhow::{Result, ensure};
use memlens_report::text::printable;
use memlens_store::sql::{Answer, Session, Value};
use memlens_store::{Catalog, Run};
use std::io::Write;

/// A row that sums many calls may know its shortest and longest.
const OPERATORS: &str = "
    SELECT name, sum(calls), sum(duration_ns) / sum(calls),
        min(coalesce(try_cast(args ->> 'min_ns' AS DOUBLE), duration_ns / calls)),
        max(coalesce(try_cast(args ->> 'max_ns' AS DOUBLE), duration_ns / calls)), sum(duration_ns)
    FROM zones WHERE kind = 'op' AND duration_ns IS NOT NULL AND calls > 0
    GROUP BY name ORDER BY min(start_ns), name";

pub fn export(catalog: &Catalog, run: &Run) -> Result<Vec<u8>> {
    let answer = Session::open(catalog, &[run.id])?.query(OPERATORS)?;
    ensure!(
        answer.as_ref().is_some_and(|answer| answer.row_count() > 0),
        "run {} has no operators. They come from the probes ops_start and ops_check, or from --op-function",
        run.id
    );
    let mut text = Vec::new();
    writeln!(text, "===== Ops Report (start–stop) =====\n\n-- Summary by Ops --")?;
    write_row(
        &mut text,
        &["Ops", "Count", "Avg(ms)", "Min(ms)", "Max(ms)", "Total(ms)"].map(Into::into),
    )?;
    for row in answer.iter().flat_map(Answer::rows) {
        let cell = |(column, value)| match (column, value) {
            (2.., Value::Number(time)) => format!("{:.3}", time.parse().unwrap_or(0f64) / 1e6),
            (_, Value::Number(text) | Value::Text(text)) => printable(&text).into_owned(),
            _ => String::new(),
        };
        write_row(&mut text, &row.into_iter().enumerate().map(cell).collect::<Vec<_>>())?;
    }
    Ok(text)
}

fn write_row(text: &mut Vec<u8>, cells: &[String]) -> std::io::Result<()> {
    write!(text, "{:45}", cells[0])?;
    cells[1..].iter().try_for_each(|cell| write!(text, " {cell:>11}"))?;
    writeln!(text)
}
