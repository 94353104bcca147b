//! What all pictures are drawn on. Each shape's `style` is its further SVG attributes.

use crate::text::{escaped, printable, trim_end, wrap};
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

pub const MARGIN: f64 = 20.0;
pub const LINE_HEIGHT: f64 = 15.0;
/// The mean width of a character, in the widest of the usual fonts.
const CHARACTER: f64 = 6.6;

pub const PLAIN: &str = "";
pub const BOLD: &str = "font-weight=\"bold\"";
pub const END: &str = "text-anchor=\"end\"";
pub const MIDDLE: &str = "text-anchor=\"middle\"";
pub const QUIET: &str = "fill=\"#57606a\"";
pub const QUIET_END: &str = "fill=\"#57606a\" text-anchor=\"end\"";
pub const QUIET_MIDDLE: &str = "fill=\"#57606a\" text-anchor=\"middle\"";

/// Its parts are stacked from the top down.
pub struct Canvas {
    pub(super) body: String,
    pub(super) width: f64,
    /// Where the next part begins.
    pub(super) top: f64,
    /// Of the left and the width of rectangles. A picture that is zoomed needs more.
    pub(super) decimals: usize,
}

/// A picture for a page, whose styles colour it.
pub struct Inline {
    pub title: String,
    pub svg: String,
    pub caption: String,
}

impl Canvas {
    pub(super) fn new(width: f64) -> Self {
        Self { body: String::new(), width, top: 0.0, decimals: 2 }
    }

    pub(super) fn titled(width: f64, title: &str) -> Self {
        const TITLE_CHARACTER: f64 = 11.1;
        let mut canvas = Self { top: 38.0, ..Self::new(width) };
        let title = trim_end(&printable(title), (width / TITLE_CHARACTER) as usize);
        canvas.text(MARGIN, 28.0, "font-size=\"15\" font-weight=\"bold\"", &title);
        canvas
    }

    pub(super) fn heading(&mut self, text: &str) {
        let text = trim_end(text, self.columns());
        self.text(MARGIN, self.top + 26.0, "font-size=\"13\" font-weight=\"bold\"", &text);
        self.top += 32.0;
    }

    /// Small print, across the whole width.
    pub(super) fn caption(&mut self, text: &str) {
        let columns = self.columns();
        for line in wrap(&printable(text), Some(columns)).iter().filter(|line| !line.is_empty()) {
            self.text(MARGIN, self.top + 11.0, QUIET, &trim_end(line, columns));
            self.top += LINE_HEIGHT;
        }
    }

    fn columns(&self) -> usize {
        ((self.width - 2.0 * MARGIN) / CHARACTER) as usize
    }

    pub(super) fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>\n", escaped(text));
    }

    pub(super) fn rectangle(&mut self, x: Range<f64>, y: Range<f64>, style: &str) {
        let (width, height, decimals) = (x.end - x.start, y.end - y.start, self.decimals);
        self.body += &format!(
            "<rect x=\"{:.decimals$}\" y=\"{:.1}\" width=\"{width:.decimals$}\" height=\"{height:.1}\" {style}/>\n",
            x.start, y.start
        );
    }

    pub(super) fn path(&mut self, steps: &str, style: &str) {
        if !steps.is_empty() {
            self.body += &format!("<path d=\"{steps}\" {style}/>\n");
        }
    }

    pub(super) fn group(&mut self, style: &str, draw: impl FnOnce(&mut Self)) {
        self.body += &format!("<g {style}>");
        draw(self);
        self.body += "</g>\n";
    }

    /// What a pointer over the group shows.
    pub(super) fn tip(&mut self, text: &str) {
        self.body += &format!("<title>{}</title>", escaped(text));
    }

    /// A file of its own. It is on white, so that it can be read on a dark page too.
    pub(super) fn finish(self) -> String {
        let (Self { body, width, .. }, height) = (&self, (self.top + 14.0).ceil());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"sans-serif\" font-size=\"11\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <g fill=\"#1f2328\">\n{body}</g>\n</svg>\n"
        )
    }

    pub(super) fn inline(self, class: &str, title: &str, caption: String) -> Inline {
        let Self { body, width, top, .. } = self;
        let svg = format!(
            "<svg class=\"{class}\" viewBox=\"0 0 {width} {top}\" role=\"img\" aria-label=\"{title}\">\n{body}</svg>"
        );
        Inline { title: title.into(), svg, caption }
    }
}

pub fn text_width(text: &str) -> f64 {
    text.width() as f64 * CHARACTER
}

pub fn fill(colour: &str) -> String {
    format!("fill=\"{colour}\"")
}
