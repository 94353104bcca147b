//! The run's totals and results, and the explanation of its costliest lines.

use super::Report;
use super::markup::{Links, linked, note, text};
use super::source::Source;
use super::tables::limited;
use crate::commands::report::{overview, unplaced};
use crate::describe::{self, is_notable};
use crate::render::text::{trim_end, trim_start};
use anyhow::Result;
use memlens_report::wording::{bytes, count, duration, explain};
use memlens_rows::Totals;
use memlens_rows::{LineMeasures, Measures};

const MOST_FINDINGS: usize = 6;
/// Where neither cost nor faults say which lines are notable, so many are explained.
const UNPRICED_FINDINGS: usize = 4;

pub fn draw(report: &Report<'_>, zones: u64) -> Result<String> {
    let Report { frame, run, .. } = report;
    let (info, totals) = (&frame.run.info, run.totals);
    let some = |value: u64| (value > 0).then(|| count(value));
    let footprint = run.file.footprint_bytes()?.filter(|&size| size > 0 && run.filter.is_all());
    let figures = [
        ("memory cost", totals.cost_ns.map(duration)),
        ("CPU time", totals.time_ns.map(duration)),
        (
            if info.source == "trace" { "wall time, traced" } else { "wall time" },
            info.wall_ns.map(duration),
        ),
        ("loads", some(totals.loads)),
        ("stores", some(totals.stores)),
        ("footprint", footprint.map(bytes)),
        ("page faults", some(totals.faults())),
        ("major faults", some(totals.major_faults)),
        ("zones", some(zones)),
    ];
    let mut html = String::new();
    frame.only.iter().for_each(|only| html += &format!("<p class=\"only\">{}</p>\n", text(only)));
    html += "<dl class=\"figures\">\n";
    for (name, value) in figures {
        value
            .iter()
            .for_each(|value| html += &format!("<div><dt>{name}</dt><dd>{value}</dd></div>\n"));
    }
    html += "</dl>\n";

    let mode = info.mode.as_ref().map(|mode| format!(", mode {mode}")).unwrap_or_default();
    // An imported run is priced for this machine, but was made on another.
    let is_recorded = !info.record_arguments.is_empty();
    let processor =
        info.machine["processor"].as_str().filter(|name| is_recorded && !name.is_empty());
    let processor = processor.map(|name| format!(", on {name}")).unwrap_or_default();
    let mut origin = format!("Source: {}{mode}{processor}.", info.source);
    if !run.lines.is_empty() {
        origin += &format!(" {}", describe::provenance(run.lines.iter().map(|row| &row.measures)));
    } else if frame.only.is_some() && frame.run.totals != Totals::default() {
        origin += &format!(" {}", frame.omission(0).unwrap_or_default());
    } else {
        origin += " The run holds no accesses.";
    }
    html += &note(&origin);
    if run.zones.is_none() {
        html +=
            &note("Zones do not know their process, so --process leaves out any that the run has.");
    }
    let unplaced = run.slice.as_ref().and_then(|it| unplaced(it.unplaced(), &frame.run.totals));
    for warning in frame.notes.iter().chain(&unplaced) {
        html += &format!("<p class=\"warning\">{}</p>\n", text(warning));
    }
    let [results, _] = overview::tables(&run.file.results()?, &[]);
    if !results.rows.is_empty() {
        html += &limited(report, results.without_columns_of(""), "", &Links::new());
        html += &report.whole_run_note("These are the results");
    }
    Ok(html)
}

pub fn findings(report: &Report<'_>, source: &Source) -> String {
    let (lines, totals) = (&report.run.lines, &report.run.totals);
    let is_priced = totals.cost_ns.is_some() || totals.faults() > 0;
    let least = if is_priced { 1 } else { UNPRICED_FINDINGS };
    let is_telling =
        |&(rank, row): &(usize, &LineMeasures)| rank < least || is_notable(&row.measures, totals);
    let card = |(rank, row): (usize, &LineMeasures)| {
        let place = Source::name(&report.run, row);
        let shown = if row.line.is_some() { trim_start(&place, 50) } else { trim_end(&place, 60) };
        let function = row.function.as_ref().filter(|_| row.line.is_some());
        let function =
            function.map(|name| format!(" in {}", trim_end(name, 60))).unwrap_or_default();
        let code = source.texts.get(&rank).map(|line| format!("<pre>{}</pre>", text(line.trim())));
        let link = linked(text(&shown), &place, &source.links);
        let place =
            format!("<p class=\"place\">{link}{}</p>{}", text(&function), code.unwrap_or_default());
        format!("<article>{}</article>\n", explanation(&row.measures, totals, &place))
    };
    let cards: String =
        lines.iter().enumerate().filter(is_telling).take(MOST_FINDINGS).map(card).collect();
    if cards.is_empty() { cards } else { format!("<div class=\"cards\">\n{cards}</div>\n") }
}

/// What a hover says, with `html` under the headline.
pub fn explanation(measures: &Measures, totals: &Totals, html: &str) -> String {
    let words = explain(measures, totals.cost_ns.unwrap_or(0));
    let mut all = format!("<h3>{}</h3>{html}", text(&words.headline));
    words.finding.iter().for_each(|it| all += &format!("<p class=\"advice\">{}</p>", text(it)));
    for line in [&words.figures].into_iter().chain(&words.levels).chain(&words.data) {
        all += &format!("<p>{}</p>", text(line));
    }
    all + &note(&words.provenance)
}
