//! Draws a flame graph, for a file of its own and for the HTML report.

use super::tree::{Frame, MOST_DEPTH};
use super::{Flame, Stacks, Weight};
use crate::pictures::canvas::{Canvas, Inline, MARGIN, PLAIN, fill};
use crate::text::{escaped, printable, trim_end};
use crate::wording::{count, counted, duration};
use memlens_rows::names::short_name;
use std::cmp::Reverse;
use unicode_width::UnicodeWidthChar;

const WIDTH: f64 = 1180.0;
const ROW: f64 = 18.0;
/// The widest frames are drawn, up to about this much markup. Each takes its name and the second.
const MOST_BYTES: usize = 800_000;
const FRAME_BYTES: usize = 180;
const LONGEST_NAME: usize = 200;
/// A frame below one such part of the whole is a small fraction of a pixel.
const THINNEST_PARTS: u64 = 20_000;

pub fn stacks_text(flame: &Flame) -> &'static str {
    match (flame.stacks, flame.weight) {
        (Stacks::Calls, _) if flame.is_inverted => {
            "The lowest frames are functions by what they have of their own, each under its callers, by sampled stacks."
        }
        (Stacks::Calls, _) => "Each frame is a function, above its caller, by sampled stacks.",
        (Stacks::Code, Weight::Faults) => {
            "Faults have no call stacks, so the frames are module, function and line."
        }
        (Stacks::Code, _) => {
            "The run has no call stacks for this weight, so the frames are module, function and line."
        }
        (Stacks::ZoneTotals, _) => {
            "The run has only the total of each zone, so one that lies in another counts again."
        }
        (Stacks::Zones, _) => {
            "The run has no call stacks, so the frames are zones as they nest, summed over all tracks."
        }
    }
}

fn amount(flame: &Flame, value: u64) -> String {
    match flame.weight {
        Weight::Cost | Weight::Time => duration(value),
        _ => count(value),
    }
}

/// A group for each frame, the root at the bottom; and what the frames are, and what is left out.
fn draw(flame: &Flame) -> (Canvas, String) {
    let tree = &flame.tree;
    let mut all: Vec<&Frame> = tree.walk().map(|(_, frame)| frame).collect();
    all.sort_by_key(|frame| Reverse(frame.total));
    let mut bytes = 0;
    let first_left_out = all.iter().find(|frame| {
        bytes += FRAME_BYTES + escaped(&trim_end(&frame.name, LONGEST_NAME)).len();
        bytes > MOST_BYTES
    });
    // No frame is wider than its parent, so a threshold leaves no frame afloat.
    let too_thin = first_left_out.map_or(0, |frame| frame.total).max(tree.total() / THINNEST_PARTS);
    let shown: Vec<_> = tree.walk().filter(|(_, frame)| frame.total > too_thin).collect();
    let rows = shown.iter().map(|(_, frame)| frame.depth + 1).max().unwrap_or(1);
    // In an inverted graph, it is the first frame of a stack that does the work.
    let own_of = |frame: &Frame| {
        if flame.is_inverted { frame.total * u64::from(frame.depth == 1) } else { frame.own }
    };
    let most_own = shown.iter().map(|(_, frame)| own_of(frame)).max().unwrap_or(0).max(1);

    let mut canvas = Canvas { decimals: 3, ..Canvas::new(WIDTH) };
    for &(left, frame) in &shown {
        let [x, width] = [left, frame.total].map(|it| it as f64 / tree.total() as f64 * WIDTH);
        let (y, name) =
            ((rows - 1 - frame.depth) as f64 * ROW, trim_end(&frame.name, LONGEST_NAME));
        // An edge would wash out a thin frame.
        let edge = if width > 3.0 { " stroke=\"white\" stroke-width=\"0.5\"" } else { "" };
        let own = match own_of(frame) {
            own if own == 0 || own == frame.total => String::new(),
            own => format!(", {} of its own", amount(flame, own)),
        };
        let (total, percent) = (amount(flame, frame.total), 100.0 * width / WIDTH);
        canvas.group(&format!("data-weight=\"{}\"", frame.total), |canvas| {
            canvas.tip(&format!("{name} ({total}, {percent:.2} %{own})"));
            canvas.rectangle(
                x..x + width,
                y..y + ROW - 1.0,
                &(fill(&colour(frame, own_of(frame) as f64 / most_own as f64)) + edge),
            );
            let is_function =
                matches!(flame.stacks, Stacks::Calls | Stacks::Code) && !frame.is_group;
            let label = if is_function { short_name(&frame.name) } else { name.clone() };
            if let Some(label) = fitted(&printable(&label), width - 7.0) {
                canvas.text(x + 4.0, y + ROW - 5.0, PLAIN, &label);
            }
        });
    }
    let mut caption = format!(
        "Width is {}: {} in all, {}. {}",
        flame.measure,
        amount(flame, tree.total()),
        flame.basis,
        stacks_text(flame)
    );
    if !flame.is_inverted {
        caption += " Redder frames have more of their own.";
    }
    if all.len() > shown.len() {
        let thin = counted((all.len() - shown.len()) as u64, "frame");
        caption += &format!(" Too thin to draw: {thin}.");
    }
    if tree.is_cut {
        caption += &format!(" Stacks are cut at {MOST_DEPTH} frames.");
    }
    canvas.top = rows as f64 * ROW;
    (canvas, caption)
}

pub fn inline(flame: &Flame) -> Inline {
    let (frames, caption) = draw(flame);
    frames.inline("flame", "Flame graph", caption)
}

pub fn document(flame: &Flame, title: &str, only: Option<&str>) -> String {
    let (frames, caption) = draw(flame);
    let mut canvas = Canvas::titled(WIDTH + 2.0 * MARGIN, title);
    only.into_iter().chain([&*caption]).for_each(|text| canvas.caption(text));
    let moved = format!("transform=\"translate({MARGIN} {})\"", canvas.top + 8.0);
    canvas.group(&moved, |canvas| canvas.body += &frames.body);
    canvas.top += 8.0 + frames.top;
    canvas.finish()
}

/// From pale to red with its own weight. The name shifts the shade, to tell neighbours apart.
fn colour(frame: &Frame, own_share: f64) -> String {
    let hash = frame
        .name
        .bytes()
        .fold(7u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619));
    let shift = f64::from(hash >> 16 & 0xff) / 255.0;
    let heat = own_share.sqrt();
    let mix = |from: f64, to: f64, part: f64| from + (to - from) * part;
    let [red, green, blue] = if frame.is_group {
        [mix(200.0, 220.0, shift) as u8; 3]
    } else {
        [(253.0, 246.0, 238.0), (226.0, 194.0, 104.0), (160.0, 122.0, 72.0)]
            .map(|(pale, deep, hot)| mix(mix(pale, deep, shift), hot, heat) as u8)
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// As much as fits at a size of 11 in DejaVu Sans, which is about the widest of the usual fonts.
fn fitted(name: &str, room: f64) -> Option<String> {
    const ELLIPSIS: f64 = 11.0;
    let advance = |c: char| match c {
        'i' | 'l' | 'j' | 'I' | '.' | ',' | ':' | ';' | '\'' | '/' | ' ' => 3.6,
        'f' | 't' | 'r' | '(' | ')' | '[' | ']' | '-' => 4.4,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '<' | '>' | '=' | '+' | '~' | '#' => 10.5,
        'A'..='Z' | '&' => 8.2,
        _ => 6.9 * c.width().unwrap_or(0) as f64,
    };
    if name.chars().map(advance).sum::<f64>() <= room {
        return Some(name.into());
    }
    let mut used = ELLIPSIS;
    let fits = |&c: &char| {
        used += advance(c);
        used <= room
    };
    let start: String = name.chars().take_while(fits).collect();
    (start.chars().count() >= 2).then(|| start + "…")
}
