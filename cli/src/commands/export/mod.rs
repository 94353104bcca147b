//! `memlens export`. Each format is a module.

mod callgrind;
mod flash_slim;
mod lanes;
mod llm_rs2;
mod parquet;
mod perfetto;

use crate::render::{self, OutputArgs};
use crate::sharing::Sharing;
use crate::{arguments, sessions};
use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use memlens_store::queries::exports::plain_table;
use memlens_store::sql::{Session, VIEWS};
use memlens_store::{Run, RunId, Store, copy_without_arguments};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens export --format parquet --all --output fleet/
  memlens export --format perfetto --output trace.json
  memlens export --format csv --view objects --output objects.csv
  memlens export --run baseline --output baseline.memlens")]
pub struct Args {
    /// The format to write [default: by the name of --output]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The run to read; repeatable for parquet and csv [default: the latest]
    #[arg(long = "run", value_name = "NAME_OR_ID")]
    runs: Vec<String>,
    /// Every run of the store, for parquet and csv
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// The SQL view to write as csv, such as lines, objects or accesses
    #[arg(long, alias = "table", hide_possible_values = true,
          value_parser = PossibleValuesParser::new(VIEWS.iter().map(|view| view.name)))]
    view: Option<String>,
    /// Write to FILE instead of standard output; for parquet, a folder
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: Sharing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The whole run as one file, for `memlens import` into another store
    #[value(aliases = ["memlens", "duckdb"])]
    Run,
    /// The SQL views, partitioned by run, for `--store DIR`, Spark and pyarrow
    Parquet,
    /// Trace-event JSON, for ui.perfetto.dev
    #[value(alias = "chrome")]
    Perfetto,
    /// Costs by instruction and line, for KCachegrind and callgrind_annotate
    Callgrind,
    /// One plain table: --view, else a LiteRT profile's nodes, the zones, the readings or the lines
    #[value(alias = "litert")]
    Csv,
    /// llm_rs2's profile JSON: results, events and the machine's state
    #[value(name = "llm_rs2", alias = "llm-rs2")]
    LlmRs2,
    /// Flash-SLiM's operator profile, for `plan io --profile`
    #[value(name = "flash_slim", alias = "flash-slim")]
    FlashSlim,
}

impl Format {
    fn for_output(path: &Path) -> Option<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() || path.to_string_lossy().ends_with('/') => Some(Self::Parquet),
            Some("memlens" | "duckdb" | "run") => Some(Self::Run),
            Some("parquet") => Some(Self::Parquet),
            Some("json") => Some(Self::Perfetto),
            Some("csv") => Some(Self::Csv),
            _ => name.contains("callgrind").then_some(Self::Callgrind),
        }
    }
}

impl Args {
    fn checked_format(&self) -> Result<Format, &'static str> {
        let format = (self.format.or(self.view.as_ref().map(|_| Format::Csv)))
            .or_else(|| Format::for_output(self.output.as_ref()?))
            .ok_or(
                "choose --format run, parquet, perfetto, callgrind, csv, llm_rs2 or flash_slim",
            )?;
        match format {
            Format::Csv => Ok(format),
            _ if self.view.is_some() => Err("--view goes with --format csv"),
            Format::Parquet if self.file().is_none() => Err("--format parquet needs --output DIR"),
            Format::Parquet => Ok(format),
            _ if self.all || self.runs.len() > 1 => Err("only parquet and csv hold several runs"),
            _ => Ok(format),
        }
    }

    /// `None` for standard output.
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| path.as_os_str() != "-")
    }
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let format = args.checked_format().unwrap_or_else(|mistake| arguments::refuse(mistake));
    let catalog = args.sharing.catalog(store)?;
    let runs = sessions::choose_runs(&catalog, &args.runs, args.all)?;
    let run = || catalog.run(Some(&runs[0].to_string()));
    let session = || sessions::over_runs(&catalog, &runs, None);
    let output = OutputArgs { output: args.file().map(Into::into), ..OutputArgs::default() };
    let text = match format {
        Format::Run => return run_file(store, &run()?, args.sharing, &output),
        Format::Parquet => {
            return parquet::export(&catalog, &runs, &args.output.unwrap_or_default());
        }
        Format::Perfetto => return perfetto::export(&session()?, &run()?, &output),
        Format::Callgrind => return callgrind::export(&session()?, &run()?, &output),
        Format::Csv => return csv(&session()?, &runs, args.view.as_deref(), output),
        Format::FlashSlim => flash_slim::export(&catalog, &run()?)?,
        Format::LlmRs2 => llm_rs2::export(&catalog, &run()?)?,
    };
    output.write(|output| output.write_all(text.as_bytes()))
}

fn csv(session: &Session, runs: &[RunId], view: Option<&str>, output: OutputArgs) -> Result<()> {
    let ids = Vec::from_iter(runs.iter().map(RunId::to_string)).join(", ");
    let mut rows = plain_table(session, runs, view)?.with_context(|| {
        format!("run {ids} has no timeline and no lines. Choose a view with --view")
    })?;
    OutputArgs { format: render::Format::Csv, ..output }.write(|output| output.stream(&mut rows))
}

fn run_file(store: &Store, run: &Run, sharing: Sharing, output: &OutputArgs) -> Result<()> {
    ensure!(
        output.output.is_some() || !io::stdout().is_terminal(),
        "a run file is not text. Give --output FILE, or a pipe"
    );
    let path = store.run_path(run.id);
    let mut file = if sharing.arguments {
        File::open(&path).with_context(|| format!("cannot read {}", path.display()))?
    } else {
        copy_without_arguments(store, run.id)?
    };
    output.write(|output| io::copy(&mut file, output).map(drop))
}
