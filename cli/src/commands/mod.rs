//! One module for each command.

mod annotate;
mod calibrate;
mod capture;
mod demo;
mod diff;
mod doctor;
mod evict;
mod export;
mod flamegraph;
mod footprint;
mod import;
mod import_run_files;
mod manual;
mod model;
mod plan;
mod plot;
mod prefetch;
mod prompt;
mod record;
mod record_arguments;
mod record_device;
mod record_system;
mod record_tracy;
mod report;
mod rm;
mod runs;
mod spark;
mod sql;
mod summary;

use crate::budget::keeping;
use anyhow::{Context, Result};
use memlens_store::Store;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Run a program, or attach to one, and record its memory accesses
    Record(Box<record::Args>),
    /// Add runs from the files of other profilers and tracers
    Import(import::Args),
    /// Add a run from a running program that has a Tracy client
    Capture(capture::Args),
    /// Let go of the Tracy clients that wait for a recorder which was killed
    #[command(hide = true)]
    ReleaseTracy { recorder: u32, port: u16 },
    /// Rank a run's lines, functions, threads or processes by memory cost
    Report(report::Args),
    /// Print a source file with each line's figures beside it
    Annotate(annotate::Args),
    /// Show how much memory a run touches, how soon it is reused, and where it is hot
    Footprint(footprint::Args),
    /// Draw a flame graph of memory cost, time, loads or faults
    Flamegraph(flamegraph::Args),
    /// Compare two runs line by line, and fail on a regression
    Diff(diff::Args),
    /// Draw a run, several runs or a plan, as PNG or SVG
    Plot(plot::Args),
    /// Write a Markdown table of runs, with links to their plots
    Summary(summary::Args),
    /// Say which loads a prefetch would help, and write the patch
    Plan(plan::Args),
    /// Run a program, and read its files ahead of it by a plan
    Prefetch(prefetch::Args),
    /// Show the graph, tensors and arena of a TFLite, GGUF or safetensors model
    Model(model::Args),
    /// Query runs with SQL
    Sql(sql::Args),
    /// List the runs of the store
    Runs(runs::Args),
    /// Remove runs
    Rm(rm::Args),
    /// Write a run as one file, as Parquet, or in the format of another tool
    Export(export::Args),
    /// Print the script that queries exported Parquet on Apache Spark, or one of its queries
    Spark(spark::Args),
    /// Read or change a Flash-SLiM prompt file
    Prompt(prompt::Args),
    /// Drop files from the page cache, or flush the CPU caches
    Evict(evict::Args),
    /// Measure the caches and latencies of this machine, for more accurate costs
    Calibrate(calibrate::Args),
    /// Say what this machine can collect, and how to enable the rest
    Doctor(doctor::Args),
    /// Record a bundled example and print its annotated source
    #[command(after_help = "Example:\n  memlens demo && memlens report")]
    Demo,
    /// Serve hovers and inlay hints to an editor, over standard input and output
    #[command(
        after_help = "Example, as the server command in an editor's settings:\n  memlens lsp"
    )]
    Lsp,
    /// Print the completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
}

impl Command {
    pub fn run(self, explicit_store: Option<PathBuf>) -> Result<ExitCode> {
        let store = Store::discover(explicit_store.as_deref(), Path::new("."));
        match self {
            Self::Record(args) => return keeping(&store, || record::run(*args, &store)),
            Self::Import(args) => keeping(&store, || import::run(args, &store)),
            Self::ReleaseTracy { recorder, port } => {
                record_tracy::release(recorder, port);
                Ok(())
            }
            Self::Capture(args) => keeping(&store, || capture::run(args, &store)),
            Self::Report(args) => report::run(args, &store),
            Self::Annotate(args) => annotate::run(args, &store),
            Self::Footprint(args) => footprint::run(args, &store),
            Self::Flamegraph(args) => flamegraph::run(args, &store),
            Self::Diff(args) => return diff::run(args, &store),
            Self::Plot(args) => plot::run(args, &store),
            Self::Summary(args) => summary::run(args, &store),
            Self::Prefetch(args) => return prefetch::run(args),
            Self::Model(args) => model::run(args, &store),
            Self::Plan(args) => plan::run(args, &store),
            Self::Sql(args) => sql::run(args, &store),
            Self::Runs(args) => runs::run(args, &store),
            Self::Rm(args) => rm::run(args, &store),
            Self::Export(args) => export::run(args, &store),
            Self::Spark(args) => spark::run(args),
            Self::Prompt(args) => prompt::run(args),
            Self::Evict(args) => evict::run(args),
            Self::Calibrate(args) => calibrate::run(args),
            Self::Doctor(args) => doctor::run(args, &store),
            Self::Demo => demo::run(&store),
            Self::Completions(args) => manual::completions(args),
            Self::Man(args) => manual::man(args),
            Self::Lsp => memlens_lsp::serve(explicit_store).context("the language server failed"),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
