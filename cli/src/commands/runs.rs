//! `memlens runs`

use crate::render::{OutputArgs, tell};
use crate::sharing::Sharing;
use crate::{arguments, budget, sessions};
use anyhow::Result;
use memlens_report::reports::runs;
use memlens_report::sheet::Audience;
use memlens_store::fleet::Folder;
use memlens_store::{Error, Store};
use std::io::IsTerminal;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens runs --format json
  memlens runs --budget 2GiB")]
pub struct Args {
    /// Set the size beyond which a new run displaces the oldest unnamed recordings, or `none` [at first: 10GiB]
    #[arg(long, value_name = "SIZE", value_parser = arguments::budget)]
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
        return args.output.draw(&runs::of_fleet(&session, args.sharing.hides_in(&args.output))?);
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
    let is_read = !runs.is_empty() && args.output.format.audience() == Audience::People;
    args.output.draw(&runs::sheet(runs, store))?;
    if is_read && std::io::stderr().is_terminal() {
        let usage = budget::of(store).map(|most| budget::usage(store, most));
        tell(&usage.unwrap_or_else(|error| error.to_string()));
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
