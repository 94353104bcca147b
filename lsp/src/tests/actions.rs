use super::*;
use crate::{
    features::actions,
    text::{Encoding, Text},
};
use tower_lsp_server::ls_types::CodeActionOrCommand;

const GATHER: &str = "\
long gather(const long *table, const int *index, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) { // é😀
        sum += table[index[i]];
    }
    return sum;
}
";

fn actions_on(editor: &mut Editor, line: u32) -> Vec<CodeActionOrCommand> {
    let at = Position::new(line, 9);
    editor.workspace.view(&editor.uri("walk.c"), |view| actions(view, Range::new(at, at))).unwrap()
}

#[test]
fn an_exposed_miss_gets_a_prefetch_where_its_line_is_now() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("walk.c"), 0);
    let mut load = row(3, 100_000_000, Pattern::Indirect, Some(Finding::ExposedMisses));
    let (iterations, loop_ns) = (Some(1_000_000), Some(110_000_000));
    let (latency_ns, overlap, trips) = (100.0, 1.0, Some(1e6));
    let pace =
        Pace { latency_ns, overlap, iterations, trips, loop_ns, lines: 1, ..Pace::default() };
    let measures = &mut load.measures;
    measures.counts = Some(Counts { loads: 2_000_000, stores: 0 });
    (measures.l2_misses, measures.llc_misses) = (iterations, iterations);
    (measures.time_ns, measures.detail.pace) = (loop_ns, Some(pace.into()));
    (recording.files[0].text, recording.project_lines) = (Some(GATHER.into()), vec![load]);
    recording.write(&editor.store());
    let now = format!("// unsaved\n{GATHER}").replace('\n', "\r\n");
    editor.open("walk.c", &now);
    assert!(editor.hover("walk.c", 4).unwrap().contains("iterations ahead"));
    assert_eq!(actions_on(&mut editor, 3), []);

    let [CodeActionOrCommand::CodeAction(action)] = &actions_on(&mut editor, 4)[..] else {
        panic!("one edit")
    };
    let mut text = Text::new(&now);
    let edits = &action.edit.as_ref().unwrap().changes.as_ref().unwrap()[&editor.uri("walk.c")];
    for edit in edits.iter().rev() {
        assert!(!edit.new_text.replace("\r\n", "").contains('\n'));
        text.replace(edit.range, &edit.new_text, Encoding::Utf16);
    }
    let patched = text.lines().join("\n");
    let (before, after) = patched.split_once("__builtin_prefetch(").unwrap();
    assert!(
        before.contains("i++) { // é😀\n") && after.contains("sum += table[index[i]];"),
        "{patched}"
    );

    editor.edit((4, 8), (4, 9), "S");
    let [CodeActionOrCommand::Command(command)] = &actions_on(&mut editor, 4)[..] else {
        panic!("one command")
    };
    assert_eq!(command.command, crate::arguments::RECORD);
}
