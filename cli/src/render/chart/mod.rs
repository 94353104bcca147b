//! Figures as SVG: timelines and bar charts, stacked from the top down.

mod bars;
mod ticks;
mod timeline;

pub use bars::{Bar, BarColumn};
pub use timeline::{Band, Lane, Line, Panel, Timeline};

use super::svg::{document, escaped};
use super::text::{printable, trim_end, wrap};
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 20.0;
/// The mean width of a character, in the widest of the usual fonts.
const CHARACTER: f64 = 6.6;
const LINE_HEIGHT: f64 = 15.0;

const PLAIN: &str = "";
const BOLD: &str = "font-weight=\"bold\"";
const QUIET: &str = "fill=\"#57606a\"";
const QUIET_END: &str = "fill=\"#57606a\" text-anchor=\"end\"";
const QUIET_MIDDLE: &str = "fill=\"#57606a\" text-anchor=\"middle\"";
const RULE: &str = "#8c959f";

/// They stand out from the pale gray, orange and green of the phases.
pub const COLOURS: [&str; 8] =
    ["#1f5fa8", "#c0392b", "#7b4ea3", "#0f8b8d", "#8c5a2b", "#d6569b", "#30363d", "#56a5dd"];

pub struct Figure {
    body: String,
    /// Where the next part begins.
    top: f64,
}

impl Figure {
    pub fn new(title: &str) -> Self {
        let mut figure = Self { body: String::new(), top: 38.0 };
        let title = trim_end(&printable(title), 90);
        figure.text(MARGIN, 28.0, "font-size=\"15\" font-weight=\"bold\"", &title);
        figure
    }

    pub fn heading(&mut self, text: &str) {
        self.text(MARGIN, self.top + 26.0, "font-size=\"13\" font-weight=\"bold\"", text);
        self.top += 32.0;
    }

    /// Small print, across the whole width.
    pub fn caption(&mut self, text: &str) {
        let columns = ((WIDTH - 2.0 * MARGIN) / CHARACTER) as usize;
        for line in wrap(&printable(text), Some(columns)).iter().filter(|line| !line.is_empty()) {
            self.text(MARGIN, self.top + 11.0, QUIET, &trim_end(line, columns));
            self.top += LINE_HEIGHT;
        }
    }

    pub fn finish(self) -> String {
        let body = format!("<g fill=\"#1f2328\">\n{}</g>\n", self.body);
        document(WIDTH, (self.top + 14.0).ceil(), &body)
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>\n", escaped(text));
    }

    fn rectangle(&mut self, x: Range<f64>, y: Range<f64>, style: &str) {
        let (width, height) = (x.end - x.start, y.end - y.start);
        self.body += &format!(
            "<rect x=\"{:.2}\" y=\"{:.1}\" width=\"{width:.2}\" height=\"{height:.1}\" {style}/>\n",
            x.start, y.start
        );
    }

    fn path(&mut self, steps: &str, style: &str) {
        if !steps.is_empty() {
            self.body += &format!("<path d=\"{steps}\" {style}/>\n");
        }
    }
}

fn text_width(text: &str) -> f64 {
    text.width() as f64 * CHARACTER
}

fn fill(colour: &str) -> String {
    format!("fill=\"{colour}\"")
}
