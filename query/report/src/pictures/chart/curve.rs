//! A line chart with a logarithmic horizontal axis.

use crate::pictures::canvas::{Canvas, END, Inline, MIDDLE, PLAIN};
use crate::pictures::ticks::round_step;
use std::ops::Range;

const WIDTH: f64 = 580.0;
const HEIGHT: f64 = 320.0;
const ACROSS: Range<f64> = 72.0..560.0;
const UP: Range<f64> = 274.0..22.0;
const MOST_TICKS: f64 = 7.0;
const GRID: &str = "class=\"grid\"";
pub const MARK: &str = "class=\"mark\"";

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

pub struct CurvePoint {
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
                let step = round_step(most / (MOST_TICKS - 1.0));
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

/// `None` unless there are two points that can be drawn.
pub fn draw(
    title: &str,
    caption: &str,
    axes: [Axis; 2],
    mut points: Vec<CurvePoint>,
) -> Option<Inline> {
    let [x_axis, y_axis] = axes;
    let fits = |axis: &Axis, value: f64| {
        value.is_finite() && (value > 0.0 || matches!(axis.scale, Scale::Linear))
    };
    points.retain(|point| fits(&x_axis, point.x) && fits(&y_axis, point.y));
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    if points.len() < 2 {
        return None;
    }
    let x = Ruler::new(x_axis.scale, points.iter().map(|point| point.x), ACROSS);
    let heights = points.iter().flat_map(|it| [it.y, it.bounds.map_or(it.y, |bounds| bounds.1)]);
    let y = Ruler::new(y_axis.scale, heights, UP);
    let (left, right, bottom, top) = (ACROSS.start, ACROSS.end, UP.start, UP.end);

    let mut canvas = Canvas::new(WIDTH);
    for &tick in &x.ticks {
        canvas.path(&format!("M{} {top}V{bottom}", x.at(tick)), GRID);
        canvas.text(x.at(tick), bottom + 17.0, MIDDLE, &(x_axis.word)(tick));
    }
    for &tick in &y.ticks {
        canvas.path(&format!("M{left} {}H{right}", y.at(tick)), GRID);
        canvas.text(left - 6.0, y.at(tick) + 4.0, END, &(y_axis.word)(tick));
    }
    let place = |across: f64, up: f64| format!("{},{} ", x.at(across), y.at(up));
    let bounds = points.iter().filter_map(|point| Some((point.x, point.bounds?)));
    let band = (bounds.clone().map(|(at, (low, _))| place(at, low)))
        .chain(bounds.rev().map(|(at, (_, high))| place(at, high)));
    canvas.body += &format!("<polygon class=\"band\" points=\"{}\"/>", String::from_iter(band));
    for &(name, value) in x_axis.marks.iter().filter(|mark| x.holds(mark.1)) {
        canvas.path(&format!("M{} {top}V{bottom}", x.at(value)), MARK);
        canvas.text(x.at(value), top - 6.0, MIDDLE, name);
    }
    for &(name, value) in y_axis.marks.iter().filter(|mark| y.holds(mark.1)) {
        canvas.path(&format!("M{left} {}H{right}", y.at(value)), MARK);
        canvas.text(left + 5.0, y.at(value) - 4.0, PLAIN, name);
    }
    let line = String::from_iter(points.iter().map(|point| place(point.x, point.y)));
    canvas.body += &format!("<polyline class=\"curve\" points=\"{line}\"/>");
    for point in &points {
        canvas.body +=
            &format!("<circle cx=\"{}\" cy=\"{}\" r=\"3\">", x.at(point.x), y.at(point.y));
        canvas.tip(&format!("{}: {}", (x_axis.word)(point.x), (y_axis.word)(point.y)));
        canvas.body += "</circle>";
    }
    canvas.text((left + right) / 2.0, HEIGHT - 8.0, MIDDLE, x_axis.title);
    let upright =
        |canvas: &mut Canvas| canvas.text(-(top + bottom) / 2.0, 12.0, MIDDLE, y_axis.title);
    canvas.group("transform=\"rotate(-90)\"", upright);
    canvas.top = HEIGHT;
    Some(canvas.inline("chart", title, caption.into()))
}
