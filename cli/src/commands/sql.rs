//! `memlens sql`

use crate::render::OutputArgs;
use crate::{arguments, sessions, shell};
use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use memlens_report::sheet::Limit;
use memlens_report::wording::counted;
use memlens_store::fleet::Folder;
use memlens_store::sql::{VIEWS, is_silent, split_statements};
use memlens_store::{Catalog, Error, Store};
use std::io::{self, IsTerminal};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens sql 'SELECT file, line, cost_ns FROM project_lines ORDER BY cost_ns DESC LIMIT 5'
  memlens sql --store fleet/ --memory 4GB 'SELECT run, count(*) FROM accesses GROUP BY run'")]
pub struct Args {
    /// Statements in DuckDB's SQL. Without them: a shell, or statements from standard input
    #[arg(allow_hyphen_values = true, value_parser = arguments::query)]
    query: Option<String>,
    /// A run whose rows the views hold; repeat it for several [default: the latest; of Parquet, all]
    #[arg(long = "run", value_name = "NAME_OR_ID")]
    runs: Vec<String>,
    /// Let the views hold every run
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// Spill to disk to stay within SIZE [default: what is free, or the cgroup's limit; for many runs, 500MB while that is enough]
    #[arg(long, alias = "memory-limit", value_name = "SIZE", value_parser = arguments::size)]
    memory: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (session, subject) = match Folder::at(store) {
        Some(folder) => {
            let (session, runs) = sessions::over_folder(&folder, &args.runs, args.memory)?;
            let runs = counted(runs.len() as u64, "run");
            (session, format!("{runs} of {}", folder.path().display()))
        }
        None => {
            let catalog = Catalog::open(store)?;
            let runs = sessions::choose_runs(&catalog, &args.runs, args.all)?;
            let subject = format!("run {}", runs.iter().join(" and "));
            (sessions::over_runs(&catalog, &runs, args.memory)?, subject)
        }
    };
    let script = match args.query {
        Some(query) => query,
        None if io::stdin().is_terminal() => {
            return shell::run(&session, &subject, store, args.output);
        }
        None => io::read_to_string(io::stdin()).context("cannot read SQL from standard input")?,
    };
    let script = split_statements(&script);
    let mut statements: Vec<_> = script.complete.into_iter().chain(script.unfinished).collect();
    ensure!(!statements.is_empty(), "the query is empty. Try `memlens sql \"FROM lines LIMIT 5\"`");
    // The last result is written as it comes, so it may be of any size.
    let last = statements.pop_if(|statement| !is_silent(statement));
    let mut answers = Vec::new();
    for statement in statements {
        answers.extend(session.query(statement).map_err(with_next_step)?);
    }
    let mut last = last.map(|query| session.stream(query)).transpose().map_err(with_next_step)?;
    args.output.write(|output| {
        answers.iter().try_for_each(|answer| output.rows(&answer.columns, answer.rows()))?;
        last.as_mut().map_or(Ok(()), |rows| output.stream(rows, Limit::All))
    })
}

fn with_next_step(error: Error) -> anyhow::Error {
    let Error::Sql(message) = error else { return error.into() };
    if message.starts_with("Out of Memory") {
        let cause = message.lines().next().unwrap_or_default();
        return anyhow!(
            "{cause}\nRaise --memory, or free disk space. Lists and medians cannot spill to disk."
        );
    }
    let (message, views) = (message.trim_end(), VIEWS.iter().map(|view| view.name).join(", "));
    anyhow!("{message}\nThe views are {views}. `DESCRIBE lines` lists the columns of one.")
}
