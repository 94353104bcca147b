//! `memlens export`

use crate::render::{self, OutputArgs, tell};
use crate::sharing::Sharing;
use crate::{arguments, sessions};
use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use memlens_report::exports::{callgrind, flash_slim, llm_rs2, perfetto};
use memlens_report::sheet::Limit;
use memlens_report::wording::bytes;
use memlens_store::fleet::{Exported, Exporter};
use memlens_store::queries::exports::plain_table;
use memlens_store::sql::{Session, VIEWS};
use memlens_store::{Catalog, Run, RunId, Store, copy_without_arguments};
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
    let text = |text: String| output.write(|output| output.write_all(text.as_bytes()));
    match format {
        Format::Run => run_file(store, &run()?, args.sharing, &output),
        Format::Parquet => parquet(&catalog, &runs, &args.output.unwrap_or_default()),
        Format::Csv => csv(&session()?, &runs, args.view.as_deref(), output),
        Format::FlashSlim => text(flash_slim::export(&catalog, &run()?)?),
        Format::LlmRs2 => {
            let run = run()?;
            let offset = memlens_os::time_zone::offset(run.info.started_unix_ns / 1_000_000_000);
            text(llm_rs2::export(&catalog, &run, offset)?)
        }
        Format::Callgrind => {
            let (session, run) = (session()?, run()?);
            let write = callgrind::export(&session, &run)?;
            output.write(|output| write(output))
        }
        Format::Perfetto => {
            let (session, run) = (session()?, run()?);
            let write = perfetto::export(&session, &run)?;
            output.write(|output| write(output))?.iter().for_each(|left_out| tell(left_out));
            Ok(())
        }
    }
}

fn parquet(catalog: &Catalog, runs: &[RunId], folder: &Path) -> Result<()> {
    let exporter = Exporter::create(folder)?;
    for &run in runs {
        let open = || sessions::over_run(catalog.store(), &catalog.run(Some(&run.to_string()))?);
        let Some(session) = sessions::unless_removed(catalog.store(), run, open())? else {
            continue;
        };
        let Exported { id, bytes: written } = exporter.add(&session, run)?;
        let size = written.map_or("already there".into(), bytes);
        tell(&format!("run {run} is run {id} of {} ({size})", folder.display()));
    }
    Ok(())
}

fn csv(session: &Session, runs: &[RunId], view: Option<&str>, output: OutputArgs) -> Result<()> {
    let ids = runs.iter().join(", ");
    let mut rows = plain_table(session, runs, view)?.with_context(|| {
        format!("run {ids} has no timeline and no lines. Choose a view with --view")
    })?;
    OutputArgs { format: render::Format::Csv, ..output }
        .write(|output| output.stream(&mut rows, Limit::All))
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
