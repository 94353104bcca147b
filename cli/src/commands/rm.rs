//! `memlens rm`

use crate::render::tell;
use anyhow::Result;
use memlens_store::{Catalog, Store};
use std::collections::BTreeSet;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An id, or a name, which stands for the latest run that has it
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let mut catalog = Catalog::open(store)?;
    // One mistyped name removes nothing.
    let runs = args.runs.iter().map(|name| catalog.resolve(Some(name)));
    for run in runs.collect::<Result<BTreeSet<_>, _>>()? {
        catalog.remove(run)?;
        tell(&format!("removed run {run}"));
    }
    Ok(())
}
