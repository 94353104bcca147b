//! The hover of a line, and of a function's name.

use super::{View, lenses::summary, markup::Markup};
use crate::{
    definitions::{Definition, mentions},
    figures::weight,
    tracking::Origin,
};
use memlens_query::wording::{count, duration, inlay_hint, percent};
use memlens_store::{Run, Totals};
use std::{cmp::Reverse, time::SystemTime};
use tower_lsp_server::ls_types::{Hover, HoverContents, Position};

const COSTLIEST_LINES: usize = 3;

pub fn hover(view: &View<'_>, position: Position) -> Option<Hover> {
    let line = position.line as usize;
    let origin = view.figures.tracker.origin(line)?;
    let mut markup = Markup::new(view.abilities.plain_text_only);
    match definition_at(view, origin, position) {
        Some(definition) => describe_function(view, definition, &mut markup),
        None => describe_line(view, origin, &mut markup)?,
    }
    Some(Hover {
        contents: HoverContents::Markup(markup.finish()),
        range: Some(view.range_of(line)),
    })
}

fn describe_line(view: &View<'_>, origin: Origin, markup: &mut Markup) -> Option<()> {
    let measures = &view.figures.rows.get(&origin.line)?.measures;
    let explanation = view.explain(measures);
    if origin.is_stale {
        markup.line("Edited since the recording, so these figures are stale. Record again.");
    }
    markup.bold(&explanation.headline);
    let change = change(view, origin.line, Totals::of([measures]));
    let lines = [Some(explanation.figures), explanation.levels];
    let lines = lines.iter().flatten().chain(&explanation.data).chain(&change);
    lines.chain(&explanation.finding).for_each(|line| markup.line(line));
    markup.italic(&format!("{} · {}", explanation.provenance, when(&view.figures.run)));
    Some(())
}

fn definition_at<'a>(
    view: &View<'a>,
    origin: Origin,
    position: Position,
) -> Option<&'a Definition> {
    let text = &view.text.lines()[position.line as usize];
    let cursor = view.abilities.encoding.offset(text, position.character);
    view.figures.definitions().iter().filter(|found| found.line == origin.line).find(|found| {
        mentions(text, &found.identifier)
            .any(|at| (at..at + found.identifier.len()).contains(&cursor))
    })
}

fn describe_function(view: &View<'_>, definition: &Definition, markup: &mut Markup) {
    let figures = view.figures;
    markup.bold(&definition.function);
    markup.line(&summary(view, definition));
    let placed =
        |line: &usize| Some((figures.tracker.position(*line)?, &figures.rows[line].measures));
    let mut lines: Vec<_> = definition.lines.iter().filter_map(placed).collect();
    lines.sort_by_key(|(_, measures)| {
        Reverse(weight(&Totals::of([*measures]), &figures.run, view.settings))
    });
    for ((line, is_stale), measures) in lines.into_iter().take(COSTLIEST_LINES) {
        let stale = if is_stale { " (stale)" } else { "" };
        markup.line(&format!("Line {}: {}{stale}", line + 1, inlay_hint(measures)));
    }
    markup.italic(&format!("Costs modelled · {}", when(&figures.run)));
}

/// `Since run 6: cost 1.2 s → 780 ms (−35 %) · same accesses`
fn change(view: &View<'_>, line: usize, now: Totals) -> Option<String> {
    let baseline = view.figures.baseline.as_ref()?;
    let before = baseline.totals(view.catalog?, line)?;
    let compare = |what: &str, before: u64, now: u64, show: fn(u64) -> String| {
        let sign = if now < before { '−' } else { '+' };
        let (from, to) = (show(before), show(now));
        match before {
            _ if before == now => format!("same {what}"),
            0 => format!("{what} {from} → {to}"),
            _ => format!("{what} {from} → {to} ({sign}{})", percent(now.abs_diff(before), before)),
        }
    };
    let cost =
        before.cost_ns.zip(now.cost_ns).map(|(before, now)| compare("cost", before, now, duration));
    let accesses = compare("accesses", before.accesses(), now.accesses(), count);
    let is_alike = baseline.run.info.command == view.figures.run.info.command;
    let caveat = if is_alike { "" } else { ", of another command" };
    let parts = Vec::from_iter(cost.into_iter().chain([accesses])).join(" · ");
    Some(format!("Since {}{caveat}: {parts}", name(&baseline.run)))
}

fn name(run: &Run) -> String {
    match &run.info.name {
        Some(name) => format!("run {} ({name})", run.id),
        None => format!("run {}", run.id),
    }
}

/// `run 7, 2 min ago`
fn when(run: &Run) -> String {
    if run.info.started_unix_ns == 0 {
        return name(run);
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let age = match now - run.info.started_unix_ns / 1_000_000_000 {
        ..60 => "just now".to_owned(),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    };
    format!("{}, {age}", name(run))
}
