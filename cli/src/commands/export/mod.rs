//! `memlens export`. Each format is a module with one function, from a run to its file's bytes.

mod flash_slim;
mod llm_rs2;
mod timeline;

use crate::render::OutputArgs;
use anyhow::Result;
use memlens_store::{Catalog, Store};
use std::io::Write;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens export --format llm_rs2 --output profile.json")]
pub struct Args {
    /// The format to write
    #[arg(long, value_enum)]
    format: Format,
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One plain table: a LiteRT profile's nodes, else the zones, else the readings
    #[value(alias = "litert")]
    Csv,
    /// llm_rs2's profile JSON: results, events and the machine's state
    #[value(name = "llm_rs2", alias = "llm-rs2")]
    LlmRs2,
    /// Flash-SLiM's operator profile, for `plan io --profile`
    #[value(name = "flash_slim", alias = "flash-slim")]
    FlashSlim,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let catalog = Catalog::open(store)?;
    let run = catalog.run(args.run.as_deref())?;
    let bytes = match args.format {
        Format::Csv => return timeline::export(&catalog, &run, args.output),
        Format::FlashSlim => flash_slim::export(&catalog, &run)?,
        Format::LlmRs2 => llm_rs2::export(&catalog, &run)?,
    };
    OutputArgs { output: args.output, ..OutputArgs::default() }
        .write(|output| output.write_all(&bytes))
}
