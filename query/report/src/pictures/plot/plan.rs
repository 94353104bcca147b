//! The predicted overlap of a plan, of either kind.

use super::window::Window;
use super::{overlap, phases};
use crate::error::Result;
use crate::overlap::Schedule;
use crate::pictures::canvas::Canvas;
use crate::pictures::chart::WIDTH;
use crate::wording::{bytes, seconds_text};
use std::ops::Range;

/// A plan, played through.
pub struct Played {
    pub schedule: Schedule,
    /// In bytes a second, and where that figure is from.
    pub bandwidth: (f64, &'static str),
    pub buffer: u64,
    pub memory: Option<u64>,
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
