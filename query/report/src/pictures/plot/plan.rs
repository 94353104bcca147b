//! The predicted overlap of a plan, of either kind.

use super::window::Window;
use super::{overlap, phases};
use crate::error::Result;
use crate::overlap::Schedule;
use crate::pictures::canvas::Canvas;
use crate::pictures::chart::WIDTH;
use crate::wording::{bytes, seconds_text};
use memlens_plan::streaming::{Checked, Plan};
use memlens_rows::ReadPlan;
use std::ops::Range;

/// A plan, played through.
pub struct Played {
    pub schedule: Schedule,
    /// In bytes a second, and where that figure is from.
    bandwidth: (f64, &'static str),
    buffer: u64,
    memory: Option<u64>,
}

impl Played {
    /// `given` is a bandwidth to take in place of the plan's own.
    pub fn of_steps(plan: &ReadPlan, given: Option<u64>) -> Self {
        let bandwidth = bandwidth(given, plan.bandwidth_bytes_per_s.map(|rate| rate as f64));
        let schedule = Schedule::of_steps(plan, bandwidth.0);
        Self { schedule, bandwidth, buffer: plan.window_bytes, memory: plan.memory_bytes }
    }

    pub fn of_groups(checked: &Checked, plan: &Plan, given: Option<u64>) -> Self {
        let own = checked.table.metadata.get("bandwidth_bytes_per_s").and_then(|it| it.as_f64());
        let bandwidth = bandwidth(given, own);
        let schedule = Schedule::of_groups(&checked.table, plan, bandwidth.0);
        Self { schedule, bandwidth, buffer: checked.buffer, memory: checked.memory }
    }
}

fn bandwidth(given: Option<u64>, own: Option<f64>) -> (f64, &'static str) {
    /// For a plan that does not say what it was made for.
    const USUAL: f64 = 1e9;
    match (given, own.filter(|&rate| rate >= 1.0)) {
        (Some(given), _) => (given as f64, "given"),
        (None, Some(own)) => (own, "as planned"),
        (None, None) => (USUAL, "assumed; see --bandwidth"),
    }
}

pub fn picture(name: &str, plan: Played, window: Window) -> Result<String> {
    let Played { schedule, bandwidth: (rate, origin), buffer, memory } = plan;
    let mut canvas =
        Canvas::titled(WIDTH, &format!("Predicted overlap of compute and I/O: {name}"));
    let length = |pass: &Range<f64>| seconds_text(pass.end - pass.start);
    let mut facts = vec![format!("Prefill {}", length(&schedule.prefill))];
    facts.extend(schedule.tokens.last().map(|token| format!("{} a token", length(token))));
    facts.push(format!("storage {:.0} MB/s ({origin})", rate / 1e6));
    facts.push(format!("buffer {}", bytes(buffer)));
    facts.extend(memory.map(|size| format!("memory {}", bytes(size))));
    canvas.caption(&facts.join(" · "));

    let tokens = schedule.tokens.iter().map(|token| ("Decode".to_owned(), token.clone()));
    let passes: Vec<_> =
        [("Prefill".into(), schedule.prefill.clone())].into_iter().chain(tokens).collect();
    let mut draw = |subject: &str, time: Range<f64>, bands| {
        let mut timeline = canvas.timeline(time.clone(), bands);
        overlap::lanes(&mut timeline, subject, &schedule.overlap, &time);
        timeline.finish();
    };
    let subject = match schedule.tokens.len() {
        _ if !window.is_whole() => "The chosen time".into(),
        0 => "Prefill".into(),
        tokens => format!("Prefill and {tokens} tokens"),
    };
    draw(&subject, window.of(0.0..schedule.end())?, phases::bands(&passes));
    if let Some(token) = schedule.tokens.last().filter(|it| window.is_whole() && !it.is_empty()) {
        draw("The last token alone", token.clone(), Vec::new());
    }
    canvas.caption(
        "All figures are modelled, from the plan's compute times and a constant bandwidth.",
    );
    Ok(canvas.finish())
}
