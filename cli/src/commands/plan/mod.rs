//! `memlens plan`

mod loads;
mod patch;

use anyhow::Result;
use memlens_store::Store;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens plan --format patch | patch -p1")]
pub struct Args {
    #[command(flatten)]
    loads: loads::Args,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    loads::run(args.loads, store)
}
