//! The hover of an expression, of a line, and of a function's name.

use super::{View, actions::advice, lenses::summary, markup::Markup};
use crate::{
    definitions::{Definition, mentions},
    expressions::{part_at, respaced},
    figures::whole_weight,
    overview::{name, when},
    tracking::Origin,
};
use itertools::Itertools;
use memlens_plan::prefetch::Verdict;
use memlens_report::wording::{
    caller_lines, count, data_lines, duration, fault_lines, inlay_hint, percent, verdict_text,
    zone_figures,
};
use memlens_rows::{Detail, Measures, Totals};
use std::cmp::Reverse;
use tower_lsp_server::ls_types::{Hover, HoverContents, Position, Range};

const COSTLIEST_LINES: usize = 3;
/// Its arguments, its return address and its result.
const ACCESSES_OF_A_CALL: u64 = 8;
/// A line is about its data if that costs so many times what the line does.
const DATA_OUTWEIGHS: u64 = 10;
const ZONES_OF_A_LINE: usize = 5;

/// The part of a line that the cursor is in.
struct Expression<'a> {
    text: &'a str,
    range: Range,
    measures: Measures,
}

pub fn hover(view: &View<'_>, position: Position) -> Option<Hover> {
    let line = position.line as usize;
    let origin = view.figures.tracker.origin(line)?;
    let mut markup = Markup::new(view.abilities.plain_text_only);
    let mut range = view.range_of(line);
    if let Some(definition) = definition_at(view, origin, position) {
        describe_function(view, definition, &mut markup);
    } else {
        // The columns know only the line's own instructions.
        let is_call = view.figures.rows.get(&origin.line).is_some_and(|row| {
            let row = row.measures();
            Totals::of([row.explained()]).waited_ns() / 2 > Totals::of([row]).waited_ns()
        });
        let expression = (!is_call).then(|| expression_at(view, origin, position)).flatten();
        range = expression.as_ref().map_or(range, |expression| expression.range);
        describe_line(view, origin, expression, &mut markup)?;
    }
    Some(Hover { contents: HoverContents::Markup(markup.finish()), range: Some(range) })
}

fn describe_line(
    view: &View<'_>,
    origin: Origin,
    expression: Option<Expression<'_>>,
    markup: &mut Markup,
) -> Option<()> {
    let mut provenance = None;
    let row = view.figures.rows.get(&origin.line);
    if let Some(lines) = row.and_then(|row| mere_allocation(view, row.measures())) {
        lines.iter().take(1).for_each(|headline| markup.bold(headline));
        lines.iter().skip(1).for_each(|line| markup.line(line));
        provenance = Some("Accesses sampled, cost modelled".to_owned());
    } else if let Some(row) = row {
        let part = expression.as_ref().map(|expression| &expression.measures);
        let explanation = view.explain(part.unwrap_or(row.measures()));
        expression.iter().for_each(|expression| markup.code(expression.text));
        markup.bold(&explanation.headline);
        // Data is known by line, so it follows the line's own headline.
        let whole = part.map(|_| view.explain(row.measures())).into_iter().flat_map(|whole| {
            [format!("Whole line: {}", whole.headline)].into_iter().chain(whole.data)
        });
        let change = change(view, origin.line, row.measures(), part.is_some());
        let lines = explanation.details().chain(&explanation.finding).cloned().chain(whole);
        let advice = advice(view, row.measures()).map(Verdict::Prefetch);
        let advice = advice.map(|verdict| verdict_text(&verdict, row.measures()));
        let faults = part.and(row.measures().detail.faults.as_deref());
        let lines = lines.chain(faults.into_iter().flat_map(fault_lines));
        lines.chain(advice).chain(change).for_each(|line| markup.line(&line));
        provenance = Some(explanation.provenance);
    }
    let zones = view.figures.zones.iter().filter(|zone| zone.line as usize == origin.line + 1);
    let mut zones = Vec::from_iter(zones);
    zones.sort_by_key(|zone| Reverse(zone.total_ns));
    for zone in zones.iter().take(ZONES_OF_A_LINE) {
        markup.line(&zone_figures(zone));
        provenance.get_or_insert_with(|| "Times measured".into());
    }
    if zones.len() > ZONES_OF_A_LINE {
        markup.line(&format!("and {} shorter zones", zones.len() - ZONES_OF_A_LINE));
    }
    markup.italic(&format!("{} · {}", provenance?, when(&view.figures.run)));
    if origin.is_stale {
        markup.lead_with("Edited since the recording, so these figures are stale. Record again.");
    }
    Some(())
}

/// A line that does little but allocate is about its data, not about its own few accesses.
fn mere_allocation(view: &View<'_>, measures: &Measures) -> Option<Vec<String>> {
    let allocation = measures.detail.allocation.as_ref()?;
    let accesses = measures.accesses();
    let is_mere = accesses <= allocation.blocks.max(1).saturating_mul(ACCESSES_OF_A_CALL)
        && measures.explained().cost_ns.unwrap_or(0)
            <= allocation.cost_ns.unwrap_or(0).saturating_add(allocation.fault_ns) / DATA_OUTWEIGHS;
    let detail = Detail { allocation: Some(allocation.clone()), ..Detail::default() };
    is_mere.then(|| data_lines(&detail, view.figures.run.totals.cost_ns.unwrap_or(0)))
}

/// The columns of an edited line mean nothing.
fn expression_at<'a>(
    view: &View<'a>,
    origin: Origin,
    position: Position,
) -> Option<Expression<'a>> {
    let (figures, encoding) = (view.figures, view.abilities.encoding);
    let now = &view.text.lines()[position.line as usize];
    let then = &figures.tracker.recorded().lines()[origin.line];
    let cursor = encoding.offset(now, position.character);
    if origin.is_stale {
        return None;
    }
    let parts =
        view.catalog?.columns(figures.run.id, figures.file.id, origin.line as u32 + 1).ok()?;
    let (part, bytes) = part_at(then, &parts, respaced(now, cursor, then)?)?;
    let start = respaced(then, bytes.start, now)?;
    let end = now[..respaced(then, bytes.end, now).unwrap_or(now.len())].trim_end().len();
    let at = |offset: usize| Position::new(position.line, encoding.width(&now[..offset]));
    (start..end).contains(&cursor).then(|| Expression {
        text: &now[start..end],
        range: Range::new(at(start), at(end)),
        measures: part.measures.clone(),
    })
}

fn definition_at<'a>(
    view: &View<'a>,
    origin: Origin,
    position: Position,
) -> Option<&'a Definition> {
    let text = &view.text.lines()[position.line as usize];
    let cursor = view.abilities.encoding.offset(text, position.character);
    view.figures.definitions().iter().filter(|found| found.line == origin.line).find(|found| {
        found.identifier.as_ref().is_some_and(|name| {
            mentions(text, name).any(|at| (at..at + name.len()).contains(&cursor))
        })
    })
}

fn describe_function(view: &View<'_>, definition: &Definition, markup: &mut Markup) {
    let figures = view.figures;
    markup.bold(&definition.function);
    markup.line(&summary(view, definition));
    let rows = definition.lines.iter().map(|line| &figures.rows[line]);
    let costliest = rows.max_by_key(|row| row.totals.cost_ns);
    let placed = |line: &usize| Some((figures.tracker.position(*line)?, &figures.rows[line]));
    let mut lines: Vec<_> = definition.lines.iter().filter_map(placed).collect();
    lines.sort_by_key(|(_, row)| Reverse(whole_weight(row, &figures.run, view.settings)));
    for ((line, is_stale), row) in lines.into_iter().take(COSTLIEST_LINES) {
        let stale = if is_stale { " (stale)" } else { "" };
        markup.line(&format!("Line {}: {}{stale}", line + 1, inlay_hint(row.measures())));
    }
    if let Some(row) = costliest.filter(|row| !row.measures().detail.callers.is_empty()) {
        markup.line("Its costliest line, by caller:");
        caller_lines(row.measures()).for_each(|line| markup.line(&line));
    }
    markup.italic(&format!("Costs modelled · {}", when(&figures.run)));
}

/// A line's figures in two runs, with as much of its callees as its hover has, if both runs know them.
fn comparable(rows: [&Measures; 2]) -> [Totals; 2] {
    let have_stacks = rows.iter().all(|row| row.detail.library_cost_ns.is_some());
    let is_total = rows[1].detail.total.as_deref() == Some(rows[1].explained());
    rows.map(|row| {
        let total = row.detail.total.as_deref().filter(|_| is_total);
        Totals::of([if have_stacks { total.unwrap_or(row.charged()) } else { row }])
    })
}

/// `Since run 6: cost 1.2 s → 780 ms (−35 %) · same accesses`
fn change(view: &View<'_>, line: usize, now: &Measures, is_for_part: bool) -> Option<String> {
    let baseline = view.figures.baseline.as_ref()?;
    let [before, now] = comparable([&baseline.measures(view.catalog?, line)?, now]);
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
    let parts = cost.into_iter().chain([accesses]).join(" · ");
    let since = if is_for_part { "Whole line since" } else { "Since" };
    Some(format!("{since} {}{caveat}: {parts}", name(&baseline.run)))
}
