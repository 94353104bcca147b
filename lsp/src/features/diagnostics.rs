//! Findings as diagnostics. An edit may be the remedy, so a stale line has none.

use super::View;
use crate::{figures::Placed, settings::Diagnostics};
use memlens_store::rows::Finding;
use std::path::Path;
use tower_lsp_server::ls_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location,
};

pub fn diagnostics(view: &View<'_>) -> Vec<Diagnostic> {
    let diagnose = |placed: Placed<'_>| {
        let finding = placed.row.measures.detail.finding.as_ref();
        let severity = match (view.settings.diagnostics, finding) {
            (Diagnostics::Off, _) | (Diagnostics::Findings, None) => return None,
            (_, Some(_)) => DiagnosticSeverity::INFORMATION,
            (Diagnostics::Figures, None) => DiagnosticSeverity::HINT,
        };
        let explanation = view.explain(&placed.row.measures);
        let detail = explanation.finding.unwrap_or(explanation.figures);
        Some(Diagnostic {
            range: view.range_of(placed.line),
            severity: Some(severity),
            source: Some("memlens".into()),
            message: format!("{}\n{detail}", explanation.headline),
            related_information: finding
                .and_then(|finding| other_side(view, finding))
                .map(|other| vec![other]),
            ..Diagnostic::default()
        })
    };
    view.figures
        .costly(view.settings)
        .filter(|placed| !placed.is_stale)
        .filter_map(diagnose)
        .collect()
}

/// The other thread's line, if it is in this document, whose edits are known.
fn other_side(view: &View<'_>, finding: &Finding) -> Option<DiagnosticRelatedInformation> {
    let (Finding::FalseSharing { other } | Finding::TrueSharing { other }) = finding else {
        return None;
    };
    let (file, line) = other.as_ref()?.rsplit_once(':')?;
    let (line, _) = view.figures.tracker.position(line.parse::<usize>().ok()?.checked_sub(1)?)?;
    Path::new(&view.figures.file.path).ends_with(file).then(|| DiagnosticRelatedInformation {
        location: Location::new(view.uri.clone(), view.range_of(line)),
        message: "The other thread's access".into(),
    })
}
