//! `memlens report`

mod code;
mod contexts;
pub mod filter;
mod fleet;
mod format;
mod html;
mod machine;
mod objects;
mod overview;
mod phases;
mod tasks;
mod zones;

use crate::describe;
use crate::render::{Format, OutputArgs, Table};
use crate::sharing::Sharing;
use anyhow::{Result, ensure};
use memlens_report::slice::Slice;
use memlens_report::wording::{count, percent};
use memlens_rows::Totals;
use memlens_store::{Run, RunFile, Scope, Store};
use std::cmp::Reverse;

/// About a screenful.
const DEFAULT_ROWS: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens report --by function
  memlens report --format html --output report.html")]
pub struct Args {
    /// What a row is
    #[arg(long, value_enum, default_value_t)]
    by: By,
    /// With --by zone or --by op: a row for each call, in order of time
    #[arg(long)]
    calls: bool,
    /// The most rows to print; 0 for all [default: 20, but 200 for html and all for csv and json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Price the run for the machine in FILE, from `calibrate --format json`; modelled only
    #[arg(long, value_name = "FILE")]
    machine: Option<std::path::PathBuf>,
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    #[command(flatten)]
    output: format::Args,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    filter: filter::Args,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum By {
    #[default]
    Line,
    Function,
    Object,
    Context,
    Thread,
    Process,
    Phase,
    Zone,
    Op,
}

/// What every kind of report has around its rows.
struct Frame<'a> {
    run: &'a Run,
    /// The filter, in words.
    only: Option<String>,
    limit: usize,
    hides_trifles: bool,
    notes: Vec<String>,
    output: &'a OutputArgs,
}

/// A table of some kind of rows, with what is said round it.
struct Sheet {
    provenance: String,
    table: Table,
    /// With those beyond the limit.
    rows: usize,
    notes: Vec<String>,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    args.filter.check_usage();
    if let Some(folder) = memlens_store::fleet::Folder::at(store) {
        ensure!(!args.output.is_html(), "--format html needs the store of a run, not Parquet");
        return fleet::write(&args, &args.output.plain(), &folder);
    }
    let output = args.output.plain();
    let catalog = match args.output.is_html() {
        true => args.sharing.catalog(store)?,
        false => args.sharing.catalog_for(&output, store)?,
    };
    let run = catalog.run(args.run.as_deref())?;
    let mut frame = Frame {
        run: &run,
        only: args.filter.describe(),
        limit: limit(args.limit, output.format),
        hides_trifles: args.limit.is_none() && !output.format.is_data(),
        notes: describe::warnings(&catalog.stats(run.id)?),
        output: &output,
    };
    if args.output.is_html() {
        return html::write(&args, frame, &catalog);
    }
    let (phase_names, spans) = args.filter.phases(store, run.id)?;
    if let Some(path) = &args.machine {
        return machine::write(
            path,
            args.by,
            frame,
            &catalog,
            memlens_store::Filter { spans, ..args.filter.resolve(&catalog, run.id)? },
        );
    }
    if args.by == By::Phase {
        ensure!(
            args.filter.is_only_phases(),
            "--by phase sums whole phases, and takes no filter but --phase"
        );
        return phases::write(frame, &catalog, &phase_names);
    }
    if matches!(args.by, By::Zone | By::Op) {
        let filter = args.filter.for_zones(args.by == By::Op, args.calls, spans)?;
        frame.only = args.filter.describe_for_zones();
        return zones::write(frame, &catalog, filter);
    }
    ensure!(!args.calls, "--calls goes with --by zone or --by op");
    if args.by == By::Line
        && run.totals == Totals::default()
        && catalog.functions(run.id)?.is_empty()
    {
        let (file, filter) =
            (RunFile::open(store, run.id)?, args.filter.for_zones(false, false, spans.clone())?);
        if let Some(overview) = overview::Overview::read(&file, &run.info.source, filter)? {
            if run.info.source == "dhat" && !frame.output.format.is_data() {
                frame
                    .notes
                    .push("`memlens report --by object` lists what each place allocated.".into());
            }
            return overview.write(&Frame { only: args.filter.describe_for_zones(), ..frame });
        }
    }
    let filter = memlens_store::Filter { spans, ..args.filter.resolve(&catalog, run.id)? };
    match args.by {
        By::Object => return objects::write(frame, &RunFile::open(store, run.id)?, &filter),
        By::Context => return contexts::write(frame, &RunFile::open(store, run.id)?, &filter),
        _ => {}
    }
    let slice = match filter.is_all() && matches!(args.by, By::Line | By::Function) {
        true => None,
        false => Some(Slice::read(&catalog, run.id, filter)?),
    };
    frame.notes.extend(slice.as_ref().and_then(|slice| unplaced(slice.unplaced(), &run.totals)));
    match (args.by, slice) {
        (By::Line, None) => code::lines(frame, &catalog, catalog.lines(run.id, Scope::Project)?),
        (By::Line, Some(slice)) => code::lines(frame, &catalog, slice.lines()),
        (By::Thread, Some(slice)) => tasks::write(frame, slice.threads(), true),
        (By::Process, Some(slice)) => tasks::write(frame, slice.processes(), false),
        (_, Some(slice)) => code::functions(frame, &catalog, slice.functions()),
        (_, None) => code::functions(frame, &catalog, catalog.functions(run.id)?),
    }
}

fn limit(chosen: Option<usize>, format: Format) -> usize {
    match chosen {
        None if !format.is_data() => DEFAULT_ROWS,
        None | Some(0) => usize::MAX,
        Some(rows) => rows,
    }
}

fn unplaced(unplaced: Totals, whole: &Totals) -> Option<String> {
    (unplaced.accesses() > whole.accesses() / 100).then(|| {
        format!(
            "{} of the run's accesses are on lines that no burst sampled, so no thread or time is \
             known for them. Record with a smaller --period to place more.",
            percent(unplaced.accesses(), whole.accesses())
        )
    })
}

/// Costliest first, page faults included, then the rows whose cost is nothing or unknown, by their accesses.
fn rank(totals: Totals) -> impl Ord {
    Reverse((
        totals.cost_ns.unwrap_or(0).saturating_add(totals.fault_time_ns),
        totals.accesses(),
        totals.time_ns,
    ))
}

impl Frame<'_> {
    fn heading(&self, totals: &Totals, provenance: String) -> Vec<String> {
        let mut lines = vec![describe::title(self.run)];
        lines.extend(self.only.clone());
        lines.extend([describe::totals(totals), provenance]);
        lines
    }

    /// Says why the table has fewer rows than the reader may expect.
    fn omission(&self, rows: usize) -> Option<String> {
        self.omission_after(self.limit, rows)
    }

    fn omission_after(&self, shown: usize, rows: usize) -> Option<String> {
        if rows == 0 {
            return Some(match self.only {
                Some(_) => "No sampled access lies inside the filter. Widen it, or record with a smaller --period.",
                None => "The run holds no accesses. Check the --function, --delay and --duration that it was recorded with.",
            }.into());
        }
        let more = rows.saturating_sub(shown) as u64;
        (more > 0 && !self.output.format.is_data())
            .then(|| format!("{} more; --limit 0 prints all.", count(more)))
    }
}
