//! The heat map of addresses over time.

use super::address_map::{AddressMap, Region};
use super::canvas::{Canvas, END, Inline, MIDDLE, PLAIN};
use super::chart::curve::MARK;
use super::selection::Selection;
use super::ticks::round_step;
use crate::error::Result;
use crate::text::trim_end;
use crate::wording::{bytes, count, duration, percent};

const WIDTH: f64 = 1180.0;
const LEFT: f64 = 230.0;
const ROW: f64 = 2.5;
const GAP: f64 = 8.0;
/// The styles have a colour for each.
const SHADES: usize = 8;

pub fn draw(run: &Selection) -> Result<Option<Inline>> {
    let Some(map) = AddressMap::read(run)?.filter(|map| !map.regions.is_empty()) else {
        return Ok(None);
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
    let mut canvas = Canvas::new(WIDTH);
    for region in map.regions.iter().rev() {
        let (top, height) = (canvas.top, region.rows.len() as f64 * ROW);
        canvas.rectangle(LEFT..WIDTH, top..top + height, "class=\"region\"");
        let column = (WIDTH - LEFT) / map.columns as f64;
        let scaled = format!("transform=\"translate({LEFT} {top}) scale({column:.4} {ROW})\"");
        canvas.group(&scaled, |canvas| paint(canvas, region, shade));
        for (line, words) in (0..).zip(description(region, has_processes)) {
            canvas.text(LEFT - 8.0, top + height / 2.0 - 9.0 + 13.0 * f64::from(line), END, &words);
        }
        canvas.top += height + GAP;
    }
    axis(&mut canvas, &map);
    legend(&mut canvas, least, most);
    canvas.top += 44.0;
    let shown: f64 = map.regions.iter().map(|region| region.share).sum();
    let caption = format!(
        "Estimated from a sample of {} of the accesses. The busiest regions of the address space are shown, with {} of \
         them. Addresses rise upwards, at each region's own scale. An empty column had no sample.{}",
        count(map.samples),
        percent((shown * 1e6) as u64, 1_000_000),
        if map.is_timed { "" } else { " The samples have no times, so they stand in their order." }
    );
    Ok(Some(canvas.inline("chart map", "Addresses over time", caption)))
}

/// A path for each shade, with a stroke for each run of equal cells.
fn paint(canvas: &mut Canvas, region: &Region, shade: impl Fn(f64) -> Option<usize>) {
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
    for (shade, strokes) in strokes.iter().enumerate() {
        canvas.path(strokes, &format!("class=\"shade{shade}\""));
    }
}

fn description(region: &Region, has_processes: bool) -> [String; 3] {
    let (start, last) = (*region.addresses.start(), *region.addresses.end());
    let process = if has_processes { format!("pid {} · ", region.pid) } else { String::new() };
    let share = percent((region.share * 1e9) as u64, 1_000_000_000);
    let user = region
        .function
        .as_ref()
        .map(|name| format!("most by {}", trim_end(&memlens_rows::names::short_name(name), 24)));
    [
        format!("{process}from {start:#x}"),
        format!("{} · {share} of accesses", bytes((last - start).saturating_add(1))),
        user.unwrap_or_default(),
    ]
}

fn axis(canvas: &mut Canvas, map: &AddressMap) {
    const MOST_STEPS: u32 = 9;
    let (first, last) = (*map.span.start() as f64, *map.span.end() as f64);
    let (span, y) = ((last - first).max(1.0), canvas.top - GAP);
    let step = round_step(span / f64::from(MOST_STEPS)).max(1.0);
    let ticks = (0..=MOST_STEPS).map(|at| ((first / step).ceil() + f64::from(at)) * step);
    for tick in ticks.take_while(|&tick| tick <= last) {
        let x = LEFT + (tick - first) / span * (WIDTH - LEFT);
        let words = if !map.is_timed {
            count(tick.abs() as u64)
        } else if last > 100.0 * step {
            // Three digits are too few for a short span late in a run.
            format!("{} ms", (tick / 1e3).round() / 1e3)
        } else {
            duration(tick.abs() as u64)
        };
        canvas.path(&format!("M{x:.1} {y}v4"), MARK);
        canvas.text(x, y + 17.0, if x > WIDTH - 30.0 { END } else { MIDDLE }, &words);
    }
    let title = if map.is_timed { "time since the run's start" } else { "sample" };
    canvas.text((LEFT + WIDTH) / 2.0, y + 38.0, MIDDLE, title);
}

fn legend(canvas: &mut Canvas, least: f64, most: f64) {
    const SWATCH: f64 = 12.0;
    let (right, y) = (WIDTH - 56.0, canvas.top + 30.0);
    let left = right - SWATCH * SHADES as f64;
    for shade in 0..SHADES {
        let steps = format!("M{} {}h{SWATCH}", left + SWATCH * shade as f64, y - 4.0);
        canvas.path(&steps, &format!("class=\"shade{shade}\" stroke-width=\"10\""));
    }
    canvas.text(left - 5.0, y, END, &format!("accesses in a cell: up to {}", count(least as u64)));
    canvas.text(right + 5.0, y, PLAIN, &count(most as u64));
}
