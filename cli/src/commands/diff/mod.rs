//! `memlens diff`

mod amounts;
mod extent;
mod rows;

use crate::describe;
use crate::render::{OutputArgs, tell};
use crate::sharing::Sharing;
use amounts::{Amounts, percentage};
use anyhow::{Context, Result, bail};
use memlens_report::diff::{Diff, Measure, Profile, Total, Verdict};
use memlens_rows::Machine;
use memlens_store::{Catalog, Run, Store};
use rows::Rows;
use std::io::Write;
use std::process::ExitCode;

const DEFAULT_ROWS: usize = 20;
/// The first that the runs have is the default.
const USUAL_MEASURES: [&str; 6] = ["work", "cost_ns", "time_ns", "tbt_ms", "ttft_ms", "wall_ns"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Line,
    Function,
    /// Each measure and metric of the runs as wholes
    #[value(aliases = ["run", "metric"])]
    Total,
}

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
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_above: Option<f64>,
    /// What a row is [default: line, or total for a metric]
    #[arg(long, value_enum)]
    by: Option<By>,
    /// The most rows; 0 for all [default: 20 real changes, but all rows for csv and json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sharing: Sharing,
}

fn share(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    let number = number.filter(|number| (0.0..f64::INFINITY).contains(number));
    number.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 5%".into())
}

pub fn run(args: Args, store: &Store) -> Result<ExitCode> {
    let catalog = args.sharing.catalog_for(&args.output, store)?;
    let runs = [catalog.run(Some(&args.before))?, catalog.run(args.after.as_deref())?];
    let profiles = [Profile::read(&catalog, &runs[0])?, Profile::read(&catalog, &runs[1])?];
    let diff = Diff::new(profiles.each_ref());
    let totals = diff.totals();
    let chosen = chosen_total(&totals, &args, &runs)?;
    let measure = Measure::ALL.into_iter().find(|measure| measure.name() == chosen.name);
    let limit = match args.limit {
        None if !args.output.format.is_data() => DEFAULT_ROWS,
        None | Some(0) => usize::MAX,
        Some(rows) => rows,
    };
    let rows = match (args.by, measure) {
        (Some(By::Total), _) | (None, None) => None,
        (Some(_), None) => bail!("{} is a figure of whole runs, so leave --by out", chosen.name),
        (by, Some(measure)) => Some(Rows::new(&diff, by != Some(By::Function), measure, limit)),
    };

    // A program that stops early does less of everything.
    let failure =
        runs[1].info.exit_code.filter(|&code| code != 0 && runs[0].info.exit_code != Some(code));
    let mut notes = warnings(&catalog, &runs)?;
    notes.extend(
        failure.map(|code| format!("Warning: the program failed in B, with exit status {code}.")),
    );
    let losses = diff.lost_coverage(&runs.each_ref().map(|run| extent::of(&run.info)), measure);
    notes.extend(losses.iter().map(|loss| format!("Warning: B lost coverage: {loss}.")));
    let flaw = match (failure, losses.first()) {
        (Some(_), _) => Some("the program ended with an error in B"),
        (_, Some(_)) => Some("B recorded less of its program than A did"),
        _ => None,
    };
    let has_failed = args.fail_above.is_some_and(|it| chosen.change.exceeds(it) || flaw.is_some());
    let conclusion = conclusion(chosen, args.fail_above, flaw);
    let written = args.output.write(|output| {
        if output.format.is_data() {
            match &rows {
                Some(rows) => rows.write_data(output)?,
                None => output
                    .data(&amounts::CHANGE_COLUMNS, totals.iter().map(amounts::total_values))?,
            }
        } else {
            let title = |(side, run)| format!("{side}: {}", describe::title(run));
            output.heading(&[("A", &runs[0]), ("B", &runs[1])].map(title))?;
            output.table(amounts::totals_table(&totals))?;
            if let Some(rows) = &rows {
                writeln!(output)?;
                rows.write_table(output, args.limit == Some(0))?;
            }
            output.note(&amounts::provenance(&profiles, &totals))?;
        }
        notes.iter().chain([&conclusion]).try_for_each(|note| output.note(note))
    });
    if !has_failed {
        return written.map(|()| ExitCode::SUCCESS);
    }
    // A closed pipe must not turn a regression into a success.
    written.unwrap_or_else(|error| tell(&format!("{error:#}")));
    if args.output.output.is_some() && !args.output.format.is_data() {
        tell(&conclusion);
    }
    Ok(ExitCode::FAILURE)
}

fn chosen_total<'a>(totals: &'a [Total], args: &Args, runs: &[Run; 2]) -> Result<&'a Total> {
    let find = |name: &str| totals.iter().find(|total| total.name == name);
    // A check must not move on to another measure because one run lost the usual one.
    let serves = |total: &Total| args.fail_above.is_some() || total.change.difference().is_some();
    let name = match args.measure.as_deref() {
        Some(name) => Measure::parse(name).map_or(name, |measure| measure.name()),
        None => {
            USUAL_MEASURES.into_iter().find(|name| find(name).is_some_and(serves)).unwrap_or("work")
        }
    };
    find(name).filter(|total| total.change.difference().is_some()).with_context(|| {
        let lacking = match find(name) {
            Some(total) => {
                format!("run {} has no", runs[usize::from(total.change.after.is_none())].id)
            }
            None => "neither run has".into(),
        };
        let shared = totals.iter().filter(|total| total.change.difference().is_some());
        match &shared.take(24).map(|total| &*total.name).collect::<Vec<_>>().join(", ")[..] {
            "" => format!("{lacking} `{name}`, and they have no other figure in common"),
            shared => format!("{lacking} `{name}`. With --measure, both have: {shared}"),
        }
    })
}

/// Differences between the recordings that are not the program's doing.
fn warnings(catalog: &Catalog, runs: &[Run; 2]) -> Result<Vec<String>> {
    let [a, b] = runs;
    let mut warnings = Vec::new();
    warnings.extend((a.id == b.id).then(|| format!("Warning: A and B are both run {}.", a.id)));
    if runs.iter().all(|run| run.totals.accesses() > 0) {
        let [first, second] =
            runs.each_ref().map(|run| run.info.mode.as_ref().unwrap_or(&run.info.source));
        warnings.extend((first != second).then(|| {
            format!("Warning: the runs were recorded differently ({first} and {second}), which moves their figures too.")
        }));
        let [first, second] = runs.each_ref().map(|run| {
            let it = Machine::of_run(&run.info);
            ([it.l1.bytes, it.l2.bytes, it.llc.bytes, it.page_bytes], it.tlb_entries)
        });
        warnings.extend((first != second).then(|| {
            "Warning: the runs were modelled with caches of different sizes, which moves their misses too.".into()
        }));
    }
    for (side, run) in ["A", "B"].into_iter().zip(runs) {
        let own = describe::warnings(&catalog.stats(run.id)?);
        warnings.extend(own.iter().map(|warning| format!("{side}: {warning}")));
    }
    Ok(warnings)
}

/// `flaw` says why the runs cannot be compared, if they cannot.
fn conclusion(total: &Total, limit: Option<f64>, flaw: Option<&str>) -> String {
    let (name, change) = (&total.name, &total.change);
    let difference = change.difference().unwrap_or(0.0);
    let amounts = Amounts::of(total);
    let mut text = format!(
        "{name} went from {} to {} ({})",
        amounts.known(change.before),
        amounts.known(change.after),
        percentage(change.share(difference))
    );
    match change.verdict() {
        Verdict::Same => text = format!("{name} is unchanged"),
        Verdict::Noise if change.harm == 0.0 => text += ", which is within the noise",
        _ if change.harm.abs() < difference.abs() => {
            text += &format!(", of which {} is not noise", percentage(change.share(change.harm)));
        }
        _ => {}
    }
    let Some(limit) = limit else { return format!("In all, {text}.") };
    let percent = (limit * 1e8).round() / 1e6;
    match flaw {
        _ if change.exceeds(limit) => format!("Regression: {text}. The limit is {percent} %."),
        Some(flaw) => format!("Failed: {flaw}, so its figures prove nothing."),
        None => format!("Passed: {text}. The limit is {percent} %."),
    }
}
