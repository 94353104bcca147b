//! Panels of lines and lanes of spans, on one time axis. Times are seconds.

use super::{RULE, WIDTH};
use crate::overlap::Spans;
use crate::pictures::canvas::{BOLD, Canvas, LINE_HEIGHT, MARGIN, PLAIN, QUIET, QUIET_END};
use crate::pictures::canvas::{QUIET_MIDDLE, fill, text_width};
use crate::pictures::ticks::Ticks;
use crate::series::{Point, thinned};
use crate::text::{printable, trim_end};
use std::ops::Range;

const PLOT: Range<f64> = 84.0..826.0;
const PIXELS: f64 = PLOT.end - PLOT.start;
const PANEL_HEIGHT: f64 = 92.0;
const LANE_HEIGHT: f64 = 28.0;
const LONGEST_LABEL: usize = 20;
const MOST_LEGEND_ROWS: usize = 6;
/// With more spans than this, a lane shows how much of each pixel's time they cover.
const MOST_BLOCKS: usize = 400;
/// Readings get dots while there are no more than this.
const MOST_DOTS: usize = 45;

/// Spans that shade every panel.
#[derive(Clone)]
pub struct Band {
    pub label: String,
    pub colour: &'static str,
    pub opacity: f64,
    pub spans: Spans,
}

pub struct Line {
    /// An empty one has no entry in the legend.
    pub label: String,
    pub colour: &'static str,
    /// There is a gap between each and the next.
    pub stretches: Vec<Vec<Point>>,
    /// For one of many that another line sums up.
    pub is_faint: bool,
}

impl Line {
    pub fn new(label: &str, colour: &'static str, stretches: Vec<Vec<Point>>) -> Self {
        Self { label: label.into(), colour, stretches, is_faint: false }
    }
}

pub struct Panel {
    pub title: String,
    /// The axis reaches these values, whatever the lines do.
    pub includes: &'static [f64],
    pub lines: Vec<Line>,
}

pub struct SpanLane<'a> {
    pub label: &'static str,
    pub colour: &'static str,
    pub spans: &'a Spans,
    /// Stands to the right.
    pub note: String,
}

pub struct TimeChart<'a> {
    canvas: &'a mut Canvas,
    time: Range<f64>,
    bands: Vec<Band>,
}

impl Canvas {
    /// Begins a timeline with the legend of its bands. [`TimeChart::finish`] adds its axis.
    pub fn timeline(&mut self, time: Range<f64>, mut bands: Vec<Band>) -> TimeChart<'_> {
        let time = time.start..time.end.max(time.start + (time.start.abs() * 1e-9).max(1e-9));
        bands.iter_mut().for_each(|band| band.spans = band.spans.within(&time));
        bands.retain(|band| !band.spans.ranges().is_empty());
        let mut x = f64::INFINITY;
        for band in &bands {
            let label = trim_end(&printable(&band.label), 48);
            if x + text_width(&label) > WIDTH - 2.0 * MARGIN {
                (x, self.top) = (PLOT.start, self.top + 21.0);
            }
            let style = format!("{} stroke=\"{}\" stroke-width=\"0.6\"", shade(band), band.colour);
            self.rectangle(x..x + 16.0, self.top - 11.0..self.top, &style);
            self.text(x + 21.0, self.top - 1.5, PLAIN, &label);
            x += text_width(&label) + 36.0;
        }
        TimeChart { canvas: self, time, bands }
    }
}

fn shade(band: &Band) -> String {
    format!("{} fill-opacity=\"{}\"", fill(band.colour), band.opacity)
}

impl TimeChart<'_> {
    pub fn panel(&mut self, mut panel: Panel) {
        for line in &mut panel.lines {
            let thin = |points: &Vec<Point>| thinned(points, &self.time, PIXELS as usize);
            line.stretches = line.stretches.iter().map(thin).filter(|it| !it.is_empty()).collect();
        }
        panel.lines.retain(|line| !line.stretches.is_empty());
        if panel.lines.is_empty() {
            return;
        }
        let points = panel.lines.iter().flat_map(|line| line.stretches.iter().flatten());
        let values = points.map(|point| point.1).chain(panel.includes.iter().copied());
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
        let ticks = Ticks::covering(low, high, 4.0);
        let area = self.frame(&panel.title, PANEL_HEIGHT);
        // A line at the least or the greatest value stays clear of the frame.
        let y = |value: f64| area.end - 5.0 - (PANEL_HEIGHT - 10.0) * ticks.share(value);
        for (value, label) in ticks.labelled() {
            let rule = format!("M{} {:.1}H{}", PLOT.start, y(value), PLOT.end);
            self.canvas.path(&rule, "stroke=\"black\" stroke-opacity=\"0.09\"");
            self.canvas.text(PLOT.start - 6.0, y(value) + 4.0, QUIET_END, &label);
        }
        // The first line is drawn on top.
        panel.lines.iter().rev().for_each(|line| self.line(line, &y));
        self.legend(&panel.lines, area.start);
    }

    pub fn lanes(&mut self, title: &str, lanes: &[SpanLane<'_>]) {
        let area = self.frame(title, lanes.len() as f64 * LANE_HEIGHT + 6.0);
        for (at, lane) in lanes.iter().enumerate() {
            let top = area.start + 6.0 + at as f64 * LANE_HEIGHT;
            let y = top..top + LANE_HEIGHT - 6.0;
            self.canvas.text(PLOT.start - 6.0, top + 15.0, QUIET_END, lane.label);
            self.canvas.text(PLOT.end + 10.0, top + 15.0, PLAIN, &lane.note);
            let steps = self.blocks(&lane.spans.within(&self.time), y, 0.4);
            self.canvas.path(&steps, &fill(lane.colour));
        }
    }

    pub fn finish(self) {
        let reach = self.time.start.abs().max(self.time.end.abs());
        let units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];
        let (unit, size) = units.into_iter().find(|it| reach >= it.1).unwrap_or(("ns", 1e-9));
        let top = self.canvas.top;
        for (x, label) in self.ticks(size) {
            self.canvas.path(&format!("M{x:.1} {top:.1}v4"), &format!("stroke=\"{RULE}\""));
            self.canvas.text(x, top + 17.0, QUIET_MIDDLE, &label);
        }
        let middle = PLOT.start + PIXELS / 2.0;
        self.canvas.text(middle, top + 33.0, QUIET_MIDDLE, &format!("Time ({unit})"));
        self.canvas.top += 42.0;
    }

    fn x(&self, time: f64) -> f64 {
        PLOT.start + PIXELS * (time - self.time.start) / (self.time.end - self.time.start)
    }

    fn ticks(&self, unit: f64) -> Vec<(f64, String)> {
        let ticks = Ticks::covering(self.time.start / unit, self.time.end / unit, 11.0);
        let placed = ticks.labelled().map(|(value, label)| (self.x(value * unit), label));
        placed.filter(|tick| (PLOT.start - 0.1..PLOT.end + 0.1).contains(&tick.0)).collect()
    }

    /// Draws a title, and a box with the bands in it. Gives the box's top and bottom.
    fn frame(&mut self, title: &str, height: f64) -> Range<f64> {
        let area = self.canvas.top + 26.0..self.canvas.top + 26.0 + height;
        self.canvas.text(PLOT.start, area.start - 6.0, BOLD, &trim_end(&printable(title), 96));
        for band in &self.bands {
            // A prefill can be a thousandth of its run, and must still be seen.
            let steps = self.blocks(&band.spans, area.clone(), 3.0);
            self.canvas.path(&steps, &shade(band));
        }
        let rule = |(x, _): &(f64, String)| format!("M{x:.1} {:.1}v{height}", area.start);
        let grid: String = self.ticks(1.0).iter().map(rule).collect();
        self.canvas.path(&grid, "stroke=\"black\" stroke-opacity=\"0.06\"");
        let style = format!("fill=\"none\" stroke=\"{RULE}\" stroke-width=\"0.8\"");
        self.canvas.rectangle(PLOT, area.clone(), &style);
        self.canvas.top = area.end;
        area
    }

    fn blocks(&self, spans: &Spans, y: Range<f64>, least_width: f64) -> String {
        let block = |x: f64, width: f64, height: f64| {
            format!("M{x:.2} {:.1}v{:.1}h{width:.2}V{:.1}z", y.end, -height, y.end)
        };
        let height = y.end - y.start;
        if spans.ranges().len() <= MOST_BLOCKS {
            let of_span = |span: &Range<f64>| {
                let (start, end) = (self.x(span.start), self.x(span.end));
                block(start, (end - start).max(least_width), height)
            };
            return spans.ranges().iter().map(of_span).collect();
        }
        let shares = spans.shares(&self.time, PIXELS as usize).into_iter().enumerate();
        let of_pixel =
            |(x, share): (usize, f64)| block(PLOT.start + x as f64, 1.0, (height * share).max(0.5));
        shares.filter(|it| it.1 > 0.0).map(of_pixel).collect()
    }

    fn line(&mut self, line: &Line, y: &dyn Fn(f64) -> f64) {
        let is_sparse = line.stretches.iter().map(Vec::len).sum::<usize>() <= MOST_DOTS;
        let (mut steps, mut dots) = (String::new(), String::new());
        for stretch in &line.stretches {
            for (at, &(time, value)) in stretch.iter().enumerate() {
                let place = format!("{:.1} {:.1}", self.x(time), y(value));
                steps += &format!("{}{place}", if at == 0 { 'M' } else { 'L' });
                if (is_sparse && !line.is_faint) || stretch.len() == 1 {
                    dots += &format!("M{place}h0.01");
                }
            }
        }
        let (width, opacity) = if line.is_faint { (0.7, 0.3) } else { (1.4, 1.0) };
        for (steps, width) in [(steps, width), (dots, 3.0 * width)] {
            let style = format!(
                "fill=\"none\" stroke=\"{}\" stroke-opacity=\"{opacity}\" stroke-width=\"{width:.1}\" \
                 stroke-linejoin=\"round\" stroke-linecap=\"round\"",
                line.colour
            );
            self.canvas.path(&steps, &style);
        }
    }

    fn legend(&mut self, lines: &[Line], top: f64) {
        let named: Vec<_> = lines.iter().filter(|line| !line.label.is_empty()).collect();
        let y = |row: usize| top + 11.0 + row as f64 * LINE_HEIGHT;
        for (row, line) in named.iter().take(MOST_LEGEND_ROWS).enumerate() {
            let x = PLOT.end + 10.0;
            self.canvas.rectangle(x..x + 14.0, y(row) - 5.0..y(row) - 2.5, &fill(line.colour));
            let label = trim_end(&printable(&line.label), LONGEST_LABEL);
            self.canvas.text(x + 19.0, y(row), PLAIN, &label);
        }
        if let Some(more @ 1..) = named.len().checked_sub(MOST_LEGEND_ROWS) {
            let label = format!("and {more} more");
            self.canvas.text(PLOT.end + 29.0, y(MOST_LEGEND_ROWS), QUIET, &label);
        }
    }
}
