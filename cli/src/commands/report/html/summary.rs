//! The run's totals and results, and the explanation of its costliest lines.

use super::markup::{Links, cards, explanation, linked, note, text};
use super::report::Report;
use super::source::SourcePart;
use super::tables::limited;
use anyhow::Result;
use memlens_report::pictures::sources::top_findings;
use memlens_report::reports::overview;
use memlens_report::text::{trim_end, trim_start};
use memlens_report::wording::{bytes, count, duration, provenance, warnings};
use memlens_rows::Totals;
use memlens_rows::names::short_name;

pub fn draw(report: &Report<'_>, zones: u64) -> Result<String> {
    let Report { request, run, .. } = report;
    let (info, totals) = (&request.run.info, run.totals);
    let some = |value: u64| (value > 0).then(|| count(value));
    let footprint = run.file.footprint_bytes()?.filter(|&size| size > 0 && run.filter.is_all());
    let figures = [
        ("memory cost", totals.cost_ns.map(duration)),
        ("other memory time", (totals.other_ns > 0).then(|| duration(totals.other_ns))),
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
    request.only.iter().for_each(|only| html += &format!("<p class=\"only\">{}</p>\n", text(only)));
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
        origin += &format!(" {}", provenance(run.lines.iter().map(|row| &row.measures)));
    } else if request.only.is_some() && request.run.totals != Totals::default() {
        origin += &format!(" {}", request.no_accesses());
    } else {
        origin += " The run holds no accesses.";
    }
    html += &note(&origin);
    if run.zones.is_none() {
        html +=
            &note("Zones do not know their process, so --process leaves out any that the run has.");
    }
    let unplaced = run.slice.as_ref().and_then(|slice| slice.unplaced_note(&request.run.totals));
    for warning in warnings(&request.catalog.stats(request.run.id)?).iter().chain(&unplaced) {
        html += &format!("<p class=\"warning\">{}</p>\n", text(warning));
    }
    let results = limited(report, overview::results(&run.file)?, "", &Links::new());
    Ok(html + &report.of_whole_run(results, "These are the results"))
}

pub fn findings(report: &Report<'_>, source: &SourcePart) -> String {
    let card = |rank: usize| {
        let (row, totals) = (&report.run.lines[rank], &report.run.totals);
        let place = report.run.line_name(row);
        let shown = if row.line.is_some() { trim_start(&place, 50) } else { trim_end(&place, 60) };
        let function = row.function.as_ref().filter(|_| row.line.is_some());
        let function = function
            .map(|name| format!(" in {}", trim_end(&short_name(name), 60)))
            .unwrap_or_default();
        let code = source.texts.get(&rank).map(|line| format!("<pre>{}</pre>", text(line.trim())));
        let link = linked(text(&shown), &place, &source.links);
        let place =
            format!("<p class=\"place\">{link}{}</p>{}", text(&function), code.unwrap_or_default());
        format!("<article>{}</article>\n", explanation(&row.measures, totals, &place))
    };
    cards(top_findings(&report.run).map(card).collect())
}
