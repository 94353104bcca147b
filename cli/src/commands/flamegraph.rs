//! `memlens flamegraph`

use crate::filter;
use crate::render::picture::rasterize;
use crate::render::{Destination, tell};
use crate::sharing::ChosenRun;
use anyhow::{Result, bail};
use memlens_report::pictures::flame::{Flame, Stacks, Weight, picture};
use memlens_report::wording::{run_title, warnings};
use memlens_store::Store;
use std::path::Path;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens flamegraph --output cost.svg
  memlens flamegraph --weight time --phase Decode --output decode.png
  memlens flamegraph --weight loads --format folded")]
pub struct Args {
    /// What a frame's width stands for [default: the first of these that the run has]
    #[arg(long, short, visible_alias = "by", value_enum)]
    weight: Option<Weight>,
    /// Start from the functions that do the work, with their callers above them
    #[arg(long, aliases = ["invert", "reverse"])]
    inverted: bool,
    #[command(flatten)]
    chosen: ChosenRun,
    /// folded is a line for each stack, as other flame graph tools read [default: by FILE's extension, else svg]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    filter: filter::Args,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Svg,
    Png,
    #[value(alias = "collapsed")]
    Folded,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let subset = args.filter.subset();
    let format = args.format.map_or_else(|| format_of(args.destination.output.as_deref()), Ok)?;
    let (catalog, run) = args.chosen.read(None, store)?;
    let (selection, only) = subset.select(&catalog, &run)?;
    let flame = Flame::choose(&selection, args.weight, run.id, only.is_some())?;
    let flame = if args.inverted { flame.inverted() } else { flame };
    if args.weight.is_none() && flame.weight != Weight::Cost {
        tell(&format!("the run has no memory cost, so the widths are {}", flame.measure));
    }
    if flame.stacks != Stacks::Calls {
        tell(picture::stacks_text(&flame));
    }
    warnings(&catalog.stats(run.id)?).iter().for_each(|warning| tell(warning));
    let svg = || picture::document(&flame, &run_title(&run), only.as_deref());
    match format {
        Format::Svg => args.destination.write(svg()),
        Format::Png => args.destination.write(rasterize(&svg())?),
        Format::Folded => args.destination.write(flame.tree.folded()),
    }
}

fn format_of(output: Option<&Path>) -> Result<Format> {
    let extension = output.and_then(Path::extension).map(|it| it.to_string_lossy().to_lowercase());
    Ok(match extension.as_deref() {
        None | Some("svg") => Format::Svg,
        Some("png") => Format::Png,
        Some("folded" | "collapsed" | "txt") => Format::Folded,
        Some(other) => bail!(
            "--output: a flame graph is not written as .{other}. Name the file .svg, .png or .folded, or give --format"
        ),
    })
}
