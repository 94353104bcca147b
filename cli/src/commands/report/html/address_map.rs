//! The heat map of addresses over time.

use super::chart::label;
use super::markup::note;
use crate::render::text::trim_end;
use anyhow::Result;
use memlens_report::pictures::Selection;
use memlens_report::pictures::address_map::{AddressMap, Region};
use memlens_report::wording::{bytes, count, duration, percent};

const WIDTH: f64 = 1180.0;
const LEFT: f64 = 230.0;
const ROW: f64 = 2.5;
const GAP: f64 = 8.0;
/// The styles have a colour for each.
const SHADES: usize = 8;

pub fn draw(run: &Selection) -> Result<String> {
    let Some(map) = AddressMap::read(run)?.filter(|map| !map.regions.is_empty()) else {
        return Ok(String::new());
    };
    let cells = map.regions.iter().flat_map(|region| region.rows.iter().flatten());
    let mut used = Vec::from_iter(cells.copied().filter(|&cell| cell > 0.0));
    used.sort_by(f64::total_cmp);
    // The few samples that were kept for rare code would take half of the scale.
    let most = used[used.len() - 1];
    let least = used[used.len() / 20].max(most / 1e4);
    let shade = |cell: f64| {
        let share = if most > least { (cell / least).ln() / (most / least).ln() } else { 0.5 };
        (cell > 0.0).then_some(((share * SHADES as f64) as usize).min(SHADES - 1))
    };
    let has_processes = map.regions.iter().any(|region| region.pid != map.regions[0].pid);
    let (mut svg, mut top) = (String::new(), 0.0);
    for region in map.regions.iter().rev() {
        let height = region.rows.len() as f64 * ROW;
        svg += &format!(
            "<rect class=\"region\" x=\"{LEFT}\" y=\"{top}\" width=\"{}\" height=\"{height}\"/>\
             <g transform=\"translate({LEFT} {top}) scale({:.4} {ROW})\">{}</g>\n",
            WIDTH - LEFT,
            (WIDTH - LEFT) / map.columns as f64,
            paths(region, shade)
        );
        for (line, words) in (0..).zip(description(region, has_processes)) {
            svg += &label(
                LEFT - 8.0,
                top + height / 2.0 - 9.0 + 13.0 * f64::from(line),
                "end",
                &words,
            );
        }
        top += height + GAP;
    }
    svg += &axis(&map, top - GAP);
    svg += &legend(least, most, top + 38.0);
    let shown: f64 = map.regions.iter().map(|region| region.share).sum();
    let caption = format!(
        "Estimated from a sample of {} of the accesses. The busiest regions of the address space are shown, with {} of \
         them. Addresses rise upwards, at each region's own scale. An empty column had no sample.{}",
        count(map.samples),
        percent((shown * 1e6) as u64, 1_000_000),
        if map.is_timed { "" } else { " The samples have no times, so they stand in their order." }
    );
    Ok(format!(
        "<svg class=\"chart map\" viewBox=\"0 0 {WIDTH} {}\" role=\"img\" aria-label=\"Addresses over time\">\n{svg}</svg>{}",
        top + 44.0,
        note(&caption)
    ))
}

/// A path for each shade, with a stroke for each run of equal cells.
fn paths(region: &Region, shade: impl Fn(f64) -> Option<usize>) -> String {
    let mut strokes: [String; SHADES] = Default::default();
    for (y, row) in region.rows.iter().rev().enumerate() {
        let mut x = 0;
        for run in Vec::from_iter(row.iter().map(|&cell| shade(cell))).chunk_by(|a, b| a == b) {
            if let Some(shade) = run[0] {
                strokes[shade] += &format!("M{x} {y}.5h{}", run.len());
            }
            x += run.len();
        }
    }
    let path = |(shade, strokes): (usize, &String)| {
        format!("<path class=\"shade{shade}\" d=\"{strokes}\"/>")
    };
    strokes.iter().enumerate().filter(|(_, strokes)| !strokes.is_empty()).map(path).collect()
}

fn description(region: &Region, has_processes: bool) -> [String; 3] {
    let (start, last) = (*region.addresses.start(), *region.addresses.end());
    let process = if has_processes { format!("pid {} · ", region.pid) } else { String::new() };
    let share = percent((region.share * 1e9) as u64, 1_000_000_000);
    let user = region.function.as_ref().map(|name| format!("most by {}", trim_end(name, 24)));
    [
        format!("{process}from {start:#x}"),
        format!("{} · {share} of accesses", bytes((last - start).saturating_add(1))),
        user.unwrap_or_default(),
    ]
}

fn axis(map: &AddressMap, y: f64) -> String {
    let (first, last) = (*map.span.start() as f64, *map.span.end() as f64);
    let span = (last - first).max(1.0);
    let power = 10f64.powf((span / 8.0).log10().floor()).max(1.0);
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|factor| span / factor / power <= 9.0).unwrap_or(10.0)
            * power;
    let ticks = (0..10).map(|at| ((first / step).ceil() + f64::from(at)) * step);
    let mut svg = String::new();
    for tick in ticks.take_while(|&tick| tick <= last) {
        let x = LEFT + (tick - first) / span * (WIDTH - LEFT);
        let words = match map.is_timed {
            // Three digits are too few for a short span late in a run.
            true if last > 100.0 * step => format!("{} ms", (tick / 1e3).round() / 1e3),
            true => duration(tick.abs() as u64),
            false => count(tick.abs() as u64),
        };
        svg += &format!("<path class=\"mark\" d=\"M{x:.1} {y}v4\"/>");
        svg += &label(x, y + 17.0, if x > WIDTH - 30.0 { "end" } else { "middle" }, &words);
    }
    let title = if map.is_timed { "time since the run's start" } else { "sample" };
    svg + &label((LEFT + WIDTH) / 2.0, y + 38.0, "middle", title)
}

fn legend(least: f64, most: f64, y: f64) -> String {
    const SWATCH: f64 = 12.0;
    let right = WIDTH - 56.0;
    let left = right - SWATCH * SHADES as f64;
    let swatch = |shade: usize| {
        let (x, y) = (left + SWATCH * shade as f64, y - 12.0);
        format!("<path class=\"shade{shade}\" stroke-width=\"10\" d=\"M{x} {y}h{SWATCH}\"/>")
    };
    String::from_iter((0..SHADES).map(swatch))
        + &label(
            left - 5.0,
            y - 8.0,
            "end",
            &format!("accesses in a cell: up to {}", count(least as u64)),
        )
        + &label(right + 5.0, y - 8.0, "start", &count(most as u64))
}
