//! Code actions. They appear only where there is something to do, since editors mark each line
//! that has one.

use super::View;
use crate::{arguments, document::path_of, figures::Placed};
use memlens_plan::prefetch::{Edit, Prefetch, Verdict, advise, fixes};
use memlens_report::wording::fix_title;
use memlens_rows::{Machine, Measures};
use serde_json::json;
use tower_lsp_server::ls_types::*;

pub fn actions(view: &View<'_>, range: Range) -> Vec<CodeActionOrCommand> {
    let costly = view.figures.costly_within(range);
    let (stale, fresh): (Vec<_>, Vec<_>) = costly.partition(|placed| placed.is_stale);
    let mut actions = Vec::from_iter(fresh.iter().filter_map(|placed| prefetch(view, placed)));
    if !stale.is_empty() {
        let arguments = Some(vec![json!({"textDocument": {"uri": view.uri}})]);
        let title = "memlens: record again…".into();
        actions.push(Command::new(title, arguments::RECORD.into(), arguments).into());
    }
    actions
}

/// The prefetch that `memlens plan` advises for a line.
pub(super) fn advice(view: &View<'_>, measures: &Measures) -> Option<Prefetch> {
    measures.detail.pace.as_ref()?;
    match advise(measures, &Machine::of_run(&view.figures.run.info)) {
        Verdict::Prefetch(advice) => Some(advice),
        _ => None,
    }
}

/// The edit is made for the text as it is now, so it is safe whatever has changed in the loop.
fn prefetch(view: &View<'_>, placed: &Placed<'_>) -> Option<CodeActionOrCommand> {
    let advice = advice(view, placed.row.measures()).filter(|_| view.figures.file.is_project)?;
    let text = view.text.lines().join("\n");
    let fix = fixes(&path_of(view.uri)?, &text, &[(placed.line as u32 + 1, advice)]).pop()?.ok()?;
    let position = |offset: usize| {
        let before = &text[..offset];
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = before.matches('\n').count() as u32;
        Position::new(line, view.abilities.encoding.width(&before[start..]))
    };
    let edit = |Edit { range, text, .. }: &Edit| TextEdit {
        range: Range::new(position(range.start), position(range.end)),
        new_text: text.replace('\n', view.text.newline()),
    };
    let changes = [(view.uri.clone(), fix.edits.iter().map(edit).collect())];
    Some(CodeActionOrCommand::CodeAction(CodeAction {
        title: fix_title(&advice),
        kind: Some(CodeActionKind::QUICKFIX),
        edit: Some(WorkspaceEdit::new(changes.into())),
        ..CodeAction::default()
    }))
}
