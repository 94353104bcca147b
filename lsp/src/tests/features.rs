use super::*;
use crate::{arguments, commands, features::lenses, hotspots::hotspots, text::Encoding};
use serde_json::json;
use tower_lsp_server::ls_types::Diagnostic;

pub fn published(editor: &mut Editor) -> Option<Vec<Diagnostic>> {
    editor.workspace.take_notices().into_iter().rev().find_map(|notice| match notice {
        Notice::Diagnostics(published) => Some(published.diagnostics),
        _ => None,
    })
}

#[test]
fn a_hover_explains_its_line_and_other_lines_are_silent() {
    let mut editor = Editor::with_run();
    let hover = editor.hover("walk.c", CHASE).unwrap();
    assert!(
        hover.starts_with("**Pointer chase · 800 ms · 80 % of memory cost**  \n1,000 loads"),
        "{hover}"
    );
    assert!(hover.contains("previous load") && hover.ends_with("run 1, just now*"), "{hover}");
    let with_data: Vec<_> =
        (0..20).filter(|&line| editor.hover("walk.c", line).is_some()).collect();
    assert_eq!(with_data, [CHEAP, STRIDED, CHASE]);
}

#[test]
fn hints_end_the_costly_lines_in_the_clients_units() {
    let mut editor = Editor::with_run();
    assert_eq!(editor.hints("walk.c"), ["5:27 200 ms strided", "6:33 800 ms chase"]);
    editor.workspace.abilities.encoding = Encoding::Utf8;
    assert_eq!(editor.hints("walk.c")[1], "6:36 800 ms chase");
}

#[test]
fn settings_apply_at_once_and_wrong_ones_are_refused() {
    let mut editor = Editor::with_run();
    editor.workspace.take_notices();
    editor.workspace.configure(&json!({"memlens": {"threshold": 50}}));
    assert_eq!(editor.workspace.take_notices(), [Notice::Refresh]);
    for wrong in [json!({"threshold": -1}), json!({"memlens": {"treshold": 5}}), json!({"run": []})]
    {
        editor.workspace.configure(&wrong);
        assert_eq!(editor.messages().len(), 1, "{wrong}");
    }
    editor.workspace.configure(&json!({"clangd": {"store": 1}}));
    assert_eq!(editor.hints("walk.c"), ["6:33 800 ms chase"]);
    editor.workspace.configure(&json!({"metric": "accesses"}));
    assert_eq!(editor.hints("walk.c")[0], "3:28 1,000 loads");
}

#[test]
fn figures_follow_edits_and_go_stale_and_come_back() {
    let mut editor = Editor::with_run();
    editor.edit((0, 0), (0, 0), "// one\r\n// two\r\n");
    assert_eq!(editor.hints("walk.c"), ["7:27 200 ms strided", "8:33 800 ms chase"]);
    editor.edit((8, 21), (8, 25), "prev");
    assert_eq!(editor.hints("walk.c")[1], "8:33 800 ms stale");
    assert!(editor.hover("walk.c", 8).unwrap().contains("stale"));
    editor.edit((8, 21), (8, 25), "next");
    editor.edit((7, 0), (8, 0), "");
    assert_eq!(editor.hints("walk.c"), ["7:33 800 ms chase"]);
    editor.edit((7, 0), (7, 0), "        sum += node->value;\n");
    assert_eq!(editor.hints("walk.c"), ["7:27 200 ms strided", "8:33 800 ms chase"]);
}

#[test]
fn a_file_that_was_edited_while_closed_is_aligned() {
    let mut editor = Editor::with_run();
    editor.workspace.close(&editor.uri("walk.c"));
    editor.save("walk.c", &SOURCE.replace("#include <list.h>\n", "").replace('\n', "\r\n"));
    assert_eq!(editor.hints("walk.c"), ["4:27 200 ms strided", "5:33 800 ms chase"]);
}

#[test]
fn the_change_since_the_previous_run_follows_the_line() {
    let mut editor = Editor::with_run();
    let mut other = Recording::of(editor.path("walk.c"), 100);
    other.info.command.push("--small".into());
    other.info.name = Some("*small*".into());
    other.write(&editor.store());

    let mut moved = Recording::of(editor.path("walk.c"), 600);
    moved.files[0].text = Some(format!("// new\n{SOURCE}"));
    moved.project_lines.iter_mut().for_each(|row| row.line = row.line.map(|line| line + 1));
    moved.write(&editor.store());
    let hover = editor.hover("walk.c", CHASE).unwrap();
    assert!(hover.contains("Since run 1: cost 800 ms → 600 ms (−25 %) · same accesses"), "{hover}");

    editor.workspace.configure(&json!({"run": 1, "baseline": "*small*"}));
    let hover = editor.hover("walk.c", CHASE).unwrap();
    assert!(
        hover.contains(r"Since run 2 (\*small\*), of another command: cost 100 ms → 800 ms"),
        "{hover}"
    );
}

#[test]
fn a_function_has_a_lens_and_a_hover_on_its_name() {
    let mut editor = Editor::with_run();
    let hover = editor.hover_at("walk.c", HEADING, 6).unwrap();
    let expected =
        "**walk**  \n1 s · 100 % of memory cost · 3,000 accesses  \nLine 7: 800 ms chase";
    assert!(hover.starts_with(expected), "{hover}");

    editor.edit((STRIDED, 0), (STRIDED + 1, 0), "");
    let [lens] = &editor.workspace.view(&editor.uri("walk.c"), lenses).unwrap()[..] else {
        panic!("one lens")
    };
    let command = lens.command.clone().unwrap();
    assert_eq!((lens.range.start.line, command.title.ends_with("stale")), (HEADING, true));
    assert_eq!(command.arguments.unwrap()[0]["range"]["start"]["line"], CHASE - 1);
}

#[test]
fn findings_are_diagnostics_until_their_line_is_edited() {
    let mut editor = Editor::with_run();
    let [finding] = &published(&mut editor).unwrap()[..] else { panic!("one diagnostic") };
    assert!(
        finding.range.start == Position::new(CHASE, 8) && finding.message.contains("Pointer chase")
    );
    editor.edit((0, 0), (0, 1), "");
    assert_eq!(published(&mut editor), None);
    editor.workspace.configure(&json!({"diagnostics": "figures"}));
    let lines =
        |all: Vec<Diagnostic>| Vec::from_iter(all.iter().map(|found| found.range.start.line));
    assert_eq!(lines(published(&mut editor).unwrap()), [CHASE, STRIDED, HEADING]);
    editor.edit((CHASE, 8), (CHASE, 8), "x");
    assert_eq!(published(&mut editor).unwrap()[1].message, "800 ms stale");
    editor.workspace.close(&editor.uri("walk.c"));
    assert_eq!(published(&mut editor), Some(Vec::new()));
}

#[test]
fn sharing_points_at_the_other_threads_line() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("walk.c"), 800);
    let other = Some(format!("walk.c:{}", CHEAP + 1));
    recording.project_lines[2].measures.detail.finding = Some(Finding::FalseSharing { other });
    recording.write(&editor.store());
    editor.open("walk.c", &format!("// new\n{SOURCE}"));
    let related = published(&mut editor).unwrap().remove(0).related_information.unwrap();
    assert_eq!(related[0].location.range.start.line, CHEAP + 1);
}

#[test]
fn hotspots_are_ranked_and_found_in_files_that_are_not_open() {
    let mut editor = Editor::new();
    Recording::of("/ci/job/src/walk.c", 800).write(&editor.store());
    editor.save("src/walk.c", &format!("// new\n{SOURCE}"));
    let uri = editor.uri("src/walk.c");
    let all = hotspots(&mut editor.workspace, None);
    assert_eq!(
        Vec::from_iter(all.iter().map(|spot| spot.range.start.line)),
        [CHASE + 1, STRIDED + 1]
    );
    let mut advance = |cursor| {
        let arguments = arguments::Arguments::parse(arguments::NEXT_HOTSPOT, &[cursor]).unwrap();
        let next = commands::advance(&mut editor.workspace, &arguments).unwrap();
        assert_eq!(next.uri, uri);
        next.range.start.line
    };
    for (from, to) in [(0, CHASE + 1), (CHASE + 1, STRIDED + 1), (STRIDED + 1, CHASE + 1)] {
        let position = json!({"line": from, "character": 0});
        assert_eq!(advance(json!({"textDocument": {"uri": uri}, "position": position})), to);
    }
    assert_eq!([(); 2].map(|()| advance(json!(null))), [STRIDED + 1, CHASE + 1]);

    editor.open("src/walk.c", &format!("// unsaved\n// too\n{SOURCE}"));
    assert_eq!(hotspots(&mut editor.workspace, None)[0].range.start.line, CHASE + 2);
}

#[test]
fn sharing_points_into_another_file_and_follows_its_edits() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("a/reader.c"), 800);
    for (id, path) in [(1, "walk.c"), (2, "idle/walk.c")] {
        let (id, path) = (FileId(id), editor.path(path).display().to_string());
        recording.files.push(SourceFile { id, path, ..recording.files[0].clone() });
    }
    let other = Some(format!("walk.c:{}", CHEAP + 1));
    recording.project_lines[2].measures.detail.finding = Some(Finding::TrueSharing { other });
    recording.project_lines[0].file = Some(FileId(1));
    recording.write(&editor.store());
    editor.save("walk.c", &format!("// saved\n{SOURCE}"));
    editor.save("idle/walk.c", SOURCE);
    let other_side = |editor: &mut Editor| {
        let related = published(editor).unwrap().remove(0).related_information.unwrap();
        assert_eq!(related[0].location.uri, editor.uri("walk.c"));
        related[0].location.range.start.line
    };
    editor.open("a/reader.c", SOURCE);
    assert_eq!(other_side(&mut editor), CHEAP + 1);
    editor.open("walk.c", &format!("// saved\n{SOURCE}"));
    editor.edit((0, 0), (0, 0), "// typed\n");
    assert_eq!(other_side(&mut editor), CHEAP + 2);
}

#[test]
fn edits_out_of_order_hide_the_figures_until_the_text_is_known() {
    let mut editor = Editor::with_run();
    editor.workspace.open(editor.uri("walk.c"), SOURCE, 9);
    editor.edit((0, 0), (0, 0), "\n");
    assert_eq!((editor.hints("walk.c").len(), editor.messages().len()), (0, 1));
    editor.open("walk.c", SOURCE);
    assert_eq!(editor.hints("walk.c").len(), 2);
}

#[test]
fn a_function_without_a_visible_definition_has_a_lens_that_names_it() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("walk.c"), 800);
    recording.project_lines[2].function = Some("walk::{{closure}}".into());
    recording.write(&editor.store());
    editor.open("walk.c", SOURCE);
    editor.workspace.configure(&json!({"functionThreshold": 50}));
    let [lens] = &editor.workspace.view(&editor.uri("walk.c"), lenses).unwrap()[..] else {
        panic!("one lens")
    };
    assert_eq!(lens.range.start.line, CHASE);
    assert!(lens.command.as_ref().unwrap().title.starts_with("walk::{{closure}} · 800 ms"));
}

#[test]
fn a_finding_leads_to_the_allocation_whose_hover_names_the_readers() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("walk.c"), 800);
    let (file, line) = (Some(recording.files[0].path.clone()), Some(CHEAP + 1));
    let object = Object { kind: ObjectKind::Heap, file: file.clone(), line, ..Object::default() };
    recording.project_lines[2].measures.detail.data = vec![DataUse { object, percent: 100 }];
    let reader = DataUser { file, line: Some(CHASE + 1), loads: 1, ..DataUser::default() };
    let allocation =
        Allocation { cost_ns: Some(800_000_000), users: vec![reader], ..Allocation::default() };
    let detail = Detail { allocation: Some(allocation.into()), ..Detail::default() };
    recording.project_lines[0].measures = Measures { detail, ..Measures::default() };
    recording.write(&editor.store());
    editor.open("walk.c", &format!("// new\n{SOURCE}"));
    let related = published(&mut editor).unwrap().remove(0).related_information.unwrap();
    assert_eq!(related[0].location.range.start.line, CHEAP + 1);
    let hover = editor.hover("walk.c", CHEAP + 1).unwrap();
    assert!(
        hover.starts_with("**Allocates") && hover.contains("800 ms") && hover.contains("walk.c:7"),
        "{hover}"
    );
}
