//! `memlens plan` for loads.

use crate::render::{Destination, Format, FormatOr, tell};
use crate::sharing::ChosenRun;
use anyhow::Result;
use memlens_report::reports::loads;
use memlens_store::Store;

#[derive(Debug, clap::Args)]
#[group(id = "loads")]
pub struct Args {
    #[command(flatten)]
    chosen: ChosenRun,
    /// patch is a diff for `patch -p1` in the current directory
    #[arg(long, value_parser = FormatOr::parser("patch"), default_value = "table")]
    format: FormatOr,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let format = if let FormatOr::Sheet(format) = args.format { format } else { Format::Table };
    let output = args.destination.in_format(format);
    let (catalog, run) = args.chosen.read(Some(&output), store)?;
    let (loads, patch) = loads::judge(&catalog, &run)?;
    if args.format != FormatOr::Own {
        return output.draw(&loads::sheet(&run, &loads));
    }
    for load in loads.iter().filter(|load| load.obstacle.is_some()) {
        tell(&format!("{}: {}", load.place(), load.reason()));
    }
    if patch.is_empty() {
        tell("nothing to patch; `memlens plan` gives the reason for each load");
    }
    args.destination.write(patch)
}
