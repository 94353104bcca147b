//! A line chart with a logarithmic horizontal axis.

use super::markup::{note, text};
use std::ops::Range;

const WIDTH: f64 = 580.0;
const HEIGHT: f64 = 320.0;
const ACROSS: Range<f64> = 72.0..560.0;
const UP: Range<f64> = 274.0..22.0;
const MOST_TICKS: f64 = 7.0;

#[derive(Clone, Copy)]
pub enum Scale {
    /// With ticks at the powers of this.
    Logarithmic(f64),
    /// From 0.
    Linear,
}

pub struct Axis {
    pub title: &'static str,
    pub scale: Scale,
    pub word: fn(f64) -> String,
    /// Dashed lines, such as the sizes of caches.
    pub marks: Vec<(&'static str, f64)>,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The range that `y` is known to lie in.
    pub bounds: Option<(f64, f64)>,
}

/// An axis that has been fitted to its values.
struct Ruler {
    scale: Scale,
    ticks: Vec<f64>,
    pixels: Range<f64>,
}

impl Ruler {
    fn new(scale: Scale, values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Self {
        let (least, most) = values.fold((f64::MAX, 0.0f64), |(a, b), it| (a.min(it), b.max(it)));
        let ticks = match scale {
            Scale::Logarithmic(base) => {
                let (first, last) = (least.log(base).floor(), most.log(base).ceil());
                let step = ((last - first) / MOST_TICKS).ceil().max(1.0);
                let count = ((last - first) / step).ceil().max(1.0) as u32;
                (0..=count).map(|at| base.powf(first + step * f64::from(at))).collect()
            }
            Scale::Linear => {
                let most = most.max(1e-6);
                let power = 10f64.powf((most / 5.0).log10().floor());
                let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power);
                let step = steps.into_iter().find(|step| most / step <= 6.0).unwrap_or(most);
                (0..=(most / step - 1e-9).ceil() as u32).map(|at| step * f64::from(at)).collect()
            }
        };
        Self { scale, ticks, pixels }
    }

    fn holds(&self, value: f64) -> bool {
        (self.ticks[0]..=self.ticks[self.ticks.len() - 1]).contains(&value)
    }

    fn at(&self, value: f64) -> f64 {
        let along = |it: f64| if matches!(self.scale, Scale::Linear) { it } else { it.ln() };
        let (first, last) = (along(self.ticks[0]), along(self.ticks[self.ticks.len() - 1]));
        let share = (along(value) - first) / (last - first);
        (10.0 * (self.pixels.start + share * (self.pixels.end - self.pixels.start))).round() / 10.0
    }
}

/// Nothing unless there are two points that can be drawn.
pub fn draw(title: &str, caption: &str, axes: [Axis; 2], mut points: Vec<Point>) -> String {
    let [x_axis, y_axis] = axes;
    let fits = |axis: &Axis, value: f64| {
        value.is_finite() && (value > 0.0 || matches!(axis.scale, Scale::Linear))
    };
    points.retain(|point| fits(&x_axis, point.x) && fits(&y_axis, point.y));
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    if points.len() < 2 {
        return String::new();
    }
    let x = Ruler::new(x_axis.scale, points.iter().map(|point| point.x), ACROSS);
    let heights = points.iter().flat_map(|it| [it.y, it.bounds.map_or(it.y, |bounds| bounds.1)]);
    let y = Ruler::new(y_axis.scale, heights, UP);
    let (left, right, bottom, top) = (ACROSS.start, ACROSS.end, UP.start, UP.end);

    let mut svg = String::new();
    for &tick in &x.ticks {
        let (at, word) = (x.at(tick), (x_axis.word)(tick));
        svg += &format!("<path class=\"grid\" d=\"M{at} {top}V{bottom}\"/>");
        svg += &label(at, bottom + 17.0, "middle", &word);
    }
    for &tick in &y.ticks {
        let (at, word) = (y.at(tick), (y_axis.word)(tick));
        svg += &format!("<path class=\"grid\" d=\"M{left} {at}H{right}\"/>");
        svg += &label(left - 6.0, at + 4.0, "end", &word);
    }
    let place = |across: f64, up: f64| format!("{},{} ", x.at(across), y.at(up));
    let bounds = points.iter().filter_map(|point| Some((point.x, point.bounds?)));
    let band = (bounds.clone().map(|(at, (low, _))| place(at, low)))
        .chain(bounds.rev().map(|(at, (_, high))| place(at, high)));
    svg += &format!("<polygon class=\"band\" points=\"{}\"/>", String::from_iter(band));
    for &(name, value) in x_axis.marks.iter().filter(|mark| x.holds(mark.1)) {
        svg += &format!("<path class=\"mark\" d=\"M{} {top}V{bottom}\"/>", x.at(value));
        svg += &label(x.at(value), top - 6.0, "middle", name);
    }
    for &(name, value) in y_axis.marks.iter().filter(|mark| y.holds(mark.1)) {
        svg += &format!("<path class=\"mark\" d=\"M{left} {}H{right}\"/>", y.at(value));
        svg += &label(left + 5.0, y.at(value) - 4.0, "start", name);
    }
    let line = String::from_iter(points.iter().map(|point| place(point.x, point.y)));
    svg += &format!("<polyline class=\"curve\" points=\"{line}\"/>");
    for point in &points {
        let words = format!("{}: {}", (x_axis.word)(point.x), (y_axis.word)(point.y));
        let (x, y) = (x.at(point.x), y.at(point.y));
        svg += &format!(
            "<circle cx=\"{x}\" cy=\"{y}\" r=\"3\"><title>{}</title></circle>",
            text(&words)
        );
    }
    svg += &label((left + right) / 2.0, HEIGHT - 8.0, "middle", x_axis.title);
    let upright = label(-(top + bottom) / 2.0, 12.0, "middle", y_axis.title);
    format!(
        "<figure><h3>{title}</h3><svg class=\"chart\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{title}\">\
         {svg}<g transform=\"rotate(-90)\">{upright}</g></svg>{}</figure>\n",
        note(caption)
    )
}

pub fn label(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", text(words))
}
