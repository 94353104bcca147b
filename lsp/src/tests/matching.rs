use super::*;
use serde_json::json;

/// Whether a document gets the figures of [`SOURCE`] as recorded at `recorded`.
fn matches(recorded: &str, name: &str, text: &str) -> bool {
    let mut editor = Editor::new();
    Recording::of(recorded, 800).write(&editor.store());
    editor.open(name, text);
    !editor.hints(name).is_empty()
}

#[test]
fn code_built_elsewhere_is_matched_by_suffix_and_content() {
    let edited = SOURCE.replace("return sum", "return -sum").replace("list.h", "tree.h");
    assert!(matches("/ci/job/src/walk.c", "src/walk.c", &edited));
    assert!(matches("src/walk.c", "src/walk.c", SOURCE));
    assert!(matches("/src/walk.c", "walk.c", SOURCE));
    assert!(matches("/ci/my café/[a] 100%.c", "my café/[a] 100%.c", SOURCE));
    assert!(!matches("/src/walk.c", "walk.c", &edited));
    assert!(!matches(
        "/ci/job/src/walk.c",
        "src/walk.c",
        "int other;\nint file;\n\n\n\n\nnode = node->next; // é😀\n"
    ));
    assert!(!matches("/ci/job/src/walk.c", "src/sidewalk.c", SOURCE));
}

#[test]
fn a_copy_beside_the_recorded_file_gets_nothing() {
    for is_local in [true, false] {
        let mut editor = Editor::new();
        let recorded = if is_local { editor.path("a/walk.c") } else { "/ci/a/walk.c".into() };
        Recording::of(recorded, 800).write(&editor.store());
        editor.open("a/walk.c", SOURCE);
        editor.open("b/walk.c", SOURCE);
        assert_eq!((editor.hints("a/walk.c").len(), editor.hints("b/walk.c").len()), (2, 0));
    }
}

#[test]
fn two_equally_good_matches_are_none() {
    let mut editor = Editor::new();
    let mut recording = Recording::of("/ci/a/walk.c", 800);
    let twin =
        SourceFile { id: FileId(1), path: "/ci/b/walk.c".into(), ..recording.files[0].clone() };
    recording.files.push(twin);
    recording.write(&editor.store());
    editor.open("walk.c", SOURCE);
    assert_eq!(editor.hover("walk.c", CHASE), None);
    editor.workspace.configure(&json!({"pathMap": {"/ci": "/nowhere", "/ci/a": editor.path("")}}));
    assert!(editor.hover("walk.c", CHASE).is_some());
}

#[test]
fn a_copied_checkout_matches_although_the_original_remains() {
    let mut editor = Editor::new();
    editor.save("../original/src/walk.c", SOURCE);
    Recording::of(editor.path("../original/src/walk.c"), 800).write(&editor.store());
    editor.open("src/walk.c", SOURCE);
    assert_eq!(editor.hints("src/walk.c").len(), 2);
}

#[cfg(unix)]
#[test]
fn a_link_is_the_file_that_it_leads_to() {
    let mut editor = Editor::with_run();
    std::os::unix::fs::symlink("walk.c", editor.path("link.c")).unwrap();
    editor.open("link.c", SOURCE);
    assert_eq!(editor.hints("link.c").len(), 2);
}

#[test]
fn a_library_file_has_its_own_lines_until_it_changes() {
    let mut editor = Editor::new();
    editor.save("../include/list.h", SOURCE);
    let mut recording = Recording::of(editor.path("../include/list.h"), 800);
    (recording.files[0].is_project, recording.files[0].text) = (false, None);
    recording.project_lines.iter_mut().for_each(|row| row.file = None);
    recording.write(&editor.store());
    assert!(editor.hover("../include/list.h", CHASE).unwrap().contains("800 ms"));

    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    let file = fs::File::options().write(true).open(editor.path("../include/list.h")).unwrap();
    file.set_modified(later).unwrap();
    assert_eq!(editor.hover("../include/list.h", CHASE), None);
}

#[test]
fn an_old_revision_gets_nothing() {
    let mut editor = Editor::with_run();
    let revision: Uri = format!("git:{}", editor.path("walk.c").display()).parse().unwrap();
    editor.workspace.open(revision.clone(), "old text", 1);
    assert_eq!(editor.workspace.view(&revision, |_| ()), None);
    assert_eq!(editor.hints("walk.c").len(), 2);
}
