//! The parts that are tables. They are the sheets of the plain reports.

use super::markup::{self, Links, note, sheet, tabs};
use super::report::Report;
use anyhow::Result;
use memlens_report::reports::zones::Zones;
use memlens_report::reports::{By, callers, code, loads, objects, overview, phases, tasks};
use memlens_report::sheet::{Note, Sheet, Table};
use memlens_report::slice::Slice;
use memlens_report::text::expand_tabs;
use memlens_store::{Filter, ZoneFilter};

const MOST_PATCH_LINES: usize = 400;

/// The tab that `--by` opens.
fn title(by: By) -> &'static str {
    match by {
        By::Function => "functions",
        By::Caller => "callers",
        By::Thread => "threads",
        By::Process => "processes",
        By::Phase => "phases",
        By::Zone => "zones",
        By::Op => "operators",
        _ => "lines",
    }
}

fn switched(group: &str, report: &Report<'_>, sheets: &[(By, Sheet<'_>)], links: &Links) -> String {
    let panel = |(by, rows): &(By, Sheet<'_>)| (title(*by).into(), sheet(rows, links));
    tabs(group, sheets.iter().map(panel).collect(), title(report.by))
}

pub fn hotspots(report: &Report<'_>, links: &Links) -> Result<String> {
    let Report { request, run, .. } = report;
    let mut sheets = vec![
        (By::Line, code::lines(request, run.lines.clone())?),
        (By::Function, code::functions(request, run.functions.clone())?),
    ];
    let has_threads = run.totals.samples > 0 && request.catalog.threads(request.run.id)?.len() > 1;
    let has_callers = report.by == By::Caller
        || run.lines.iter().any(|row| row.measures.detail.library_cost_ns.is_some());
    let slice = match &run.slice {
        Some(slice) => slice,
        None if has_threads || has_callers => {
            &Slice::read(request.catalog, request.run.id, Filter::default())?
        }
        None => return Ok(switched("hotspots", report, &sheets, links)),
    };
    if has_callers {
        sheets.push((By::Caller, callers::sheet(request, &run.file, slice, &run.filter)?));
    }
    if has_threads {
        sheets.push((By::Thread, tasks::sheet(request, slice, By::Thread)));
        if slice.processes().len() > 1 {
            sheets.push((By::Process, tasks::sheet(request, slice, By::Process)));
        }
    }
    Ok(switched("hotspots", report, &sheets, links))
}

pub fn objects(report: &Report<'_>, links: &Links) -> Result<String> {
    Ok(sheet(&objects::sheet(&report.request, &report.run.file, &report.run.filter)?, links))
}

/// Also gives the number of zones.
pub fn zones(report: &Report<'_>, links: &Links) -> Result<(String, u64)> {
    let Report { request, subset, run, .. } = report;
    let mut phases = phases::sheet(request, &run.file, subset, Default::default())?;
    if !subset.is_only_phases() {
        let note = "Phases are summed whole: of the filters, only --phase applies.";
        phases.tables[0].notes.push(Note::remark(note));
    }
    let (mut sheets, mut calls) = (vec![(By::Phase, phases)], 0);
    for (by, filter) in
        [By::Op, By::Zone].into_iter().filter_map(|by| Some(by).zip(run.zones.clone()))
    {
        let zones = Zones::read(&run.file, ZoneFilter { operators: by == By::Op, ..filter })?;
        calls = zones.calls();
        sheets.extend(zones.has_more_than_phases().then(|| (by, zones.sheet(request))));
    }
    Ok((switched("zones", report, &sheets, links), calls))
}

/// A table that was made whole, cut to the limit.
pub fn limited(report: &Report<'_>, table: Table<'_>, provenance: &str, links: &Links) -> String {
    let table = table.limited(report.request.limit.rows());
    sheet(&Sheet::new(Vec::new(), table).with_provenance(provenance), links)
}

pub fn counters(report: &Report<'_>) -> Result<String> {
    let table = overview::counters(&report.run.file)?;
    let html = limited(report, table, "Readings are measured.", &Links::new());
    Ok(report.of_whole_run(html, "These are the readings"))
}

pub fn plan(report: &Report<'_>, links: &Links) -> Result<String> {
    let (loads, patch) = loads::judge(report.request.catalog, report.request.run)?;
    let html = limited(report, loads::table(&loads, true), loads::PROVENANCE, links);
    let mut html = report.of_whole_run(html, "This is the plan");
    let patch = String::from_utf8_lossy(&patch);
    if !patch.is_empty() {
        html += "<pre class=\"patch\">";
        for line in patch.lines().take(MOST_PATCH_LINES) {
            let class = match line.as_bytes().first() {
                Some(b'+') => "added",
                Some(b'-') => "removed",
                _ => "kept",
            };
            html +=
                &format!("<span class=\"{class}\">{}</span>\n", markup::text(&expand_tabs(line)));
        }
        html += if patch.lines().count() > MOST_PATCH_LINES { "…</pre>\n" } else { "</pre>\n" };
        html += &note("To apply it: memlens plan --format patch | patch -p1");
    }
    Ok(html)
}
