//! The parts that are tables. Their rows are those of the plain reports.

use super::Report;
use super::markup::{self, Links, note, sheet, tabs};
use crate::commands::plan::loads;
use crate::commands::report::{By, Sheet, code, objects, overview, phases, tasks, zones};
use crate::render::text::expand_tabs;
use crate::render::{Fit, Heading, Table};
use anyhow::Result;
use memlens_report::slice::Slice;
use memlens_store::{Filter, ZoneFilter};

const MOST_PATCH_LINES: usize = 400;

/// The tab that `--by` opens.
fn title(by: By) -> &'static str {
    match by {
        By::Line | By::Object | By::Context => "lines",
        By::Function => "functions",
        By::Thread => "threads",
        By::Process => "processes",
        By::Phase => "phases",
        By::Zone => "zones",
        By::Op => "operators",
    }
}

fn switched(group: &str, report: &Report<'_>, sheets: &[(By, Sheet)], links: &Links) -> String {
    let panel = |(by, rows): &(By, Sheet)| (title(*by).into(), sheet(rows, links));
    tabs(group, sheets.iter().map(panel).collect(), title(report.args.by))
}

pub fn hotspots(report: &Report<'_>, links: &Links) -> Result<String> {
    let Report { frame, catalog, run, .. } = report;
    let mut sheets = vec![
        (By::Line, code::lines_sheet(frame, catalog, run.lines.clone())?),
        (By::Function, code::functions_sheet(frame, catalog, run.functions.clone())?),
    ];
    if run.totals.samples > 0 && catalog.threads(frame.run.id)?.len() > 1 {
        let whole;
        let slice = match &run.slice {
            Some(slice) => slice,
            None => {
                whole = Slice::read(catalog, frame.run.id, Filter::default())?;
                &whole
            }
        };
        sheets.push((By::Thread, tasks::sheet(slice.threads(), true, frame.limit)));
        let processes = tasks::sheet(slice.processes(), false, frame.limit);
        sheets.extend((processes.rows > 1).then_some((By::Process, processes)));
    }
    Ok(switched("hotspots", report, &sheets, links))
}

pub fn objects(report: &Report<'_>, links: &Links) -> Result<String> {
    Ok(sheet(&objects::sheet(&report.frame, &report.run.file, &report.run.filter)?, links))
}

pub struct Zones {
    sheets: Vec<(By, Sheet)>,
    pub calls: u64,
}

impl Zones {
    pub fn read(report: &Report<'_>) -> Result<Self> {
        let Report { args, frame, catalog, run } = report;
        let (names, _) = args.filter.phases(catalog.store(), frame.run.id)?;
        let mut phases = phases::sheet(frame, &run.file, &names)?;
        if !args.filter.is_only_phases() {
            phases
                .notes
                .push("Phases are summed whole: of the filters, only --phase applies.".into());
        }
        let (mut sheets, mut calls) = (vec![(By::Phase, phases)], 0);
        for (by, filter) in
            [By::Op, By::Zone].into_iter().filter_map(|by| Some(by).zip(run.zones.clone()))
        {
            let filter = ZoneFilter { operators: by == By::Op, ..filter };
            let rows = zones::Report::read(&run.file, filter)?;
            calls = rows.calls();
            sheets.extend(rows.sheet(frame.limit).map(|sheet| (by, sheet)));
        }
        Ok(Self { sheets, calls })
    }

    pub fn draw(&self, report: &Report<'_>, links: &Links) -> String {
        switched("zones", report, &self.sheets, links)
    }
}

/// A table that was made whole, cut to the limit.
pub fn limited(report: &Report<'_>, mut table: Table, provenance: &str, links: &Links) -> String {
    let rows = table.rows.len();
    table.rows.truncate(report.frame.limit);
    sheet(&Sheet { provenance: provenance.into(), table, rows, notes: Vec::new() }, links)
}

pub fn counters(report: &Report<'_>) -> Result<String> {
    let [_, table] = overview::tables(&[], &report.run.file.counter_summaries()?);
    if table.rows.is_empty() {
        return Ok(String::new());
    }
    let html = limited(report, table, "Readings are measured.", &Links::new());
    Ok(html + &report.whole_run_note("These are the readings"))
}

pub fn plan(report: &Report<'_>, links: &Links) -> Result<String> {
    let files = report.catalog.files(report.frame.run.id)?;
    let (loads, patch) = loads::judge(report.catalog, report.frame.run, &files)?;
    if loads.is_empty() {
        return Ok(String::new());
    }
    let mut table = loads::table(&loads);
    table.headings.push(Heading::new("reason", Fit::Wrap));
    table.rows.iter_mut().zip(&loads).for_each(|(row, load)| row.push(load.reason()));
    let mut html = limited(report, table.without_columns_of(""), loads::PROVENANCE, links);
    html += &report.whole_run_note("This is the plan");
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
