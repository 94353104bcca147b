//! The options of `memlens plan io`.

use crate::arguments;
use crate::render::Format;
use crate::sharing::Sharing;
use memlens_report::reports::scores::chunks::Grouping;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens plan io --cmt table.json --profile ops.log --bandwidth 1GB --output plan.json
  memlens plan io --check plan.json
  memlens record --io --cold model.gguf -- ./app && memlens plan io --memory 400MiB --output plan.json")]
pub struct Args {
    /// Plan for Flash-SLiM, from this chunk table
    #[arg(long, value_name = "FILE", conflicts_with = "run")]
    pub cmt: Option<PathBuf>,
    /// The chunks' compute times: Flash-SLiM's operator profile, or JSON
    #[arg(long, value_name = "FILE", conflicts_with = "run")]
    pub profile: Option<PathBuf>,
    /// Plan for `memlens prefetch`, from this recording [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    pub run: Option<String>,
    /// Validate and score this plan, and write none
    #[arg(long, value_name = "PLAN", conflicts_with_all = ["output", "strategy"])]
    pub check: Option<PathBuf>,
    /// The room for weights that are read again for each token [default: the table's]
    #[arg(long, value_name = "SIZE", value_parser = arguments::size)]
    pub buffer: Option<u64>,
    /// All the memory there is. What the buffer leaves holds weights that stay
    #[arg(long, value_name = "SIZE", value_parser = arguments::size)]
    pub memory: Option<u64>,
    /// What storage delivers in a second, such as 1GB [default: measured]
    #[arg(long, value_name = "SIZE", value_parser = arguments::bandwidth)]
    pub bandwidth: Option<u64>,
    /// How a table's chunks are grouped
    #[arg(long, value_enum, default_value_t)]
    pub strategy: Grouping,
    /// The format of the predictions
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write the plan to FILE. Without it, only the predictions are printed
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub sharing: Sharing,
}
