//! The predicted overlap of a plan, of either kind.

use super::figures::{size_text, time_text};
use super::{Window, overlap, phases};
use crate::commands::plan::{io::read, recorded};
use crate::render::chart::Figure;
use anyhow::{Context, Result, bail, ensure};
use memlens_plan::streaming;
use memlens_report::overlap::Schedule;
use std::ops::Range;
use std::path::Path;

/// For a plan that does not say what it was made for.
const USUAL_BANDWIDTH: f64 = 1e9;

pub fn picture(path: &Path, bandwidth: Option<u64>, window: Window) -> Result<String> {
    let text = read(path)?;
    let rate = |own: Option<f64>| match (bandwidth, own.filter(|&rate| rate >= 1.0)) {
        (Some(given), _) => (given as f64, "given"),
        (None, Some(own)) => (own, "as planned"),
        (None, None) => (USUAL_BANDWIDTH, "assumed; see --bandwidth"),
    };
    let (schedule, (rate, origin), buffer, memory) = if text.contains("\"memlens_read_plan\"") {
        let plan = recorded::parse(path, &text)?;
        let rate = rate(plan.bandwidth_bytes_per_s.map(|rate| rate as f64));
        (Schedule::of_steps(&plan, rate.0), rate, plan.window_bytes, plan.memory_bytes)
    } else {
        let checked = streaming::check(&text, None, None, None)
            .with_context(|| format!("{} is not a plan from `memlens plan io`", path.display()))?;
        if let Some(chunk) = checked.table.untimed() {
            bail!(
                "{} has no compute time for {chunk}. Make a plan with `memlens plan io --cmt FILE --profile FILE`",
                path.display()
            );
        }
        let Some(plan) = &checked.plan else {
            bail!("{} cannot be played through. {}", path.display(), checked.problems.join(" "));
        };
        let rate =
            rate(checked.table.metadata.get("bandwidth_bytes_per_s").and_then(|it| it.as_f64()));
        (Schedule::of_groups(&checked.table, plan, rate.0), rate, checked.buffer, checked.memory)
    };
    let end = schedule.tokens.last().unwrap_or(&schedule.prefill).end;
    ensure!(end > 0.0 && end.is_finite(), "{} has no reads with times", path.display());

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut figure = Figure::new(&format!("Predicted overlap of compute and I/O: {name}"));
    let length = |pass: &Range<f64>| time_text((pass.end - pass.start) * 1e9);
    let mut facts = vec![format!("Prefill {}", length(&schedule.prefill))];
    facts.extend(schedule.tokens.last().map(|token| format!("{} a token", length(token))));
    facts.push(format!("storage {:.0} MB/s ({origin})", rate / 1e6));
    facts.push(format!("buffer {}", size_text(buffer as f64)));
    facts.extend(memory.map(|bytes| format!("memory {}", size_text(bytes as f64))));
    figure.caption(&facts.join(" · "));

    let tokens = schedule.tokens.iter().map(|token| ("Decode".to_owned(), token.clone()));
    let passes: Vec<_> =
        [("Prefill".into(), schedule.prefill.clone())].into_iter().chain(tokens).collect();
    let mut draw = |subject: &str, time: Range<f64>, bands| {
        let mut timeline = figure.timeline(time.clone(), bands);
        overlap::lanes(&mut timeline, subject, &schedule.overlap, &time);
        timeline.finish();
    };
    let subject = match schedule.tokens.len() {
        _ if !window.is_whole() => "The chosen time".into(),
        0 => "Prefill".into(),
        tokens => format!("Prefill and {tokens} tokens"),
    };
    draw(&subject, window.of(0.0..end)?, phases::bands(&passes));
    if let Some(token) = schedule.tokens.last().filter(|it| window.is_whole() && !it.is_empty()) {
        draw("The last token alone", token.clone(), Vec::new());
    }
    figure.caption(
        "All figures are modelled, from the plan's compute times and a constant bandwidth.",
    );
    Ok(figure.finish())
}
