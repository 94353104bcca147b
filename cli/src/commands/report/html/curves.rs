//! The footprint by the length of a window, and the miss ratio by the size of a cache.

use super::Report;
use super::chart::{self, Axis, Point, Scale};
use anyhow::Result;
use memlens_model::locality::{Level, Locality, MissRatio};
use memlens_report::stored::LocalityError;
use memlens_report::wording::{bytes, count};
use memlens_rows::LINE_BYTES;
use memlens_rows::Machine;

pub fn draw(report: &Report<'_>) -> Result<String> {
    let run = report.frame.run;
    if run.totals.samples == 0 {
        return Ok(String::new());
    }
    let locality = match memlens_report::stored::locality(report.catalog, run.id, &[]) {
        Err(LocalityError::NoAddresses(_)) => return Ok(String::new()),
        locality => locality?,
    };
    // An imported trace was made on some other machine.
    let Machine { l1, l2, llc, .. } = Machine::of_run(&run.info);
    let caches = [("L1", l1), ("L2", l2), ("L3", llc)].map(|(name, it)| (name, it.bytes as f64));
    let size = |title| Axis {
        title,
        scale: Scale::Logarithmic(2.0),
        word: |size| bytes(size.round() as u64),
        marks: if run.info.source == "trace" { caches.into() } else { Vec::new() },
    };
    let figures = footprint(&locality, size("footprint")) + &misses(&locality, size("cache size"));
    Ok(match figures.is_empty() {
        true => figures,
        false => format!(
            "<div class=\"cards\">{figures}</div>{}",
            report.whole_run_note("These are the curves")
        ),
    })
}

fn footprint(locality: &Locality, size: Axis) -> String {
    let point = |level: &Level| {
        let multiplier = if level.spans_samples { locality.sampling.ratio? } else { 1.0 };
        let y = level.estimate.total() * LINE_BYTES as f64;
        Some(Point { x: multiplier * level.window, y, bounds: None })
    };
    let window = Axis {
        title: "accesses in the window",
        scale: Scale::Logarithmic(10.0),
        word: |accesses| count(accesses.round() as u64),
        marks: Vec::new(),
    };
    chart::draw(
        "Footprint curve",
        "The mean of the distinct lines that so many consecutive accesses touch. It is counted inside \
         a sample, and estimated for windows that span samples.",
        [window, size],
        locality.tree(LINE_BYTES.ilog2(), 0).levels.iter().filter_map(point).collect(),
    )
}

fn misses(locality: &Locality, size: Axis) -> String {
    if locality.has_single_samples() {
        return String::new();
    }
    let point = |it: MissRatio| Point {
        x: (it.cache_blocks * LINE_BYTES) as f64,
        y: it.modelled,
        bounds: Some((it.least, it.most)),
    };
    let ratio = Axis {
        title: "miss ratio",
        scale: Scale::Linear,
        word: |ratio| format!("{} %", (ratio * 1e5).round() / 1e3),
        marks: Vec::new(),
    };
    chart::draw(
        "Miss-ratio curve",
        "For a fully associative LRU cache of 64-byte lines. The line is modelled; the samples alone \
         put it inside the band.",
        [size, ratio],
        locality.miss_ratios(LINE_BYTES.ilog2()).into_iter().map(point).collect(),
    )
}
