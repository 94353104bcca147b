//! `memlens plan`

mod chunks;
pub mod files;
mod io;
mod io_args;
mod loads;
mod recorded;

use anyhow::Result;
use memlens_store::Store;

#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  memlens plan --format patch | patch -p1"
)]
pub struct Args {
    #[command(subcommand)]
    kind: Option<Kind>,
    #[command(flatten)]
    loads: loads::Args,
}

#[derive(Debug, clap::Subcommand)]
enum Kind {
    /// Plan how a model's weights, or any big files, are read from storage
    Io(io_args::Args),
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    match args.kind {
        Some(Kind::Io(args)) => io::run(args, store),
        None => loads::run(args.loads, store),
    }
}
