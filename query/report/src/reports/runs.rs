//! The runs of a store, or of a fleet.

use crate::error::Result;
use crate::measures::{COST, LOADS, STORES};
use crate::sheet::Kind::{Bytes, Nanoseconds, Number, Text, Word};
use crate::sheet::{Cell, Sheet, Table, both, data};
use crate::wording::known_total;
use memlens_rows::program_in;
use memlens_store::sql::{Session, Value, timestamp};
use memlens_store::{Run, Store, queries};
use std::time::{SystemTime, UNIX_EPOCH};

pub fn sheet(runs: Vec<Run>, store: &Store) -> Sheet<'_> {
    let added = |run: &Run| {
        let since = store.stored_run(run.id)?.added.duration_since(UNIX_EPOCH).ok()?;
        timestamp(since.as_nanos().try_into().ok()?)
    };
    let table = Table::of(runs)
        .with(both("id", "id", Number), |run| run.id.0)
        .with(both("name", "name", Text), |run| {
            Cell::worded(run.info.name.clone(), run.info.name.clone().unwrap_or_default())
        })
        .with(data("source"), |run| run.info.source.clone())
        .with(both("command", "command", Text), |run| run.info.command_line())
        .with(both("started_at", "started", Number).optional(6), |run| {
            Cell::worded(timestamp(run.info.started_unix_ns), age(run.info.started_unix_ns))
        })
        .with(both("wall_ns", "wall", Nanoseconds).optional(5), |run| run.info.wall_ns)
        .with(both("exit_code", "exit", Number).optional(4), |run| run.info.exit_code)
        .with(both("mode", "mode", Word).optional(2), |Run { info, .. }| {
            Cell::worded(info.mode.clone(), info.mode.as_ref().unwrap_or(&info.source))
        })
        .with(LOADS.optional(3), |run| known_total(run, run.totals.loads))
        .with(STORES.titled(""), |run| known_total(run, run.totals.stores))
        .with(COST.optional(7), |run| run.totals.cost_ns)
        .with(both("file_bytes", "size", Bytes).optional(1), |run| {
            store.stored_run(run.id).map(|file| file.bytes)
        })
        .with(data("added_at"), added)
        .order(&["id", "name", "started", "mode", "wall", "cost", "loads"], &["command"]);
    Sheet::new(Vec::new(), table.finish())
}

pub fn of_fleet(session: &Session, hides_arguments: bool) -> Result<Sheet<'static>> {
    let mut stream = queries::fleet::runs(session)?;
    let mut rows = Vec::from_iter(stream.by_ref());
    stream.finish()?;
    let hidden = stream.columns.iter().position(|it| hides_arguments && it.name == "command");
    for command in rows.iter_mut().filter_map(|row| row.get_mut(hidden?)) {
        let program = command.text().and_then(program_in);
        *command = program.map_or(Value::Null, |program| Value::Text(program.to_string()));
    }
    Ok(Sheet::new(Vec::new(), Table::of_sql(&stream.columns, rows)))
}

fn age(unix_ns: i64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
    let seconds = now.saturating_add_signed(-(unix_ns / 1_000_000_000));
    match seconds {
        0..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}
