//! `memlens plot`

use super::plan::files::{parse, read};
use crate::arguments;
use crate::render::{is_same_file, picture, save, tell};
use crate::sessions::{named_or_all, unless_removed};
use crate::sharing::Sharing;
use anyhow::{Context, Result, anyhow, bail, ensure};
use memlens_plan::streaming;
use memlens_report::figures::RunFigures;
use memlens_report::pictures::plot::plan::{self, Played};
use memlens_report::pictures::plot::run::{self, PlotView};
use memlens_report::pictures::plot::{Window, across};
use memlens_store::{Run, RunFile, Store};
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    #[arg(long, value_name = "SIZE", value_parser = arguments::bandwidth)]
    bandwidth: Option<u64>,
    /// Draw only this
    #[arg(long, value_enum, default_value_t, aliases = ["kind", "type"])]
    view: PlotView,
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
        ensure!(
            matches!(args.view, PlotView::Auto | PlotView::Overlap),
            "a plan has only --view overlap"
        );
        ensure!(
            !is_same_file(&args.output, path),
            "--output {} is the plan itself",
            path.display()
        );
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        plan::picture(&name, play(path, args.bandwidth)?, window)?
    } else {
        ensure!(args.bandwidth.is_none(), "--bandwidth is for a --plan; a run has its own");
        let catalog = catalog()?;
        let mut names = [args.subjects, args.runs].concat();
        let says_all = names == ["all"] && catalog.resolve(Some("all")).is_err();
        let is_all = args.all || says_all || (args.view == PlotView::Runs && names.is_empty());
        names.retain(|_| !is_all);
        let mut runs = named_or_all(&catalog, &names, is_all)?;
        if runs.is_empty() {
            runs.push(catalog.run(None)?);
        }
        match (&runs[..], args.view) {
            ([run], view) if !is_all && view != PlotView::Runs => {
                let file = RunFile::open(store, run.id)?;
                run::picture(&catalog, run, &file, view, window)?.ok_or_else(|| lack(run, view))?
            }
            (runs, PlotView::Auto | PlotView::Runs) => compare(store, runs)?,
            _ => bail!("that --view draws one run. Name one, or leave --view out to compare them"),
        }
    };
    save(&picture::encode(picture, &args.output)?, &args.output)?;
    tell(&format!("wrote {}", args.output.display()));
    Ok(())
}

fn compare(store: &Store, runs: &[Run]) -> Result<String> {
    let (earlier, runs) = runs.split_at(runs.len().saturating_sub(across::MOST_RUNS));
    let read = |run: &Run| Ok(RunFigures::read(run, &RunFile::open(store, run.id)?)?);
    let mut rows = Vec::new();
    for run in runs {
        rows.extend(unless_removed(store, run.id, read(run))?.map(|figures| (run, figures)));
    }
    Ok(across::picture(rows, earlier.len())?)
}

/// Says what to record for a view that has nothing.
fn lack(run: &Run, view: PlotView) -> anyhow::Error {
    let (lacked, options) = match view {
        PlotView::System => ("readings of temperature, clocks, memory or load", "--system "),
        PlotView::Overlap => ("record of its waits and I/O", "--io "),
        PlotView::Hotspots => ("lines or zones", ""),
        PlotView::Auto | PlotView::Runs => {
            ("readings, phases, lines or zones to draw", "--system --io ")
        }
    };
    anyhow!("run {} has no {lacked}. Record with `memlens record {options}-- COMMAND`", run.id)
}

fn play(path: &Path, bandwidth: Option<u64>) -> Result<Played> {
    let text = read(path)?;
    let played = if text.contains("\"memlens_read_plan\"") {
        Played::of_steps(&parse(path, &text)?, bandwidth)
    } else {
        let checked = streaming::check(&text, None, None, None)
            .with_context(|| format!("{} is not a plan from `memlens plan io`", path.display()))?;
        if let Some(chunk) = checked.table.untimed() {
            bail!(
                "{} has no compute time for {chunk}. Make a plan with `memlens plan io --cmt FILE --profile FILE`",
                path.display()
            );
        }
        let Some(plan) = &checked.plan else {
            bail!("{} cannot be played through. {}", path.display(), checked.problems.join(" "));
        };
        Played::of_groups(&checked, plan, bandwidth)
    };
    let end = played.schedule.end();
    ensure!(end > 0.0 && end.is_finite(), "{} has no reads with times", path.display());
    Ok(played)
}
