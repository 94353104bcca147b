//! The report by thread or by process.

use super::{Frame, Sheet, rank};
use crate::describe::{UNKNOWN, or_unknown, share_of_cost};
use crate::render::{Fit, Heading, Table, number, string};
use anyhow::Result;
use memlens_report::slice::Task;
use memlens_report::wording::{count, duration};
use memlens_rows::Totals;
use memlens_store::sql::Value;

const COLUMNS: [&str; 9] =
    ["loads", "stores", "time_ns", "cost_ns", "samples", "pid", "process", "thread", "name"];

/// The columns at the end that only a thread has.
const THREAD_COLUMNS: usize = 2;

pub fn write(frame: Frame<'_>, mut tasks: Vec<Task>, by_thread: bool) -> Result<()> {
    tasks.sort_by_key(|task| rank(task.totals));
    let totals: Totals = tasks.iter().map(|task| task.totals).sum();
    let shown = &tasks[..tasks.len().min(frame.limit)];
    let unused = if by_thread { 0 } else { THREAD_COLUMNS };
    frame.output.write(|output| {
        if output.format.is_data() {
            let width = COLUMNS.len() - unused;
            output
                .data(&COLUMNS[..width], shown.iter().map(|task| values(task)[..width].to_vec()))?;
        } else {
            let sheet = sheet(tasks.clone(), by_thread, frame.limit);
            output.heading(&frame.heading(&totals, sheet.provenance))?;
            output.table(sheet.table)?;
        }
        frame
            .omission(tasks.len())
            .iter()
            .chain(&frame.notes)
            .try_for_each(|note| output.note(note))
    })
}

pub fn sheet(mut tasks: Vec<Task>, by_thread: bool, limit: usize) -> Sheet {
    tasks.sort_by_key(|task| rank(task.totals));
    let totals = tasks.iter().map(|task| task.totals).sum();
    let mut table = table(&tasks[..tasks.len().min(limit)], &totals);
    let width = table.headings.len() - if by_thread { 0 } else { THREAD_COLUMNS };
    table.headings.truncate(width);
    table.rows.iter_mut().for_each(|row| row.truncate(width));
    Sheet { provenance: provenance(&tasks), table, rows: tasks.len(), notes: Vec::new() }
}

fn provenance(tasks: &[Task]) -> String {
    let counts = match tasks.iter().all(|task| task.is_counted) {
        true => "are each thread's own",
        false => "are estimated from sampled accesses",
    };
    format!(
        "Loads and stores {counts}. Cost (the time saved if every access hit L1) is modelled for \
         each line, and shared out by its sampled accesses."
    )
}

fn values(task: &Task) -> [Value; COLUMNS.len()] {
    [
        number(Some(task.totals.loads)),
        number(Some(task.totals.stores)),
        number(task.totals.time_ns),
        number(task.totals.cost_ns),
        number(Some(task.totals.samples)),
        number(Some(task.pid)),
        string(task.process.as_ref()),
        number(task.thread),
        string(task.name.as_ref()),
    ]
}

fn table(tasks: &[Task], whole: &Totals) -> Table {
    let headings = vec![
        Heading::new("cost", Fit::Number),
        Heading::new("share", Fit::Number).optional(3),
        Heading::new("time", Fit::Number).optional(2),
        Heading::new("loads", Fit::Number).optional(4),
        Heading::new("stores", Fit::Number).optional(1),
        Heading::new("pid", Fit::Number),
        Heading::new("process", Fit::TrimStart),
        Heading::new("thread", Fit::Number),
        Heading::new("name", Fit::TrimEnd),
    ];
    let row = |task: &Task| {
        vec![
            or_unknown(task.totals.cost_ns, duration),
            share_of_cost(task.totals.cost_ns, whole),
            or_unknown(task.totals.time_ns, duration),
            count(task.totals.loads),
            count(task.totals.stores),
            task.pid.to_string(),
            task.process.as_deref().unwrap_or(UNKNOWN).into(),
            or_unknown(task.thread, |id| id.to_string()),
            task.name.as_deref().unwrap_or(UNKNOWN).into(),
        ]
    };
    Table { headings, rows: tasks.iter().map(row).collect() }
}
