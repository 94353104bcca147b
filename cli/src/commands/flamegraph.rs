//! `memlens flamegraph`

use crate::filter;
use crate::render::picture::rasterize;
use crate::render::{Destination, tell};
use crate::sharing::Sharing;
use anyhow::{Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use memlens_report::pictures::Selection;
use memlens_report::pictures::flame::{Flame, Stacks, Weight, picture};
use memlens_report::wording::{run_title, warnings};
use memlens_store::{RunId, Store};
use std::path::Path;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens flamegraph --output cost.svg
  memlens flamegraph --weight time --phase Decode --output decode.png
  memlens flamegraph --weight loads --format folded")]
pub struct Args {
    /// What a frame's width stands for [default: the first of these that the run has]
    #[arg(long, short, visible_alias = "by", value_parser = weights())]
    weight: Option<Weight>,
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    /// folded is a line for each stack, as other flame graph tools read [default: by FILE's extension, else svg]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    sharing: Sharing,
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

fn weights() -> impl TypedValueParser<Value = Weight> {
    let value = |weight: Weight| {
        let value = PossibleValue::new(weight.name());
        match weight {
            Weight::Cost => value.aliases(["memory", "memory-cost", "cost_ns"]),
            Weight::Time => value.aliases(["cpu", "time_ns"]),
            _ => value,
        }
    };
    PossibleValuesParser::new(Weight::ALL.map(value)).try_map(move |name| {
        let named = Weight::ALL.into_iter().find(|&weight| value(weight).matches(&name, false));
        named.ok_or("it is no weight")
    })
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let subset = args.filter.subset();
    let format = args.format.map_or_else(|| format_of(args.destination.output.as_deref()), Ok)?;
    let catalog = args.sharing.catalog(store)?;
    let run = catalog.run(args.run.as_deref())?;
    let (selection, only) = subset.select(&catalog, &run)?;
    let flame = choose(&selection, args.weight, run.id, only.is_some())?;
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

fn choose(run: &Selection, wanted: Option<Weight>, id: RunId, is_filtered: bool) -> Result<Flame> {
    if let Some(flame) = wanted.map(|weight| Flame::read(run, weight)).transpose()?.flatten() {
        return Ok(flame);
    }
    let mut others = Vec::new();
    for weight in Weight::ALL {
        match Flame::read(run, weight)? {
            Some(flame) if wanted.is_none() => return Ok(flame),
            flame => others.extend(flame.map(|_| weight.name())),
        }
    }
    let inside = if is_filtered { " inside the filter" } else { "" };
    let hint = if wanted == Some(Weight::Faults) { "; `record --io` sees faults" } else { "" };
    let Some(lacked) = wanted.filter(|_| !others.is_empty()).map(Weight::name) else {
        bail!("run {id} has no cost, time, loads or faults{inside} to draw{hint}");
    };
    bail!("run {id} has no {lacked}{inside}. Its weights are: {}{hint}", others.join(", "))
}
