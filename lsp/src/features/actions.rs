//! Code actions. They appear only where there is something to do, since editors mark each line
//! that has one.

use super::View;
use crate::commands;
use serde_json::json;
use tower_lsp_server::ls_types::{CodeActionOrCommand, Command, Range};

pub fn actions(view: &View<'_>, range: Range) -> Vec<CodeActionOrCommand> {
    let lines = range.start.line as usize..=range.end.line as usize;
    let mut actions = Vec::new();
    if view.figures.costly().any(|placed| placed.is_stale && lines.contains(&placed.line)) {
        let arguments = Some(vec![json!({"textDocument": {"uri": view.uri}})]);
        let title = "memlens: record again…".into();
        actions.push(Command::new(title, commands::RECORD.into(), arguments).into());
    }
    actions
}
