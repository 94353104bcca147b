//! `memlens import`

use super::import_run_files;
use crate::arguments;
use crate::render::tell;
use anyhow::{Result, anyhow, bail, ensure};
use memlens_import::{Imported, Job, Options, plan};
use memlens_model::Analysis;
use memlens_report::wording::{self, WithFindingTexts};
use memlens_store::{Run, RunWriter, Store};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens import trace.json.gz
  memlens import perf.data --binary ./app --name baseline
  memlens import results/
  memlens import baseline.memlens")]
pub struct Args {
    /// Files or folders, or - for standard input. Related files make one run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A name for the run, to use in place of its id
    #[arg(long, value_parser = arguments::run_name)]
    name: Option<String>,
    /// The program that was traced, for its symbols and source lines
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

enum Source {
    RunFile(PathBuf),
    Other(Job),
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    if let Some(binary) = &args.binary {
        ensure!(binary.is_file(), "--binary {}: there is no such file", binary.display());
    }
    let options = Options { binary: args.binary };
    let (run_files, others) = import_run_files::separate(args.files)?;
    let mut plan = plan(&others)?;
    plan.skipped.retain(|path| !run_files.contains(path));
    if let Some(first) = plan.skipped.first() {
        let files = wording::counted(plan.skipped.len() as u64, "file");
        tell(&format!("skipped {files} of no known format, such as {}", first.display()));
    }
    let (total, mut failed) = (run_files.len() + plan.jobs.len(), 0);
    let sources = run_files.into_iter().map(Source::RunFile);
    for (number, source) in (1..).zip(sources.chain(plan.jobs.into_iter().map(Source::Other))) {
        let numbered = |name| if total > 1 { format!("{name}-{number}") } else { name };
        let name = args.name.clone().map(numbered);
        let outcome = match source {
            Source::RunFile(path) => import_run_files::import(&path, name, store),
            Source::Other(job) => import(job, &options, name, store),
        };
        match outcome {
            Ok(()) => {}
            Err(error) if total == 1 => return Err(error),
            Err(error) => {
                tell(&format!("{error:#}"));
                failed += 1;
            }
        }
    }
    if failed > 0 {
        bail!("{failed} of {total} imports failed");
    }
    Ok(())
}

fn import(job: Job, options: &Options, name: Option<String>, store: &Store) -> Result<()> {
    let mut writer = RunWriter::create(store)?;
    let mut analysis = Analysis::of_import(memlens_collector::machine::current());
    let mut imported = job.run(options, &mut writer, &mut analysis)?;
    if imported.needs_analysis {
        imported.info.machine = serde_json::to_value(analysis.machine())?;
        analysis.finish(&mut WithFindingTexts(&mut writer)).map_err(|cause| anyhow!("{cause}"))?;
    }
    imported.info.name = name.or(imported.info.name);
    let run = writer.finish(imported.info.clone())?;
    announce(&run, &imported);
    Ok(())
}

/// `run 7 (tracy): 3,097 zones · 17 marks`, after the warnings.
pub fn announce(run: &Run, imported: &Imported) {
    imported.warnings.iter().for_each(|warning| tell(warning));
    let counted = |(noun, &count): (&&str, &u64)| wording::counted(count, noun);
    let mut parts: Vec<_> = imported.counts.iter().rev().map(counted).collect();
    if run.totals.accesses() > 0 || parts.is_empty() {
        parts.push(wording::totals_text(&run.totals));
    }
    tell(&format!("run {} ({}): {}", run.id, run.info.source, parts.join(" · ")));
}
