//! What is said under the table of lines or functions.

use super::row::Row;
use crate::ranking::{MOST_FINDINGS, is_notable, is_slowed_by_faults};
use crate::wording::{
    circumstances, fault_lines, file_name, finding_text, finding_title, no_cause, percent,
};
use indexmap::IndexMap;
use itertools::Itertools;
use memlens_rows::{Finding, Module, Totals};
use std::cmp::Reverse;
use std::collections::HashMap;

const MOST_HINTS: usize = 3;
/// Code is named in a hint if it has this share of the cost, the accesses or the time.
const HINT_PERCENT: u64 = 5;

fn is_large(part: u64, whole: u64) -> bool {
    part > whole / 100 * HINT_PERCENT
}

/// Names the hot code among the rows that cost too little to be shown.
pub fn busiest(rest: &[Row], whole: &Totals) -> Option<String> {
    let whole = whole.time_ns?;
    let timed = rest.iter().filter_map(|row| Some((row.measures.charged().time_ns?, row)));
    let mut hot: Vec<_> = timed.filter(|&(time, _)| is_large(time, whole)).collect();
    hot.sort_by_key(|&(time, _)| Reverse(time));
    let name = |&(time, row): &(u64, &Row)| format!("{} ({})", row.name(), percent(time, whole));
    let names = hot.iter().take(MOST_HINTS).map(name).join(", ");
    (!names.is_empty()).then(|| format!("Much CPU time, but less memory cost: {names}."))
}

/// Spinning costs no memory time, so its rows may rank too low to be shown.
pub fn spin_waits(rows: &[Row], whole: &Totals) -> Option<String> {
    let spins = || rows.iter().filter_map(|row| Some((row.measures.spinning_ns()?, row)));
    let (longest, ns) = (spins().max_by_key(|it| it.0)?.1, spins().map(|it| it.0).sum());
    let (share, advice) = (percent(ns, whole.time_ns?), finding_text(&Finding::SpinWait));
    Some(format!(
        "{}: Spin-wait. Such loops take {share} of the CPU time. {advice}",
        longest.name()
    ))
}

/// Paragraphs on the faults of the notable rows, and then one for each with its finding and its data.
pub fn explanations(shown: &[Row], whole: &Totals) -> Vec<String> {
    let notable = || shown.iter().filter(|row| is_notable(&row.measures, whole));
    let faults =
        notable().filter(|row| is_slowed_by_faults(&row.measures, whole)).filter_map(|row| {
            let lines = fault_lines(row.measures.detail.faults.as_ref()?);
            Some(format!("{}: {}.", row.name(), lines.join("; ")))
        });
    // By its text: the first row with a finding.
    let mut said = HashMap::new();
    let findings = notable().filter_map(|row| {
        let finding = row.measures.explained().detail.finding.as_ref().map(|finding| {
            let (title, text) = (finding_title(finding), finding_text(finding));
            match said.get(&text) {
                Some(first) => format!("{title}, as at {first}."),
                None => {
                    said.insert(text.clone(), row.name());
                    format!("{title}. {text}")
                }
            }
        });
        let finding =
            finding.or_else(|| no_cause(row.measures.explained(), whole.cost_ns.unwrap_or(0)));
        let rest = circumstances(&row.measures, whole.cost_ns.unwrap_or(0)).into_iter();
        let text =
            finding.into_iter().chain(rest.map(|line| line.replace(" · ", ", ") + ".")).join(" ");
        (!text.is_empty()).then(|| format!("{}: {text}", row.name()))
    });
    faults.take(MOST_HINTS).chain(findings.take(MOST_FINDINGS)).collect()
}

/// Advice is of no use in a library's function, so those only get a pointer to their callers.
pub fn of_own_functions(shown: &[Row], whole: &Totals) -> Vec<String> {
    let (own, others): (Vec<_>, Vec<_>) = shown.iter().cloned().partition(Row::is_project);
    let notable = others.iter().filter(|row| is_notable(&row.measures, whole) && !row.is_loader());
    let names = notable.take(MOST_HINTS).map(Row::name).join(", ");
    let pointer = format!(
        "Library code with much cost: {names}. `--by line` charges it to your own lines that call it."
    );
    explanations(&own, whole).into_iter().chain((!names.is_empty()).then_some(pointer)).collect()
}

/// How to get lines for the modules that matter and have none.
pub fn missing_lines(rows: &[Row], whole: &Totals) -> Option<String> {
    let lacks_lines = |module: &&Module| !module.has_lines && !module.path.starts_with('[');
    let mut parts = IndexMap::new();
    for row in rows {
        let Some(module) = row.module.as_deref().filter(lacks_lines) else { continue };
        parts.entry(module.id).or_insert((module, Totals::default())).1 += row.totals();
    }
    let large = parts.values().filter(|(_, part)| {
        is_large(part.cost_ns.unwrap_or(0), whole.cost_ns.unwrap_or(0))
            || is_large(part.accesses(), whole.accesses())
    });
    let names = large.take(MOST_HINTS).map(|part| file_name(&part.0.path)).join(", ");
    (!names.is_empty()).then(|| {
        format!(
            "No source lines in {names}. To get them, build with debug info (-g; for Cargo, \
             debug = true) and do not strip, or install the debug symbols (the -dbg, -dbgsym \
             or -debuginfo package). Then record again."
        )
    })
}
