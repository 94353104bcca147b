//! `report --format html`: one page that needs nothing else.
//!
//! All text and figures are elements. Scripts only sort, zoom, and draw the timeline. Every part has
//! a bound on its size, and the timeline takes the room that the others leave.

mod address_map;
mod chart;
mod curves;
mod listing;
mod markup;
mod page;
mod source;
mod summary;
mod tables;
mod timeline;

use super::{Args, Frame, code};
use crate::commands::flamegraph::picture;
use crate::describe;
use anyhow::Result;
use markup::{note, tabs};
use memlens_report::pictures::Selection;
use memlens_report::pictures::flame::{Flame, Weight};
use memlens_store::Catalog;
use page::Page;
use std::io::Write;

const DEFAULT_ROWS: usize = 200;
/// Under 10 MB, with room for the frame of the page.
const MOST_BYTES: usize = 9_700_000;

/// What every part is made from.
struct Report<'a> {
    args: &'a Args,
    frame: Frame<'a>,
    catalog: &'a Catalog,
    /// Its lines are in the report's order.
    run: Selection,
}

pub fn write(args: &Args, frame: Frame<'_>, catalog: &Catalog) -> Result<()> {
    if args.machine.is_some() || args.calls {
        let option = if args.calls { "--calls" } else { "--machine" };
        let message = format!("{option} does not go with --format html; use another format\n");
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let (mut run, only) = args.filter.select(catalog, frame.run)?;
    run.lines.sort_by_cached_key(|row| code::order(&row.measures));
    let limit = if args.limit.is_some() { frame.limit } else { DEFAULT_ROWS };
    let report = Report { args, frame: Frame { only, limit, ..frame }, catalog, run };

    let source = source::draw(&report)?;
    let links = &source.links;
    let zones = tables::Zones::read(&report)?;
    let mut page = Page::new(describe::title(report.frame.run));
    page.add("summary", "Summary", summary::draw(&report, zones.calls)?);
    page.add("findings", "Top findings", summary::findings(&report, &source));
    page.add("hotspots", "Hotspots", tables::hotspots(&report, links)?);
    page.add("zones", "Phases and zones", zones.draw(&report, links));
    page.add("source", "Source", source.html.clone());
    page.add("objects", "Data objects", tables::objects(&report, links)?);
    page.add("flame", "Flame graph", flames(&report.run)?);
    page.add("curves", "Footprint and misses", curves::draw(&report)?);
    page.add("addresses", "Addresses over time", address_map::draw(&report.run)?);
    let [counters, plan] = [tables::counters(&report)?, tables::plan(&report, links)?];
    let room = MOST_BYTES.saturating_sub(page.bytes() + counters.len() + plan.len());
    page.add("timeline", "Timeline", timeline::draw(&report.run, room)?);
    page.add("counters", "Counters", counters);
    page.add("plan", "Prefetch plan", plan);
    report.frame.output.write(|output| output.write_all(page.finish().as_bytes()))
}

impl Report<'_> {
    /// For the parts that cannot be narrowed.
    fn whole_run_note(&self, subject: &str) -> String {
        let text = |_| note(&format!("{subject} of the whole run: the filter does not apply."));
        self.frame.only.as_ref().map(text).unwrap_or_default()
    }
}

fn flames(run: &Selection) -> Result<String> {
    let mut panels = Vec::new();
    for weight in Weight::ALL {
        let Some(flame) = Flame::read(run, weight)? else { continue };
        let picture::Drawing { frames, height, caption } = picture::draw(&flame);
        let html = format!(
            "<div class=\"tower\"><svg class=\"flame\" viewBox=\"0 0 {} {height}\" role=\"img\" aria-label=\"Flame graph\">\n{frames}</svg></div>{}",
            picture::WIDTH,
            note(&caption)
        );
        panels.push((flame.measure, html));
    }
    Ok(tabs("flame", panels, ""))
}
