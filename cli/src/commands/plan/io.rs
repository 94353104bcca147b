//! `memlens plan io`

use super::scores::Comparison;
use super::{chunks, recorded};
use crate::arguments;
use crate::render::{Format, OutputArgs};
use crate::sharing::Sharing;
use anyhow::{Context, Result};
use memlens_plan::streaming::{self, Strategy};
use memlens_store::Store;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Real tables and plans have well under a megabyte.
const LARGEST_INPUT: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    Simple,
    #[value(alias = "rechunk")]
    Greedy,
    #[default]
    Optimal,
}

impl Grouping {
    pub const ALL: [(Self, &str, Strategy); 3] = [
        (Self::Simple, "simple", Strategy::Simple),
        (Self::Greedy, "greedy", Strategy::Greedy),
        (Self::Optimal, "optimal", Strategy::Optimal),
    ];
}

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
    #[arg(long, value_name = "SIZE", value_parser = bandwidth)]
    pub bandwidth: Option<u64>,
    /// How a table's chunks are grouped
    #[arg(long, value_enum, default_value_t)]
    pub strategy: Grouping,
    /// The format of the predictions
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write the plan to FILE. Without it, only the predictions are printed
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub sharing: Sharing,
}

pub fn bandwidth(text: &str) -> Result<u64, String> {
    let bytes = arguments::size(text.strip_suffix("/s").unwrap_or(text))?;
    Some(bytes).filter(|&bytes| bytes > 0).ok_or("it must be more than 0".into())
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (plan, comparison): (Option<String>, Comparison) = match (&args.check, &args.cmt) {
        (Some(path), _) => match read(path)? {
            text if text.contains("\"memlens_read_plan\"") => {
                (None, recorded::check(&args, path, &text)?)
            }
            text => (None, chunks::check(&args, path, &text)?),
        },
        (None, Some(path)) => {
            chunks::plan(&args, path).map(|(plan, scores)| (Some(plan), scores))?
        }
        (None, None) => {
            anyhow::ensure!(
                args.profile.is_none(),
                "--profile needs the table that it is for: add --cmt FILE"
            );
            recorded::plan(&args, store).map(|(plan, scores)| (Some(plan), scores))?
        }
    };
    if let Some((plan, path)) = plan.zip(args.output.as_ref()) {
        let is_input = |input: &PathBuf| {
            input.canonicalize().is_ok_and(|it| path.canonicalize().ok() == Some(it))
        };
        anyhow::ensure!(
            !args.cmt.iter().chain(&args.profile).any(is_input),
            "--output {} is one of the inputs",
            path.display()
        );
        OutputArgs { format: Format::Json, output: Some(path.clone()) }
            .write(|output| writeln!(output, "{plan}"))?;
        if path.as_os_str() == "-" {
            return Ok(());
        }
    }
    OutputArgs { format: args.format, output: None }.write(|output| comparison.write(output))?;
    comparison.verdict()
}

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map(|file| std::io::Read::take(file, LARGEST_INPUT + 1));
    file.and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    anyhow::ensure!(
        bytes.len() as u64 <= LARGEST_INPUT,
        "{} is larger than the limit of 256 MiB",
        path.display()
    );
    Ok(streaming::decode(&bytes))
}
