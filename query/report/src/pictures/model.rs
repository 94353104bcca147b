//! Draws a model. Time runs to the right in every panel.

use super::canvas::{BOLD, Canvas, END, MIDDLE, PLAIN, QUIET_MIDDLE, fill};
use super::ticks::round_step;
use crate::text::trim_end;
use crate::wording::bytes;
use itertools::Itertools;
use memlens_import::model::{Model, Subgraph};
use memlens_rows::Tensor;
use std::ops::Range;

const WIDTH: f64 = 1200.0;
const PLOT: Range<f64> = 90.0..1180.0;
const PANEL_HEIGHT: f64 = 220.0;
const MOST_SUBGRAPHS: usize = 4;
/// The last is for all the rarer kinds.
const COLOURS: [&str; 9] = [
    "#3b6fb6", "#e08a1e", "#2e9e6f", "#c8453b", "#8662b8", "#35a8c0", "#c9679f", "#8f9a27",
    "#a0a6ad",
];

/// The panels of one subgraph.
struct Panels<'a> {
    canvas: &'a mut Canvas,
    /// The steps that the width is divided into, and what one is.
    steps: f64,
    unit: &'static str,
    types: &'a [(&'a str, usize)],
}

/// `only` is the one subgraph to draw.
pub fn draw(model: &Model, name: &str, only: Option<usize>) -> String {
    let title = format!("{name} · {} · {}", model.format.name(), bytes(model.file_bytes));
    let mut canvas = Canvas::titled(WIDTH, &title);
    let mut numbers = only.map_or_else(|| model.entry_points(), |number| vec![number]);
    let is_called = |number: &usize| only.is_none() && numbers.binary_search(number).is_err();
    numbers.extend(Vec::from_iter((0..model.subgraphs.len()).filter(is_called)));
    numbers.iter().take(MOST_SUBGRAPHS).for_each(|&number| subgraph(&mut canvas, model, number));
    if let Some(more @ 1..) = numbers.len().checked_sub(MOST_SUBGRAPHS) {
        canvas.heading(&format!("{more} more subgraphs; --subgraph draws any one."));
    }
    canvas.finish()
}

/// The commonest kinds, which have colours of their own.
fn commonest<'a>(kinds: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    let mut counts = Vec::from_iter(kinds.counts());
    counts.sort_by_key(|&(kind, count)| (std::cmp::Reverse(count), kind));
    if counts.len() >= COLOURS.len() {
        let rest = counts.split_off(COLOURS.len() - 1);
        counts.push(("others", rest.iter().map(|it| it.1).sum()));
    }
    counts
}

fn colour(kinds: &[(&str, usize)], kind: &str) -> &'static str {
    COLOURS[kinds.iter().position(|it| it.0 == kind).unwrap_or(COLOURS.len() - 1)]
}

fn subgraph(canvas: &mut Canvas, model: &Model, number: usize) {
    let (subgraph, weights) = (&model.subgraphs[number], model.weights_in_order(number));
    let steps = subgraph.operators.len().max(weights.last().map_or(1, |it| it.0 + 1)) as f64;
    let foreign = weights.iter().map(|it| it.1).filter(|it| it.subgraph as usize != number);
    let types = commonest(subgraph.tensors.iter().chain(foreign).map(|it| &*it.data_type));
    let unit = "tensor, in the order that the names suggest";
    let mut panels = Panels { canvas, steps, unit, types: &types };
    if subgraph.arena.is_some() {
        let name = subgraph.signature.as_ref().or(subgraph.name.as_ref());
        let name = name.map(|name| format!(": {name}")).unwrap_or_default();
        panels.canvas.heading(&format!("Subgraph {number}{name}"));
        panels.unit = "operator";
        panels.operators(subgraph);
    }
    panels.legend("tensors", &types);
    if !weights.is_empty() {
        let placed = weights.iter().filter_map(|&(at, it)| Some((at..at + 1, it.file_offset?, it)));
        panels.panel("Weights: offset in the file, at first use", model.file_bytes, placed);
    }
    let Some(arena) = subgraph.arena else {
        let largest = weights.iter().filter_map(|it| it.1.bytes).max().unwrap_or(0);
        let placed = weights.iter().map(|&(step, it)| (step..step + 1, 0, it));
        return panels.panel("Weights: size", largest, placed);
    };
    let placed = subgraph.tensors.iter().filter_map(|it| {
        let (first, last) = it.lifetime?;
        Some((first as usize..last as usize + 1, it.arena_offset?, it))
    });
    let (peak, step) = (bytes(arena.peak_bytes), arena.peak_operator);
    let title = format!("Arena: offset and lifetime. At most {peak} are alive, at operator {step}");
    panels.panel(&title, arena.planned_bytes.unwrap_or(0), placed);
}

impl Panels<'_> {
    fn operators(&mut self, subgraph: &Subgraph) {
        let kinds = commonest(subgraph.operators.iter().map(|it| &*it.kind));
        self.legend("operators", &kinds);
        let top = self.canvas.top;
        self.canvas.text(PLOT.start - 8.0, top + 16.0, END, "plan");
        for (step, operator) in subgraph.operators.iter().enumerate() {
            let name = operator.detail.as_ref().unwrap_or(&operator.kind);
            let colour = colour(&kinds, &operator.kind);
            self.block(step..step + 1, top..top + 24.0, colour, name, &format!("{step}: {name}"));
        }
        self.canvas.top += 30.0;
    }

    /// Each block has its steps and its offset.
    fn panel<'t>(
        &mut self,
        title: &str,
        whole: u64,
        blocks: impl Iterator<Item = (Range<usize>, u64, &'t Tensor)>,
    ) {
        const MOST_TICKS: f64 = 12.0;
        self.canvas.text(PLOT.start, self.canvas.top + 12.0, BOLD, title);
        let bottom = self.canvas.top + 24.0 + PANEL_HEIGHT;
        let y = |offset: u64| bottom - PANEL_HEIGHT * offset as f64 / whole.max(1) as f64;
        for offset in (0..=4).map(|quarter| (whole as f64 * f64::from(quarter) / 4.0) as u64) {
            let rule = format!("M{} {:.1}H{}", PLOT.start, y(offset), PLOT.end);
            self.canvas.path(&rule, "stroke=\"#e2e5e8\"");
            self.canvas.text(PLOT.start - 8.0, y(offset) + 4.0, END, &bytes(offset));
        }
        for (steps, offset, tensor) in blocks {
            let (Tensor { name, data_type, .. }, size) = (tensor, tensor.bytes.unwrap_or(0));
            let tip = format!("{name} {data_type} {} · {}", tensor.shape_text(), bytes(size));
            let y = y(offset.saturating_add(size))..y(offset);
            self.block(steps, y, colour(self.types, data_type), name, &tip);
        }
        let tick = round_step((self.steps / MOST_TICKS).max(1.0));
        for step in (0..self.steps as usize).step_by(tick as usize) {
            self.canvas.text(self.x(step as f64 + 0.5), bottom + 14.0, MIDDLE, &step.to_string());
        }
        self.canvas.text((PLOT.start + PLOT.end) / 2.0, bottom + 28.0, QUIET_MIDDLE, self.unit);
        self.canvas.top = bottom + 34.0;
    }

    fn x(&self, step: f64) -> f64 {
        PLOT.start + (PLOT.end - PLOT.start) * step / self.steps
    }

    /// Never too small to see. It has its label if that fits, and `tip` under the pointer.
    fn block(&mut self, steps: Range<usize>, y: Range<f64>, colour: &str, label: &str, tip: &str) {
        let x = self.x(steps.start as f64);
        let (width, height) = ((self.x(steps.end as f64) - x).max(1.5), (y.end - y.start).max(2.0));
        let edge =
            if width.min(height) > 5.0 { "stroke=\"white\" stroke-width=\"0.7\"" } else { "" };
        self.canvas.group(&fill(colour), |canvas| {
            canvas.tip(tip);
            canvas.rectangle(x..x + width, y.end - height..y.end, edge);
            if height >= 14.0 && width >= 60.0 {
                let style = format!("{MIDDLE} {}", fill("white"));
                let label = trim_end(label, (width / 7.5) as usize);
                canvas.text(x + width / 2.0, y.end - height / 2.0 + 4.0, &style, &label);
            }
        });
    }

    fn legend(&mut self, title: &str, kinds: &[(&str, usize)]) {
        let (mut x, mut y) = (PLOT.start, self.canvas.top + 16.0);
        self.canvas.text(PLOT.start - 8.0, y, END, title);
        for (&(kind, count), colour) in kinds.iter().zip(COLOURS) {
            let label = format!("{} ({count})", trim_end(kind, 32));
            let width = 26.0 + 7.2 * label.chars().count() as f64;
            if x + width > PLOT.end {
                (x, y) = (PLOT.start, y + 16.0);
            }
            self.canvas.rectangle(x..x + 10.0, y - 9.0..y + 1.0, &fill(colour));
            self.canvas.text(x + 14.0, y, PLAIN, &label);
            x += width;
        }
        self.canvas.top = y + 12.0;
    }
}
