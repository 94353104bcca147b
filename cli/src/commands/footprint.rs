//! `memlens footprint`

use crate::arguments;
use crate::render::OutputArgs;
use crate::sharing::ChosenRun;
use anyhow::Result;
use clap::value_parser;
use memlens_report::reports::footprint::{FootprintView, RowKind, Samples};
use memlens_report::sheet::Audience;
use memlens_store::Store;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens footprint
  memlens footprint --function multiply --block-bits 12
  memlens footprint --view reuse --by size --format csv")]
pub struct Args {
    /// What to show
    #[arg(long, value_enum, default_value_t)]
    view: FootprintView,
    /// Print only this table of the view. csv and json hold one table, by default the view's first
    #[arg(long, value_enum, value_name = "ROW")]
    by: Option<RowKind>,
    /// Only the accesses in this function, without its callees; repeat it for several
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Count blocks of 2^B bytes [default: 6, a cache line; but 0 in the tree of a MemGaze trace]
    #[arg(long, value_name = "B", value_parser = value_parser!(u32).range(0..=40))]
    block_bits: Option<u32>,
    /// The most rows in a ranking; 0 for all [default: a screenful, but all for csv and json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    chosen: ChosenRun,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let all = args.view.tables();
    if args.by.is_some_and(|by| !all.contains(&by)) {
        let names: Vec<_> = all.iter().map(|by| format!("{by:?}").to_lowercase()).collect();
        arguments::refuse(format!("this --view has the tables --by {}", names.join(", ")));
    }
    let (catalog, run) = args.chosen.read(Some(&args.output), store)?;
    let samples = Samples::read(&catalog, &run, &args.functions)?;
    let format = args.output.format;
    let by = args.by.or((format.audience() == Audience::Data).then_some(all[0]));
    args.output.draw(&samples.sheet(args.view, by, args.block_bits, format.limit(args.limit)))
}
