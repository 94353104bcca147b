//! `memlens report`

mod html;

use crate::render::{Destination, Format, FormatOr, OutputArgs, tell};
use crate::sharing::ChosenRun;
use crate::{arguments, filter, sessions};
use anyhow::{Context, Result, anyhow, ensure};
use memlens_report::reports::{self, By, Request};
use memlens_report::sheet::Audience;
use memlens_report::subset::Subset;
use memlens_rows::Machine;
use memlens_store::fleet::Folder;
use memlens_store::{Run, Store};
use std::io::Read;
use std::path::{Path, PathBuf};

const LARGEST_MACHINE_FILE: u64 = 1 << 20;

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
    machine: Option<PathBuf>,
    #[command(flatten)]
    chosen: ChosenRun,
    /// csv and json hold plain numbers, and times are nanoseconds; html is one page with
    /// everything about the run [default: table, but html for a FILE named so]
    #[arg(long, value_parser = FormatOr::parser("html"))]
    format: Option<FormatOr>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    filter: filter::Args,
}

impl Args {
    /// `None` for HTML.
    fn output(&self) -> Option<OutputArgs> {
        let extension = self.destination.output.as_ref().and_then(|path| path.extension());
        let is_page = extension.is_some_and(|it| it.eq_ignore_ascii_case("html") || it == "htm");
        match self.format.or(is_page.then_some(FormatOr::Own)) {
            None => Some(self.destination.in_format(Format::Table)),
            Some(FormatOr::Sheet(format)) => Some(self.destination.in_format(format)),
            Some(FormatOr::Own) => None,
        }
    }
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (output, subset) = (args.output(), args.filter.subset());
    let limit = output.as_ref().map_or(Format::Table, |it| it.format).limit(args.limit);
    if let Some(folder) = Folder::at(store) {
        let output = output.context("--format html needs the store of a run, not Parquet")?;
        ensure!(
            subset == Subset::default() && args.machine.is_none() && !args.calls,
            "over Parquet, a report takes no filter but --run, and neither --machine nor --calls. \
             Use `memlens sql`, or report in the run's own store"
        );
        let (session, runs) = sessions::over_folder(&folder, args.chosen.run.as_slice(), None)?;
        if output.format.audience() == Audience::Data {
            let (mut rows, warnings) = reports::fleet::streamed(&session, args.by)?;
            output.write(|output| output.stream(&mut rows, limit))?;
            warnings.iter().for_each(|warning| tell(warning));
            return Ok(());
        }
        return output.draw(&reports::fleet::sheet(&session, &folder, &runs, args.by, limit)?);
    }
    let (catalog, run) = args.chosen.read(output.as_ref(), store)?;
    let request = Request { catalog: &catalog, run: &run, only: subset.describe(), limit };
    let Some(output) = output else {
        if args.machine.is_some() || args.calls {
            let option = if args.calls { "--calls" } else { "--machine" };
            arguments::refuse(format!(
                "{option} does not go with --format html; use another format"
            ));
        }
        return args.destination.write(html::page(request, args.by, &subset)?);
    };
    let sheet = if let Some(path) = &args.machine {
        if !matches!(args.by, By::Line | By::Function) {
            arguments::refuse("--machine prices --by line and --by function");
        }
        let (machine, name) = (read_machine(path, &run)?, path.display().to_string());
        reports::on_machine(&request, args.by, &subset, machine, &name)?
    } else {
        let has_calls = matches!(args.by, By::Zone | By::Op | By::Phase);
        ensure!(has_calls || !args.calls, "--calls goes with --by zone or --by op");
        reports::of_run(&request, args.by, &subset, args.calls)?
    };
    output.draw(&sheet)
}

/// What the file leaves out is as in the run's own machine.
fn read_machine(path: &Path, run: &Run) -> Result<Machine> {
    let (name, mut text) = (path.display(), String::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_MACHINE_FILE).read_to_string(&mut text))
        .with_context(|| format!("cannot read --machine {name}"))?;
    let example = "`memlens calibrate --show --format json` prints an example";
    let machine = Machine::of_run(&run.info).overlaid(&text);
    machine.map_err(|cause| anyhow!("--machine {name}: {cause}. {example}"))
}
