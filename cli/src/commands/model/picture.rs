//! Draws a model as SVG. Time runs to the right in every panel.

use crate::render::svg::{document, escaped};
use crate::render::text::trim_end;
use memlens_import::model::{Model, Subgraph};
use memlens_report::wording::bytes;
use memlens_rows::Tensor;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

const WIDTH: f64 = 1200.0;
const PLOT: Range<f64> = 90.0..1180.0;
const PANEL_HEIGHT: f64 = 220.0;
const MOST_SUBGRAPHS: usize = 4;
/// The last is for all the rarer kinds.
const COLOURS: [&str; 9] = [
    "#3b6fb6", "#e08a1e", "#2e9e6f", "#c8453b", "#8662b8", "#35a8c0", "#c9679f", "#8f9a27",
    "#a0a6ad",
];

struct Canvas {
    body: String,
    /// Where the next part begins.
    top: f64,
    /// The steps that the width is divided into.
    steps: f64,
}

pub fn draw(model: &Model, path: &Path, only: Option<usize>) -> String {
    let mut canvas = Canvas { body: String::new(), top: 30.0, steps: 1.0 };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    canvas.heading(18, &format!("{name} · {} · {}", model.format.name(), bytes(model.file_bytes)));
    let mut numbers = only.map_or_else(|| model.entry_points(), |number| vec![number]);
    let called: Vec<_> = (0..model.subgraphs.len())
        .filter(|it| only.is_none() && numbers.binary_search(it).is_err())
        .collect();
    numbers.extend(called);
    for &number in numbers.iter().take(MOST_SUBGRAPHS) {
        canvas.subgraph(model, number);
    }
    if numbers.len() > MOST_SUBGRAPHS {
        canvas.heading(
            12,
            &format!(
                "{} more subgraphs; --subgraph draws any one.",
                numbers.len() - MOST_SUBGRAPHS
            ),
        );
    }
    document(WIDTH, canvas.top, &canvas.body)
}

/// The commonest kinds, which have colours of their own.
fn commonest<'a>(kinds: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    kinds.for_each(|kind| *counts.entry(kind).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    if counts.len() >= COLOURS.len() {
        let rest = counts.split_off(COLOURS.len() - 1);
        counts.push(("others", rest.iter().map(|it| it.1).sum()));
    }
    counts
}

fn colour(kinds: &[(&str, usize)], kind: &str) -> &'static str {
    COLOURS[kinds.iter().position(|it| it.0 == kind).unwrap_or(COLOURS.len() - 1)]
}

impl Canvas {
    fn subgraph(&mut self, model: &Model, number: usize) {
        let subgraph = &model.subgraphs[number];
        let weights = model.weights_in_order(number);
        self.steps = subgraph.operators.len().max(weights.last().map_or(1, |it| it.0 + 1)) as f64;
        let types = commonest(
            subgraph
                .tensors
                .iter()
                .chain(weights.iter().map(|it| it.1).filter(|it| it.subgraph as usize != number))
                .map(|it| &*it.data_type),
        );
        let unit = if subgraph.arena.is_some() {
            "operator"
        } else {
            "tensor, in the order that the names suggest"
        };
        if subgraph.arena.is_some() {
            let name = subgraph
                .signature
                .as_ref()
                .or(subgraph.name.as_ref())
                .map(|name| format!(": {name}"));
            self.heading(15, &format!("Subgraph {number}{}", name.unwrap_or_default()));
            self.operators(subgraph);
        }
        self.legend("tensors", &types);
        if !weights.is_empty() {
            let placed = weights
                .iter()
                .filter_map(|&(step, it)| Some((step..step + 1, it.file_offset?, it)));
            self.panel(
                "Weights: offset in the file, at first use",
                model.file_bytes,
                placed,
                &types,
                unit,
            );
        }
        match subgraph.arena {
            Some(arena) => {
                let placed = subgraph.tensors.iter().filter_map(|it| {
                    let (first, last) = it.lifetime?;
                    Some((first as usize..last as usize + 1, it.arena_offset?, it))
                });
                let title = format!(
                    "Arena: offset and lifetime. At most {} are alive, at operator {}",
                    bytes(arena.peak_bytes),
                    arena.peak_operator
                );
                self.panel(&title, arena.planned_bytes.unwrap_or(0), placed, &types, unit);
            }
            None => {
                let largest = weights.iter().filter_map(|it| it.1.bytes).max().unwrap_or(0);
                self.panel(
                    "Weights: size",
                    largest,
                    weights.iter().map(|&(step, it)| (step..step + 1, 0, it)),
                    &types,
                    unit,
                );
            }
        }
    }

    fn operators(&mut self, subgraph: &Subgraph) {
        let kinds = commonest(subgraph.operators.iter().map(|it| &*it.kind));
        self.legend("operators", &kinds);
        self.text(PLOT.start - 8.0, self.top + 16.0, "text-anchor=\"end\"", "plan");
        for (step, operator) in subgraph.operators.iter().enumerate() {
            let name = operator.detail.as_ref().unwrap_or(&operator.kind);
            self.block(
                step..step + 1,
                self.top..self.top + 24.0,
                colour(&kinds, &operator.kind),
                name,
                &format!("{step}: {name}"),
            );
        }
        self.top += 46.0;
    }

    /// Each block has its steps and its offset.
    fn panel<'a>(
        &mut self,
        title: &str,
        whole: u64,
        blocks: impl Iterator<Item = (Range<usize>, u64, &'a Tensor)>,
        types: &[(&str, usize)],
        unit: &str,
    ) {
        self.text(PLOT.start, self.top + 4.0, "font-weight=\"bold\"", title);
        let bottom = self.top + 16.0 + PANEL_HEIGHT;
        let y = |offset: u64| bottom - PANEL_HEIGHT * offset as f64 / whole.max(1) as f64;
        for offset in (0..=4).map(|quarter| (whole as f64 * f64::from(quarter) / 4.0) as u64) {
            self.body += &format!(
                "<path d=\"M{} {:.1}H{}\" stroke=\"#e2e5e8\"/>\n",
                PLOT.start,
                y(offset),
                PLOT.end
            );
            self.text(PLOT.start - 8.0, y(offset) + 4.0, "text-anchor=\"end\"", &bytes(offset));
        }
        for (steps, offset, tensor) in blocks {
            let size = tensor.bytes.unwrap_or(0);
            let tip = format!(
                "{} {} {} · {}",
                tensor.name,
                tensor.data_type,
                tensor.shape_text(),
                bytes(size)
            );
            self.block(
                steps,
                y(offset.saturating_add(size))..y(offset),
                colour(types, &tensor.data_type),
                &tensor.name,
                &tip,
            );
        }
        let tick = [1.0, 2.0, 5.0, 10.0]
            .map(|it| it * 10f64.powf((self.steps / 12.0).max(1.0).log10().floor()));
        let tick = tick.into_iter().find(|tick| self.steps / tick <= 12.0).unwrap_or(self.steps);
        for step in (0..self.steps as usize).step_by(tick as usize) {
            self.text(
                self.x(step as f64 + 0.5),
                bottom + 14.0,
                "text-anchor=\"middle\"",
                &step.to_string(),
            );
        }
        self.text(
            (PLOT.start + PLOT.end) / 2.0,
            bottom + 28.0,
            "text-anchor=\"middle\" fill=\"#555\"",
            unit,
        );
        self.top = bottom + 50.0;
    }

    fn x(&self, step: f64) -> f64 {
        PLOT.start + (PLOT.end - PLOT.start) * step / self.steps
    }

    /// Never too small to see. It has its label if that fits, and `tip` under the pointer.
    fn block(&mut self, steps: Range<usize>, y: Range<f64>, colour: &str, label: &str, tip: &str) {
        let x = self.x(steps.start as f64);
        let (width, height) = ((self.x(steps.end as f64) - x).max(1.5), (y.end - y.start).max(2.0));
        let edge =
            if width > 5.0 && height > 5.0 { " stroke=\"white\" stroke-width=\"0.7\"" } else { "" };
        self.body += &format!(
            "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" fill=\"{colour}\"{edge}><title>{}</title></rect>\n",
            y.end - height,
            escaped(tip)
        );
        if height >= 14.0 && width >= 60.0 {
            let label = trim_end(label, (width / 7.5) as usize);
            self.text(
                x + width / 2.0,
                y.end - height / 2.0 + 4.0,
                "text-anchor=\"middle\" fill=\"white\" pointer-events=\"none\"",
                &label,
            );
        }
    }

    fn legend(&mut self, title: &str, kinds: &[(&str, usize)]) {
        self.text(PLOT.start - 8.0, self.top, "text-anchor=\"end\"", title);
        let mut x = PLOT.start;
        for (&(kind, count), colour) in kinds.iter().zip(COLOURS) {
            let label = format!("{} ({count})", trim_end(kind, 32));
            let width = 26.0 + 7.2 * label.chars().count() as f64;
            if x + width > PLOT.end {
                (x, self.top) = (PLOT.start, self.top + 16.0);
            }
            self.body += &format!(
                "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"10\" height=\"10\" fill=\"{colour}\"/>\n",
                self.top - 9.0
            );
            self.text(x + 14.0, self.top, "", &label);
            x += width;
        }
        self.top += 18.0;
    }

    fn heading(&mut self, size: u32, text: &str) {
        self.text(
            20.0,
            self.top,
            &format!("font-size=\"{size}\" font-weight=\"bold\""),
            &trim_end(text, 110),
        );
        self.top += 2.0 * f64::from(size);
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>\n", escaped(text));
    }
}
