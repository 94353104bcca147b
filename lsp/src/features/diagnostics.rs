//! Findings as diagnostics. An edit may be the remedy, so a stale line has no finding.

use super::{View, hints, lenses};
use crate::{figures::Placed, settings::Diagnostics};
use memlens_report::wording::{object_text, zone_figures};
use memlens_rows::{DataUse, Finding, Measures};
use memlens_store::Scope;
use std::collections::HashSet;
use tower_lsp_server::ls_types::{Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity};

pub fn diagnostics(view: &View<'_>) -> Vec<Diagnostic> {
    let figures = view.figures;
    if view.settings.diagnostics == Diagnostics::Off {
        return Vec::new();
    }
    let mut all: Vec<_> = figures.notable().filter_map(|placed| finding(view, &placed)).collect();
    if view.settings.diagnostics == Diagnostics::Figures {
        let found: HashSet<_> =
            all.iter().map(|finding| finding.range.start.line as usize).collect();
        let lines = figures.costly().filter(|placed| !found.contains(&placed.line));
        let lines = lines.map(|placed| {
            let explanation = view.explain(placed.row.measures());
            if placed.is_stale {
                (placed.line, hints::label(view, &placed))
            } else {
                (placed.line, format!("{}\n{}", explanation.headline, explanation.figures))
            }
        });
        let functions = lenses::lenses(view).into_iter();
        let functions = functions
            .filter_map(|lens| Some((lens.range.start.line as usize, lens.command?.title)));
        let zones = figures.placed_zones().filter(|&(_, is_stale, _)| !is_stale);
        let zones = zones.map(|(line, _, zone)| (line, zone_figures(zone)));
        let hint = |(line, message)| diagnostic(view, line, DiagnosticSeverity::HINT, message);
        all.extend(lines.chain(functions).chain(zones).map(hint));
    }
    all
}

fn diagnostic(
    view: &View<'_>,
    line: usize,
    severity: DiagnosticSeverity,
    message: String,
) -> Diagnostic {
    Diagnostic {
        range: view.range_of(line),
        severity: Some(severity),
        source: Some("memlens".into()),
        message,
        ..Diagnostic::default()
    }
}

fn finding(view: &View<'_>, placed: &Placed<'_>) -> Option<Diagnostic> {
    let measures = placed.row.measures();
    let finding = measures.detail.finding.as_ref().filter(|_| !placed.is_stale)?;
    let explanation = view.explain(measures);
    let message = format!("{}\n{}", explanation.headline, explanation.finding?);
    let related =
        Vec::from_iter(other_side(view, finding).into_iter().chain(origins(view, measures)));
    Some(Diagnostic {
        related_information: (!related.is_empty()).then_some(related),
        ..diagnostic(view, placed.line, DiagnosticSeverity::INFORMATION, message)
    })
}

/// Where the line's data is allocated or declared.
fn origins(view: &View<'_>, measures: &Measures) -> Vec<DiagnosticRelatedInformation> {
    let origin = |DataUse { object, .. }: &DataUse| {
        let files = view.catalog?.files_at(object.file.as_ref()?).ok()?;
        let file = files.iter().find(|file| file.run == view.figures.run.id)?;
        let location = view.locate(file.id, object.line?)?;
        Some(DiagnosticRelatedInformation {
            location,
            message: format!("Data: {}", object_text(object)),
        })
    };
    measures.explained().detail.data.iter().filter_map(origin).collect()
}

/// A finding names the other thread's file without its directory. Of several such files, the one
/// that is meant has sharing on that line too, or is the only one with accesses there.
fn other_side(view: &View<'_>, finding: &Finding) -> Option<DiagnosticRelatedInformation> {
    let (name, line) = sharer(finding)?.as_ref()?.rsplit_once(':')?;
    let (catalog, run, line) = (view.catalog?, view.figures.run.id, line.parse().ok()?);
    let files = catalog.files_ending_with(name).ok()?.into_iter().filter(|file| file.run == run);
    let mut rows: Vec<_> =
        files.filter_map(|file| catalog.line(run, Scope::Project, file.id, line).ok()?).collect();
    if rows.len() > 1 {
        rows.retain(|row| row.measures.detail.finding.as_ref().and_then(sharer).is_some());
    }
    let [row] = &rows[..] else { return None };
    let location = view.locate(row.file?, line)?;
    Some(DiagnosticRelatedInformation { location, message: "The other thread's access".into() })
}

fn sharer(finding: &Finding) -> Option<&Option<String>> {
    match finding {
        Finding::FalseSharing { other } | Finding::TrueSharing { other } => Some(other),
        _ => None,
    }
}
