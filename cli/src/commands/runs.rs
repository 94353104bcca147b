//! `memlens runs`

use crate::describe::or_unknown;
use crate::render::{Fit, Heading, OutputArgs, Table, number, string, tell};
use anyhow::Result;
use memlens_query::wording::{bytes, count, duration};
use memlens_store::{Catalog, Error, Run, Store};
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (runs, mut problems) = match Catalog::open(store) {
        Ok(catalog) => {
            (catalog.runs()?, catalog.unreadable().map(|(_, error)| error.clone()).collect())
        }
        Err(Error::Empty { .. }) => (Vec::new(), Vec::new()),
        Err(error) => return Err(error.into()),
    };
    if runs.is_empty() && problems.is_empty() {
        tell(&Error::Empty { store: store.path().into() }.to_string());
    }
    args.output.write(|output| match output.format.is_data() {
        true => output.data(&COLUMNS, runs.iter().map(|run| values(run, store))),
        false if runs.is_empty() => Ok(()),
        false => output.table(table(&runs, store)),
    })?;
    let last = problems.pop();
    problems.iter().for_each(|problem| tell(&problem.to_string()));
    last.map_or(Ok(()), |problem| Err(problem.into()))
}

const COLUMNS: [&str; 12] = [
    "id",
    "name",
    "source",
    "command",
    "started_at",
    "wall_ns",
    "exit_code",
    "mode",
    "loads",
    "stores",
    "cost_ns",
    "file_bytes",
];

fn values(run: &Run, store: &Store) -> Vec<memlens_store::sql::Value> {
    vec![
        number(Some(run.id)),
        string(run.info.name.as_ref()),
        string(Some(&run.info.source)),
        string(Some(run.info.command_line())),
        string(memlens_store::sql::timestamp(run.info.started_unix_ns)),
        number(run.info.wall_ns),
        number(run.info.exit_code),
        string(run.info.mode.as_ref()),
        number(Some(run.totals.loads)),
        number(Some(run.totals.stores)),
        number(run.totals.cost_ns),
        number(file_bytes(run, store)),
    ]
}

fn table(runs: &[Run], store: &Store) -> Table {
    let headings = vec![
        Heading::new("id", Fit::Number),
        Heading::new("name", Fit::TrimEnd),
        Heading::new("started", Fit::Number).optional(6),
        Heading::new("mode", Fit::Whole).optional(2),
        Heading::new("wall", Fit::Number).optional(5),
        Heading::new("cost", Fit::Number).optional(7),
        Heading::new("loads", Fit::Number).optional(3),
        Heading::new("exit", Fit::Number).optional(4),
        Heading::new("size", Fit::Number).optional(1),
        Heading::new("command", Fit::TrimEnd),
    ];
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
    let row = |run: &Run| {
        vec![
            run.id.to_string(),
            run.info.name.clone().unwrap_or_default(),
            age(now.saturating_add_signed(-(run.info.started_unix_ns / 1_000_000_000))),
            run.info.mode.clone().unwrap_or_else(|| run.info.source.clone()),
            or_unknown(run.info.wall_ns, duration),
            or_unknown(run.totals.cost_ns, duration),
            count(run.totals.loads),
            or_unknown(run.info.exit_code, |code| code.to_string()),
            or_unknown(file_bytes(run, store), bytes),
            run.info.command_line(),
        ]
    };
    Table { headings, rows: runs.iter().map(row).collect() }
}

fn file_bytes(run: &Run, store: &Store) -> Option<u64> {
    store.run_path(run.id).metadata().ok().map(|file| file.len())
}

fn age(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}
