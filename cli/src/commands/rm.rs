//! `memlens rm`

use crate::render::tell;
use crate::{arguments, budget};
use anyhow::Result;
use memlens_report::wording::counted;
use memlens_store::{Catalog, Error, RunId, Store};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens rm 7 baseline
  memlens rm --older-than 30d --dry-run")]
#[command(group(clap::ArgGroup::new("which").required(true)))]
pub struct Args {
    /// An id, or a name, which stands for the latest run that has it
    #[arg(group = "which", value_name = "RUN")]
    runs: Vec<String>,
    /// The unnamed runs that were added longer ago than this, such as 12h, 30d or 2w
    #[arg(long, group = "which", value_name = "AGE", value_parser = arguments::age)]
    older_than: Option<Duration>,
    /// With --older-than: named runs too
    #[arg(long, alias = "named", conflicts_with_all = ["runs", "over_budget"])]
    include_named: bool,
    /// The oldest unnamed recordings but the latest, if the store then fits its budget
    #[arg(long, group = "which")]
    over_budget: bool,
    /// Say which runs would go, and remove none
    #[arg(long, short = 'n')]
    dry_run: bool,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let mut catalog = match Catalog::open(store) {
        // A scheduled clean-up may come before the first recording.
        Err(Error::Empty { .. }) if args.runs.is_empty() => {
            tell(&format!("no runs in {}", store.path().display()));
            return Ok(());
        }
        catalog => catalog?,
    };
    let runs: BTreeSet<_> = match args.older_than {
        Some(age) => older_than(&catalog, age, args.include_named)?,
        None if args.over_budget => over_budget(&catalog)?,
        // One mistyped name removes nothing.
        None => {
            args.runs.iter().map(|name| catalog.resolve(Some(name))).collect::<Result<_, _>>()?
        }
    };
    if runs.is_empty() {
        tell("no run to remove");
    }
    for run in runs {
        if args.dry_run {
            tell(&format!("would remove run {run}"));
        } else {
            catalog.remove(run)?;
            tell(&format!("removed run {run}"));
        }
    }
    if args.over_budget
        && !args.dry_run
        && let Some(most) = budget::of(store)?
    {
        budget::warn_if_over(store, most);
    }
    Ok(())
}

fn older_than(catalog: &Catalog, age: Duration, include_named: bool) -> Result<BTreeSet<RunId>> {
    let runs = catalog.store().stored_runs()?.into_iter();
    let old = runs.filter(|run| run.added.elapsed().is_ok_and(|own| own >= age));
    let unnamed: BTreeSet<_> = catalog.unnamed_runs()?.iter().map(|run| run.id).collect();
    let (removed, kept): (BTreeSet<_>, _) =
        old.map(|run| run.id).partition(|run| include_named || unnamed.contains(run));
    if !kept.is_empty() {
        let runs = counted(kept.len() as u64, "named or unreadable run");
        tell(&format!("keeping {runs} of that age; --include-named removes those too"));
    }
    Ok(removed)
}

fn over_budget(catalog: &Catalog) -> Result<BTreeSet<RunId>> {
    let store = catalog.store();
    let Some((most, latest)) = budget::of(store)?.zip(store.stored_runs()?.pop()) else {
        return Ok(BTreeSet::new());
    };
    Ok(catalog.over_budget(most, latest.id)?.iter().map(|run| run.id).collect())
}
