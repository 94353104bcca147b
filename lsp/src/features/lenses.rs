//! A line of totals above each costly function.

use super::View;
use crate::{
    arguments,
    definitions::Definition,
    figures::{calls_much, is_costly, whole_weight},
};
use memlens_report::wording::{count, duration, percent};
use serde_json::json;
use tower_lsp_server::ls_types::{CodeLens, Command};

/// A lens leads to its function's costliest line.
pub fn lenses(view: &View<'_>) -> Vec<CodeLens> {
    let figures = view.figures;
    let lens = |definition: &Definition| {
        let (line, _) = figures.tracker.position(definition.line)?;
        let weight = |line: &&usize| whole_weight(&figures.rows[line], &figures.run, view.settings);
        let remaining =
            definition.lines.iter().filter(|&&line| figures.tracker.position(line).is_some());
        let (costliest, _) = figures.tracker.position(*remaining.max_by_key(weight)?)?;
        let target = json!({"uri": view.uri, "range": view.range_of(costliest)});
        let title = match definition.identifier {
            Some(_) => summary(view, definition),
            None => format!("{:.60} · {}", definition.function, summary(view, definition)),
        };
        let command = Command::new(title, arguments::SHOW.into(), Some(vec![target]));
        Some(CodeLens { range: view.range_of(line), command: Some(command), data: None })
    };
    let threshold = view.settings.function_threshold.unwrap_or(view.settings.threshold);
    let costly = |found: &&Definition| {
        is_costly(&found.totals, &figures.run, view.settings, threshold)
            || calls_much(found.total_cost_ns, &figures.run, view.settings, threshold)
    };
    figures.definitions().iter().filter(costly).filter_map(lens).collect()
}

/// `780 ms · 58 % of memory cost · 4.19 M accesses`
pub(super) fn summary(view: &View<'_>, definition: &Definition) -> String {
    let Definition { totals, lines, total_cost_ns, .. } = definition;
    let mut parts = Vec::new();
    if let Some(cost @ 1..) = totals.cost_ns {
        let whole = view.figures.run.totals.cost_ns.unwrap_or(cost);
        parts.push(format!("{} · {} of memory cost", duration(cost), percent(cost, whole)));
    }
    parts.extend(total_cost_ns.map(|total| format!("{} with callees", duration(total))));
    let noun = if totals.accesses() == 1 { "access" } else { "accesses" };
    parts.push(format!("{} {noun}", count(totals.accesses())));
    if lines
        .iter()
        .any(|&line| view.figures.tracker.position(line).is_none_or(|(_, is_stale)| is_stale))
    {
        parts.push("stale".into());
    }
    parts.join(" · ")
}
