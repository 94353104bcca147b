//! `memlens model`

use crate::render::{Format, OutputArgs, is_same_file, picture, save, tell};
use crate::sharing::Sharing;
use anyhow::{Context, Result, ensure};
use memlens_import::model::{Model, Subgraph};
use memlens_report::exports::chunk_table;
use memlens_report::pictures;
use memlens_report::reports::model::{self, ModelView, Views};
use memlens_store::Store;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens model llama.tflite --picture llama.svg --cmt table.json
  memlens model llama.gguf --view tensors --format csv
  memlens import llama.gguf && memlens sql 'select type, sum(bytes) from tensors group by type'")]
pub struct Args {
    /// A TFLite, GGUF or safetensors file. Without one, only the run's part is shown
    #[arg(required_unless_present = "run")]
    file: Option<PathBuf>,
    /// Show only this table, in full [default: all, but tensors for csv]
    #[arg(long, value_enum)]
    view: Option<ModelView>,
    /// Only this subgraph, by number, name or signature
    #[arg(long, value_name = "SUBGRAPH")]
    subgraph: Option<String>,
    /// The most rows of each table; 0 for all [default: 40, but all for --view, csv and json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Add what this run saw of the model [default: the latest, if it has anything]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    /// Write a chunk table for `memlens plan io`
    #[arg(long, value_name = "FILE", requires = "file")]
    cmt: Option<PathBuf>,
    /// Draw the execution plan and the tensors, as .svg or .png
    #[arg(long, value_name = "FILE", requires = "file")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let model = args.file.as_deref().map(Model::open).transpose()?;
    let mut views = Vec::new();
    let mut files = Vec::new();
    if let Some((model, path)) = model.as_ref().zip(args.file.as_deref()) {
        for output in [&args.cmt, &args.picture, &args.output.output].into_iter().flatten() {
            ensure!(!is_same_file(output, path), "{} is the model itself", output.display());
        }
        let only = args.subgraph.as_deref().map(|name| subgraph(model, name)).transpose()?;
        views = model::of_file(model, path.display().to_string(), only);
        if let Some(output) = &args.cmt {
            let table = chunk_table::export(model, &path.canonicalize()?.to_string_lossy(), only);
            let table = table.with_context(|| {
                format!("no operator of {} uses a weight, so there are no chunks", path.display())
            })?;
            files.push((output, table.into_bytes()));
        }
        if let Some(output) = &args.picture {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let svg = pictures::model::draw(model, &name, only);
            files.push((output, picture::encode(svg, output)?));
        }
    }
    let path = model.as_ref().and_then(|model| model.tensors().next()).map(|tensor| &*tensor.path);
    views.extend(recorded(&args, store, path)?);

    let usual =
        if model.is_some() { Some(ModelView::Tensors) } else { views.first().map(|it| it.0) };
    let view = args.view.or(usual.filter(|_| args.output.format == Format::Csv));
    views.retain(|it| view.is_none_or(|view| it.0 == view));
    ensure!(
        !views.is_empty(),
        "that view needs a model, or a --run that used one or is a LiteRT profile"
    );
    for (path, bytes) in files {
        save(&bytes, path)?;
        tell(&format!("wrote {}", path.display()));
    }
    args.output.draw(&model::sheet(views, view.is_some(), args.output.format.limit(args.limit)))
}

/// Without `--run`, the latest one speaks if it has anything to say, and its faults are no error.
fn recorded(args: &Args, store: &Store, path: Option<&str>) -> Result<Views<'static>> {
    let read = || -> Result<_> {
        let catalog = args.sharing.catalog_for(&args.output, store)?;
        Ok(model::of_run(&catalog, &catalog.run(args.run.as_deref())?, path)?)
    };
    let Some(name) = &args.run else {
        return Ok(if store.exists() { read().unwrap_or_default() } else { Vec::new() });
    };
    Some(read()?).filter(|views| !views.is_empty()).with_context(|| {
        format!("run {name} neither used this model nor is a LiteRT profile with delegate nodes")
    })
}

fn subgraph(model: &Model, wanted: &str) -> Result<usize> {
    let is_named = |it: &Subgraph| it.name.iter().chain(&it.signature).any(|name| name == wanted);
    let numbered = wanted.parse().ok().filter(|&number: &usize| number < model.subgraphs.len());
    let number = numbered.or(model.subgraphs.iter().position(is_named));
    number.with_context(|| {
        format!("the model has no subgraph {wanted}; `--view subgraphs` lists them")
    })
}
