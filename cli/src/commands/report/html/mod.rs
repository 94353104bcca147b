//! `report --format html`: one page that needs nothing else.
//!
//! All text and figures are elements. Scripts only sort, zoom, and draw the timeline. Every part has
//! a bound on its size, and the timeline takes the room that the others leave.

mod listing;
mod markup;
mod page;
mod report;
mod source;
mod summary;
mod tables;
mod timeline;

use anyhow::Result;
use markup::{note, tabs};
use memlens_report::pictures::flame::{Flame, Stacks, picture};
use memlens_report::pictures::{Inline, Selection, curves, heat_map};
use memlens_report::ranking::code_rank;
use memlens_report::reports::{By, Request};
use memlens_report::sheet::Limit;
use memlens_report::subset::Subset;
use memlens_report::wording::run_title;
use page::Page;
use report::Report;

const DEFAULT_ROWS: usize = 200;
/// Under 10 MB, with room for the frame of the page.
const MOST_BYTES: usize = 9_700_000;

/// The page opens on the tab of `by`.
pub fn page(request: Request<'_>, by: By, subset: &Subset) -> Result<String> {
    let (mut run, only) = subset.select(request.catalog, request.run)?;
    run.lines.sort_by_cached_key(|row| code_rank(&row.measures));
    let limit = Limit::Rows(request.limit.rows_or(DEFAULT_ROWS));
    let report = Report { request: Request { only, limit, ..request }, by, subset, run };

    let source = source::draw(&report)?;
    let links = &source.links;
    let (zones, calls) = tables::zones(&report, links)?;
    let mut page = Page::new(run_title(report.request.run));
    page.add("summary", "Summary", summary::draw(&report, calls)?);
    page.add("findings", "Top findings", summary::findings(&report, &source));
    page.add("hotspots", "Hotspots", tables::hotspots(&report, links)?);
    page.add("zones", "Phases and zones", zones);
    page.add("source", "Source", source.html.clone());
    page.add("objects", "Data objects", tables::objects(&report, links)?);
    page.add("flame", "Flame graph", flames(&report.run)?);
    page.add("curves", "Footprint and misses", curves(&report)?);
    let addresses = heat_map::draw(&report.run)?.map(|it| it.svg + &note(&it.caption));
    page.add("addresses", "Addresses over time", addresses.unwrap_or_default());
    let [counters, plan] = [tables::counters(&report)?, tables::plan(&report, links)?];
    let room = MOST_BYTES.saturating_sub(page.bytes() + counters.len() + plan.len());
    page.add("timeline", "Timeline", timeline::draw(&report.run, room)?);
    page.add("counters", "Counters", counters);
    page.add("plan", "Prefetch plan", plan);
    Ok(page.finish())
}

fn flames(run: &Selection) -> Result<String> {
    let mut flames = Flame::all(run).collect::<Result<Vec<_>, _>>()?;
    flames
        .extend(flames.first().filter(|flame| flame.stacks == Stacks::Calls).map(Flame::inverted));
    let panel = |flame: Flame| {
        let Inline { svg, caption, .. } = picture::inline(&flame);
        let title = flame.measure + if flame.is_inverted { ", inverted" } else { "" };
        (title, format!("<div class=\"tower\">{svg}</div>{}", note(&caption)))
    };
    let panels = flames.into_iter().map(panel).collect();
    Ok(tabs("flame", panels, ""))
}

fn curves(report: &Report<'_>) -> Result<String> {
    let figure = |Inline { title, svg, caption }| {
        format!("<figure><h3>{title}</h3>{svg}{}</figure>\n", note(&caption))
    };
    let figures = curves::draw(report.request.catalog, report.request.run)?.into_iter().map(figure);
    Ok(report.of_whole_run(markup::cards(figures.collect()), "These are the curves"))
}
