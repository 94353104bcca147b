//! `memlens plot`

mod across;
pub mod figures;
mod overlap;
mod phases;
mod plan;
mod ranking;
mod run;
mod sensors;

pub use run::picture_of;

use crate::arguments;
use crate::render::{save, svg, tell};
use crate::sharing::Sharing;
use anyhow::{Result, bail, ensure};
use memlens_store::{Catalog, Run, RunFile, Store};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// Whatever the run has
    #[default]
    Auto,
    /// Temperature, clocks, memory, load and power, with the phases shaded
    #[value(aliases = ["panels", "sensors", "counters"])]
    System,
    /// When the program computes, stalls and reads
    #[value(aliases = ["io", "timeline"])]
    Overlap,
    /// The costliest lines, or else the longest zones
    #[value(aliases = ["lines", "zones"])]
    Hotspots,
    /// Latency, throughput and memory across runs
    #[value(alias = "compare")]
    Runs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens plot --output run.png
  memlens plot --run cpu --run opencl --output backends.svg
  memlens plot --plan plan.json --output overlap.svg")]
pub struct Args {
    /// Runs, as for --run, or a file, as for --plan
    #[arg(value_name = "RUN_OR_PLAN")]
    subjects: Vec<String>,
    /// The run to draw; repeat it to compare runs [default: the latest]
    #[arg(long = "run", value_name = "NAME_OR_ID")]
    runs: Vec<String>,
    /// Compare all runs of the store
    #[arg(long, conflicts_with_all = ["runs", "subjects"])]
    all: bool,
    /// Draw the predicted overlap of a plan from `memlens plan io`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["runs", "subjects", "all"])]
    plan: Option<PathBuf>,
    /// What storage delivers in a second, such as 1GB [default: the plan's]
    #[arg(long, value_name = "SIZE", value_parser = super::plan::io::bandwidth)]
    bandwidth: Option<u64>,
    /// Draw only this
    #[arg(long, value_enum, default_value_t, aliases = ["kind", "type"])]
    view: View,
    /// Begin the time axis here
    #[arg(long, value_name = "TIME", value_parser = arguments::duration)]
    from: Option<Duration>,
    /// End the time axis here
    #[arg(long, value_name = "TIME", value_parser = arguments::duration)]
    to: Option<Duration>,
    /// The picture: a .png or a .svg
    #[arg(long, short, value_name = "FILE", default_value = "plot.png")]
    output: PathBuf,
    #[command(flatten)]
    sharing: Sharing,
}

/// The part of the time axis that was asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Window {
    from: Option<Duration>,
    to: Option<Duration>,
}

impl Window {
    fn of(self, whole: std::ops::Range<f64>) -> Result<std::ops::Range<f64>> {
        let start = self.from.map_or(whole.start, |from| from.as_secs_f64());
        let end = self.to.map_or(whole.end, |to| to.as_secs_f64().min(whole.end));
        ensure!(
            start < end || self.is_whole(),
            "--from and --to leave nothing of the {:.3} s that there are",
            whole.end
        );
        Ok(start..end)
    }

    fn is_whole(self) -> bool {
        self.from.or(self.to).is_none()
    }
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let window = Window { from: args.from, to: args.to };
    let catalog = || args.sharing.catalog(store);
    let plan = args.plan.as_deref().or_else(|| match &args.subjects[..] {
        [word] if !catalog().is_ok_and(|catalog| catalog.resolve(Some(word)).is_ok()) => {
            Some(Path::new(word)).filter(|path| path.is_file())
        }
        _ => None,
    });
    let picture = if let Some(path) = plan {
        ensure!(matches!(args.view, View::Auto | View::Overlap), "a plan has only --view overlap");
        let is_input =
            args.output.canonicalize().is_ok_and(|it| path.canonicalize().ok() == Some(it));
        ensure!(!is_input, "--output {} is the plan itself", path.display());
        plan::picture(path, args.bandwidth, window)?
    } else {
        ensure!(args.bandwidth.is_none(), "--bandwidth is for a --plan; a run has its own");
        let catalog = catalog()?;
        let mut names = [args.subjects, args.runs].concat();
        let says_all = names == ["all"] && catalog.resolve(Some("all")).is_err();
        let is_all = args.all || says_all || (args.view == View::Runs && names.is_empty());
        names.retain(|_| !is_all);
        match (&chosen_runs(&catalog, &names, is_all)?[..], args.view) {
            ([run], view) if !is_all && view != View::Runs => {
                let file = RunFile::open(store, run.id)?;
                picture_of(&catalog, run, &file, view, window)?
                    .ok_or_else(|| run::lack(run, view))?
            }
            (runs, View::Auto | View::Runs) => across::picture(&catalog, runs)?,
            _ => bail!("that --view draws one run. Name one, or leave --view out to compare them"),
        }
    };
    save(&svg::encode(picture, &args.output)?, &args.output)?;
    tell(&format!("wrote {}", args.output.display()));
    Ok(())
}

fn chosen_runs(catalog: &Catalog, names: &[String], is_all: bool) -> Result<Vec<Run>> {
    let mut runs = figures::named_or_all(catalog, names, is_all)?;
    if runs.is_empty() {
        runs.push(catalog.run(None)?);
    }
    Ok(runs)
}
