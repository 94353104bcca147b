//! Two runs side by side, and whether the later is worse.

mod amounts;
mod rows;

use crate::diff::{Diff, Extent, Measure, Total, Verdict};
use crate::error::{Error, Result};
use crate::sheet::{Audience, Limit, Sheet};
use crate::wording::{self, run_title};
use amounts::{amount, percentage, totals_table};
use itertools::Itertools;
use memlens_rows::Machine;
use memlens_store::{Catalog, Run};

/// The first that the runs have is the default.
const USUAL_MEASURES: [&str; 6] = ["work", "cost_ns", "time_ns", "tbt_ms", "ttft_ms", "wall_ns"];
const MOST_LISTED_MEASURES: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DiffBy {
    Line,
    Function,
    /// Each measure and metric of the runs as wholes
    #[value(aliases = ["run", "metric"])]
    Total,
}

pub struct DiffRequest<'a> {
    pub runs: &'a [Run; 2],
    pub extents: [Extent; 2],
    /// A measure or a metric, as the user spells it.
    pub measure: Option<&'a str>,
    /// The share by which the later run may be worse.
    pub fail_above: Option<f64>,
    pub by: Option<DiffBy>,
    pub limit: Limit,
}

/// Also gives the conclusion, if the later run fails the check.
pub fn sheet<'a>(
    catalog: &Catalog,
    diff: &'a Diff<'a>,
    request: &DiffRequest<'_>,
) -> Result<(Sheet<'a>, Option<String>)> {
    let (&DiffRequest { runs, fail_above, .. }, totals) = (request, diff.totals());
    let chosen = chosen_total(&totals, request)?;
    let measure = Measure::named(&chosen.name);
    let heading =
        vec![format!("A: {}", run_title(&runs[0])), format!("B: {}", run_title(&runs[1]))];
    // A traced program's wall time is mostly the tracer's.
    let has_work = totals.iter().any(|it| it.name == "work" && it.change.difference().is_some());
    let telling = totals.iter().filter(|it| !(has_work && it.name == "wall_ns")).cloned().collect();
    let mut sheet = Sheet::new(heading, totals_table(telling).only_for(Audience::People));
    match (request.by, measure) {
        (Some(DiffBy::Total), _) | (None, None) => {
            sheet.tables.push(totals_table(totals.clone()).only_for(Audience::Data));
        }
        (Some(_), None) => return Err(Error::RowsOfMetric(chosen.name.clone())),
        (by, Some(measure)) => {
            let by_line = by != Some(DiffBy::Function);
            let is_charged = by_line && diff.profiles.iter().all(|it| it.has_library_costs());
            let changes = rows::Changes { diff, by_line, measure, is_charged };
            sheet = changes.add_to(sheet, request.limit);
        }
    }

    // A program that stops early does less of everything.
    let [before, after] = runs.each_ref().map(|run| run.info.exit_code);
    let failure = after.filter(|&code| code != 0 && before != after);
    let losses = diff.lost_coverage(&request.extents, measure);
    let flaw = match (failure, losses.first()) {
        (Some(_), _) => Some("the program ended with an error in B"),
        (_, Some(_)) => Some("B recorded less of its program than A did"),
        _ => None,
    };
    let has_failed = fail_above.is_some_and(|most| chosen.change.exceeds(most) || flaw.is_some());
    let conclusion = conclusion(chosen, fail_above, flaw);
    let sheet = sheet
        .remarks([amounts::provenance(diff.profiles[1], &totals)])
        .caveats(warnings(catalog, runs)?)
        .caveats(
            failure.map(|it| format!("Warning: the program failed in B, with exit status {it}.")),
        )
        .caveats(losses.iter().map(|loss| format!("Warning: B lost coverage: {loss}.")))
        .caveats([&conclusion]);
    Ok((sheet, has_failed.then_some(conclusion)))
}

fn chosen_total<'a>(totals: &'a [Total], request: &DiffRequest<'_>) -> Result<&'a Total> {
    let find = |name: &str| totals.iter().find(|total| total.name == name);
    let is_shared = |total: &&Total| total.change.difference().is_some();
    // A check must not move on to another measure because one run lost the usual one.
    let serves =
        |name: &&str| find(name).is_some_and(|it| request.fail_above.is_some() || is_shared(&it));
    let name = match request.measure {
        Some(name) => Measure::parse(name).map_or(name, |measure| measure.name()),
        None => USUAL_MEASURES.into_iter().find(serves).unwrap_or("work"),
    };
    let lacking = match find(name) {
        Some(total) if is_shared(&total) => return Ok(total),
        Some(it) => {
            format!("run {} has no", request.runs[usize::from(it.change.after.is_none())].id)
        }
        None => "neither run has".into(),
    };
    let shared = totals.iter().filter(is_shared).take(MOST_LISTED_MEASURES);
    let (name, shared) = (name.into(), shared.map(|it| &it.name).join(", "));
    if shared.is_empty() {
        return Err(Error::NothingInCommon { lacking, name });
    }
    Err(Error::NoMeasure { lacking, name, shared })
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
        let own = wording::warnings(&catalog.stats(run.id)?);
        warnings.extend(own.iter().map(|warning| format!("{side}: {warning}")));
    }
    Ok(warnings)
}

/// `flaw` says why the runs cannot be compared, if they cannot.
fn conclusion(total: &Total, limit: Option<f64>, flaw: Option<&str>) -> String {
    let (name, change) = (&total.name, &total.change);
    let difference = change.difference().unwrap_or(0.0);
    let mut text = format!(
        "{name} went from {} to {} ({})",
        amount(total, change.before),
        amount(total, change.after),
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
