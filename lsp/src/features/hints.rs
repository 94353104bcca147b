//! A few characters at the end of each costly line, and of each line that opens a zone.

use super::View;
use crate::{figures::Placed, settings::Metric};
use memlens_report::wording::{inlay_hint, zone_hint};
use memlens_rows::{Detail, Measures};
use std::collections::BTreeMap;
use tower_lsp_server::ls_types::{InlayHint, InlayHintLabel, Range};

pub fn hints(view: &View<'_>, range: Range) -> Vec<InlayHint> {
    let lines = range.start.line as usize..=range.end.line as usize;
    let mut zones = BTreeMap::<_, u64>::new();
    for (line, is_stale, zone) in view.figures.placed_zones() {
        let total = zones.entry((line, is_stale)).or_default();
        *total = total.saturating_add(zone.total_ns);
    }
    let zones = zones.into_iter().filter(|((line, _), _)| lines.contains(line));
    let zones = zones.map(|((line, is_stale), total_ns)| (line, zone_hint(total_ns, is_stale)));
    let costly = view.figures.costly_within(range);
    // One hint a line: the later one, of memory, takes the place of a zone's.
    let labels: BTreeMap<_, _> =
        zones.chain(costly.map(|placed| (placed.line, label(view, &placed)))).collect();
    let hint = |(line, label)| InlayHint {
        position: view.range_of(line).end,
        label: InlayHintLabel::String(label),
        padding_left: Some(true),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_right: None,
        data: None,
    };
    labels.into_iter().map(hint).collect()
}

pub(super) fn label(view: &View<'_>, placed: &Placed<'_>) -> String {
    let (row, shows_cost) = (placed.row.measures_once(), view.settings.metric == Metric::Cost);
    let Measures { counts, cost_ns, pattern, .. } = *row.charged();
    // "stale" takes the pattern's place, since editors give all servers few characters a line.
    let (cost_ns, pattern) = (cost_ns.filter(|_| shows_cost), pattern.filter(|_| !placed.is_stale));
    let mut bare = Measures { counts, cost_ns, pattern, ..Measures::default() };
    bare.detail.total_cost_ns = row.detail.total_cost_ns.filter(|_| shows_cost);
    if shows_cost {
        let Detail { fault_ns, locked_ns, forwarding_ns, .. } = row.charged().detail;
        bare.detail = Detail { fault_ns, locked_ns, forwarding_ns, ..bare.detail };
    }
    bare.detail.faults = row.detail.faults;
    let label = inlay_hint(&bare);
    if placed.is_stale { format!("{label} stale") } else { label }
}
