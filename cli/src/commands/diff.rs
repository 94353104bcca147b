//! `memlens diff`

use crate::arguments;
use crate::render::{OutputArgs, tell};
use crate::sharing::Sharing;
use anyhow::Result;
use memlens_report::diff::{Diff, Extent, Profile};
use memlens_report::reports::diff::{self, DiffBy, DiffRequest};
use memlens_report::sheet::Audience;
use memlens_rows::RunInfo;
use memlens_store::Store;
use std::process::ExitCode;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens diff before after
  memlens diff main branch --fail-above 5% --format markdown
  memlens diff 3 4 --measure footprint --by function")]
pub struct Args {
    /// The earlier run, by name or id
    #[arg(value_name = "A")]
    before: String,
    /// The later run [default: the latest]
    #[arg(value_name = "B")]
    after: Option<String>,
    /// What ranks the rows and is checked: work, loads, stores, footprint, l1_misses, l2_misses,
    /// llc_misses, tlb_misses, time, cost, or a metric such as tbt_ms [default: work, which is
    /// accesses and misses at fixed prices]
    #[arg(long, value_name = "MEASURE", alias = "metric")]
    measure: Option<String>,
    /// Exit 1 if B as a whole is worse by more than this, noise aside, or recorded less than A
    #[arg(long, value_name = "PERCENT", value_parser = arguments::share)]
    fail_above: Option<f64>,
    /// What a row is [default: line, or total for a metric]
    #[arg(long, value_enum)]
    by: Option<DiffBy>,
    /// The most rows; 0 for all [default: 20 real changes, but all rows for csv and json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn run(args: Args, store: &Store) -> Result<ExitCode> {
    let catalog = args.sharing.catalog_for(&args.output, store)?;
    let runs = [catalog.run(Some(&args.before))?, catalog.run(args.after.as_deref())?];
    let [mut old, mut new] =
        [Profile::read(&catalog, &runs[0])?, Profile::read(&catalog, &runs[1])?];
    old.drop_faults_unknown_to(&new);
    new.drop_faults_unknown_to(&old);
    let profiles = [old, new];
    let diff = Diff::new(profiles.each_ref());
    let request = DiffRequest {
        runs: &runs,
        extents: runs.each_ref().map(|run| extent(&run.info)),
        measure: args.measure.as_deref(),
        fail_above: args.fail_above,
        by: args.by,
        limit: args.output.format.limit(args.limit),
    };
    let (sheet, failure) = diff::sheet(&catalog, &diff, &request)?;
    let written = args.output.draw(&sheet);
    let Some(conclusion) = failure else { return written.map(|()| ExitCode::SUCCESS) };
    // A closed pipe must not turn a regression into a success.
    written.unwrap_or_else(|error| tell(&format!("{error:#}")));
    // Beside data, it has been told already.
    if args.output.output.is_some() && args.output.format.audience() == Audience::People {
        tell(&conclusion);
    }
    Ok(ExitCode::FAILURE)
}

/// What a run was asked to record, by the options that it keeps.
fn extent(info: &RunInfo) -> Extent {
    let options = info.record_options().iter();
    let words: Vec<_> = options
        .flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='))
        .collect();
    let values = |flag| words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    let time = |flag| values(flag).find_map(|text| arguments::duration(text).ok());
    let delay = time("--delay").unwrap_or_default();
    Extent {
        is_attached: words.contains(&"--pid"),
        delay,
        end: time("--duration").and_then(|length| Extent::window_end(info, delay, length)),
        functions: values("--function").map(Into::into).collect(),
    }
}
