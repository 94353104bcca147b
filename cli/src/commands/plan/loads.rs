//! `memlens plan` for loads.

use crate::render::{self, Destination, tell};
use crate::sharing::Sharing;
use anyhow::Result;
use memlens_report::reports::loads;
use memlens_store::Store;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
    Patch,
}

#[derive(Debug, clap::Args)]
#[group(id = "loads")]
pub struct Args {
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    /// patch is a diff for `patch -p1` in the current directory
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let format = match args.format {
        Format::Table | Format::Patch => render::Format::Table,
        Format::Csv => render::Format::Csv,
        Format::Json => render::Format::Json,
        Format::Markdown => render::Format::Markdown,
    };
    let output = args.destination.in_format(format);
    let catalog = args.sharing.catalog_for(&output, store)?;
    let run = catalog.run(args.run.as_deref())?;
    let (loads, patch) = loads::judge(&catalog, &run)?;
    if args.format != Format::Patch {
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
