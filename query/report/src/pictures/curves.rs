//! The footprint by the length of a window, and the miss ratio by the size of a cache.

use super::canvas::Inline;
use super::chart::curve::{self, Axis, CurvePoint, Scale};
use crate::error::{Error, Result};
use crate::wording::{bytes, count};
use memlens_model::locality::{Level, Locality, MissRatio};
use memlens_rows::{LINE_BYTES, Machine};
use memlens_store::{Catalog, Run};

pub fn draw(catalog: &Catalog, run: &Run) -> Result<Vec<Inline>> {
    if run.totals.samples == 0 {
        return Ok(Vec::new());
    }
    let locality = match crate::stored::locality(catalog, run.id, &[]) {
        Err(Error::NoAddresses(_)) => return Ok(Vec::new()),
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
    let footprint = footprint(&locality, size("footprint"));
    Ok(footprint.into_iter().chain(misses(&locality, size("cache size"))).collect())
}

fn footprint(locality: &Locality, size: Axis) -> Option<Inline> {
    let point = |level: &Level| {
        let multiplier = if level.spans_samples { locality.sampling.ratio? } else { 1.0 };
        let y = level.estimate.total() * LINE_BYTES as f64;
        Some(CurvePoint { x: multiplier * level.window, y, bounds: None })
    };
    let window = Axis {
        title: "accesses in the window",
        scale: Scale::Logarithmic(10.0),
        word: |accesses| count(accesses.round() as u64),
        marks: Vec::new(),
    };
    curve::draw(
        "Footprint curve",
        "The mean of the distinct lines that so many consecutive accesses touch. It is counted inside \
         a sample, and estimated for windows that span samples.",
        [window, size],
        locality.tree(LINE_BYTES.ilog2(), 0).levels.iter().filter_map(point).collect(),
    )
}

fn misses(locality: &Locality, size: Axis) -> Option<Inline> {
    if locality.has_single_samples() {
        return None;
    }
    let point = |it: MissRatio| CurvePoint {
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
    curve::draw(
        "Miss-ratio curve",
        "For a fully associative LRU cache of 64-byte lines. The line is modelled; the samples alone \
         put it inside the band.",
        [size, ratio],
        locality.miss_ratios(LINE_BYTES.ilog2()).into_iter().map(point).collect(),
    )
}
