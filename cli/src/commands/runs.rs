//! `memlens runs`

use super::sql::write_rows;
use crate::describe::{known_total, or_unknown};
use crate::render::{Fit, Heading, OutputArgs, Table, number, string, tell};
use crate::sharing::Sharing;
use crate::{budget, sessions};
use anyhow::Result;
use memlens_report::wording::{bytes, count, duration};
use memlens_rows::program_in;
use memlens_store::fleet::Folder;
use memlens_store::sql::{Column, Value, timestamp};
use memlens_store::{Error, Run, Store};
use std::io::IsTerminal;
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens runs --format json
  memlens runs --budget 2GiB")]
pub struct Args {
    /// Set the size beyond which a new run displaces the oldest unnamed recordings, or `none` [at first: 10GiB]
    #[arg(long, value_name = "SIZE", value_parser = budget::parse)]
    budget: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    if let Some(bytes) = args.budget {
        return set_budget(store, Some(bytes).filter(|&bytes| bytes > 0));
    }
    if let Some(folder) = Folder::at(store) {
        let (session, _) = sessions::over_folder(&folder, &[], None)?;
        let mut rows = session.stream(EXPORTED_RUNS)?;
        let (columns, hides) = (rows.columns.clone(), args.sharing.hides_in(&args.output));
        let shown = |row: Vec<Value>| {
            let cell = |(column, value): (&Column, Value)| match hides && column.name == "command" {
                true => string(value.text().and_then(program_in)),
                false => value,
            };
            columns.iter().zip(row).map(cell).collect()
        };
        return args.output.write(|output| {
            write_rows(output, &columns, rows.by_ref().map(shown))?;
            rows.finish().map_err(std::io::Error::other)
        });
    }
    let (runs, mut problems) = match args.sharing.catalog_for(&args.output, store) {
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
    if !runs.is_empty() && !args.output.format.is_data() && std::io::stderr().is_terminal() {
        tell(
            &budget::of(store)
                .map_or_else(|error| error.to_string(), |most| budget::usage(store, most)),
        );
    }
    let last = problems.pop();
    problems.iter().for_each(|problem| tell(&problem.to_string()));
    last.map_or(Ok(()), |problem| Err(problem.into()))
}

fn set_budget(store: &Store, bytes: Option<u64>) -> Result<()> {
    store.set_budget(bytes)?;
    tell(&budget::usage(store, bytes));
    if budget::of(store)? != bytes {
        tell(&format!("{} is set, and overrides that", budget::VARIABLE));
    } else if bytes.is_some_and(|bytes| budget::used(store) > bytes) {
        tell("unnamed recordings go when the next is added, or with `memlens rm --over-budget`");
    }
    Ok(())
}

const EXPORTED_RUNS: &str =
    "SELECT id, name, host, local_id, source, command, started_at, wall_ns, exit_code, mode
     FROM runs ORDER BY started_at, id";

const COLUMNS: [&str; 13] = [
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
    "added_at",
];

fn values(run: &Run, store: &Store) -> Vec<Value> {
    vec![
        number(Some(run.id)),
        string(run.info.name.as_ref()),
        string(Some(&run.info.source)),
        string(Some(run.info.command_line())),
        string(timestamp(run.info.started_unix_ns)),
        number(run.info.wall_ns),
        number(run.info.exit_code),
        string(run.info.mode.as_ref()),
        number(known_total(run, run.totals.loads)),
        number(known_total(run, run.totals.stores)),
        number(run.totals.cost_ns),
        number(file_bytes(run, store)),
        string(store.stored_run(run.id).and_then(|file| {
            timestamp(file.added.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()?)
        })),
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
            or_unknown(known_total(run, run.totals.loads), count),
            or_unknown(run.info.exit_code, |code| code.to_string()),
            or_unknown(file_bytes(run, store), bytes),
            run.info.command_line(),
        ]
    };
    Table { headings, rows: runs.iter().map(row).collect() }
}

fn file_bytes(run: &Run, store: &Store) -> Option<u64> {
    store.stored_run(run.id).map(|file| file.bytes)
}

fn age(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}
