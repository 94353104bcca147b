//! The lanes of compute, stalls and storage, and the traffic behind them.

use crate::error::Result;
use crate::overlap::{Overlap, Spans};
use crate::pictures::chart::{COLOURS, Line, Panel, SpanLane, TimeChart};
use crate::wording::{percent, seconds_text};
use memlens_store::{RunFile, Traffic};
use std::ops::Range;

const TRAFFIC_PARTS: usize = 150;

fn share(part: f64, whole: f64) -> String {
    percent((part * 1e9) as u64, (whole * 1e9) as u64)
}

pub fn lanes(timeline: &mut TimeChart<'_>, subject: &str, overlap: &Overlap, time: &Range<f64>) {
    let lane = |label, colour, spans| {
        let seconds = Spans::within(spans, time).seconds();
        let note = format!("{} · {}", seconds_text(seconds), share(seconds, time.end - time.start));
        SpanLane { label, colour, spans, note }
    };
    let storage = overlap.storage.within(time);
    let title = match storage.seconds() {
        0.0 => format!("{subject}: storage is idle"),
        all => {
            let hidden = storage.shared_with(&overlap.compute).seconds();
            format!("{subject}: {} of the time in storage overlaps compute", share(hidden, all))
        }
    };
    let lanes = [
        lane("Compute", COLOURS[0], &overlap.compute),
        lane("Stall", COLOURS[1], &overlap.stalls),
        lane("Storage", COLOURS[2], &overlap.storage),
    ];
    timeline.lanes(&title, &lanes);
}

/// Rates of transfers and of faults. One that is zero throughout is left out.
pub fn traffic(file: &RunFile, time: &Range<f64>) -> Result<Vec<Panel>> {
    let parts = file.traffic((time.start * 1e9) as i64..(time.end * 1e9) as i64, TRAFFIC_PARTS)?;
    let step = (time.end - time.start) / TRAFFIC_PARTS as f64;
    let line = |label: &str, colour: usize, amount: fn(&Traffic) -> f64| {
        let point = |(at, part)| (time.start + (at as f64 + 0.5) * step, amount(part) / step);
        let points: Vec<_> = parts.iter().enumerate().map(point).collect();
        let is_telling = points.iter().any(|point| point.1 > 0.0);
        is_telling.then(|| Line::new(label, COLOURS[colour], vec![points]))
    };
    let panel = |title: &str, lines: [Option<Line>; 2]| Panel {
        title: title.into(),
        includes: &[0.0],
        lines: lines.into_iter().flatten().collect(),
    };
    let transfers = [
        line("Read", 2, |it| it.read_bytes / 1e6),
        line("Written", 3, |it| it.written_bytes / 1e6),
    ];
    let faults = [
        line("Major", 1, |it| it.major_faults / 1e3),
        line("Minor", 0, |it| it.minor_faults / 1e3),
    ];
    Ok(vec![panel("Storage (MB/s)", transfers), panel("Page faults (per ms)", faults)])
}
