//! A few characters at the end of each costly line.

use super::View;
use crate::{figures::Placed, settings::Metric};
use memlens_query::wording::inlay_hint;
use memlens_store::rows::Measures;
use tower_lsp_server::ls_types::{InlayHint, InlayHintLabel, Range};

pub fn hints(view: &View<'_>, range: Range) -> Vec<InlayHint> {
    let lines = range.start.line as usize..=range.end.line as usize;
    let hint = |placed: Placed<'_>| InlayHint {
        position: view.range_of(placed.line).end,
        label: InlayHintLabel::String(label(view, &placed)),
        padding_left: Some(true),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_right: None,
        data: None,
    };
    view.figures
        .costly(view.settings)
        .filter(|placed| lines.contains(&placed.line))
        .map(hint)
        .collect()
}

fn label(view: &View<'_>, placed: &Placed<'_>) -> String {
    let Measures { loads, stores, cost_ns, pattern, .. } = placed.row.measures;
    let cost_ns = cost_ns.filter(|_| view.settings.metric == Metric::Cost);
    // "stale" takes the pattern's place, since editors give all servers few characters a line.
    let pattern = pattern.filter(|_| !placed.is_stale);
    let label = inlay_hint(&Measures { loads, stores, cost_ns, pattern, ..Measures::default() });
    if placed.is_stale { format!("{label} stale") } else { label }
}
