use super::*;
use serde_json::json;

#[test]
fn a_missing_store_is_told_once_and_a_recording_then_shows() {
    let mut editor = Editor::new();
    editor.open("walk.c", SOURCE);
    editor.open("other.c", "");
    let [message] = &editor.messages()[..] else { panic!("one message") };
    assert!(message.contains("memlens record"), "{message}");
    assert!(!editor.store().exists());

    Recording::of(editor.path("walk.c"), 800).write(&editor.store());
    editor.workspace.poll();
    assert!(editor.workspace.take_notices().contains(&Notice::Refresh));
    editor.workspace.poll();
    assert_eq!(editor.workspace.take_notices(), []);
    assert_eq!(editor.hints("walk.c").len(), 2);
}

#[test]
fn a_deleted_store_takes_its_figures_and_can_be_made_again() {
    let mut editor = Editor::with_run();
    fs::remove_dir_all(editor.store().path()).unwrap();
    assert_eq!((editor.hover("walk.c", CHASE), editor.messages().len()), (None, 1));
    Recording::of(editor.path("walk.c"), 300).write(&editor.store());
    assert!(editor.hover("walk.c", CHASE).unwrap().contains("300 ms"));
}

#[test]
fn a_damaged_catalog_is_rebuilt_and_a_damaged_run_is_told_once() {
    for damages_run in [false, true] {
        let mut editor = Editor::new();
        Recording::of(editor.path("walk.c"), 800).write(&editor.store());
        fs::write(editor.store().catalog_path(), [7; 8192]).unwrap();
        if damages_run {
            fs::write(editor.store().run_path(memlens_store::RunId(1)), [7; 8192]).unwrap();
        }
        editor.open("walk.c", SOURCE);
        assert_eq!(editor.hover("walk.c", CHASE).is_none(), damages_run);
        let messages = editor.messages();
        assert_eq!(messages.len(), usize::from(damages_run), "{messages:?}");
        assert!(messages.iter().all(|message| message.contains("run 1 is damaged")));
    }
}

#[test]
fn the_latest_run_that_has_the_file_is_shown() {
    let mut editor = Editor::with_run();
    Recording::of(editor.path("walk.c"), 300).write(&editor.store());
    Recording::of(editor.path("other.c"), 900).write(&editor.store());
    assert!(editor.hover("walk.c", CHASE).unwrap().contains("run 2, "));

    editor.workspace.configure(&json!({"run": "gone"}));
    assert_eq!(editor.hover("walk.c", CHASE), None);
    let [message] = &editor.messages()[..] else { panic!("one message") };
    assert!(message.contains("no run `gone`"), "{message}");
}

#[test]
fn each_folder_has_its_own_store_unless_one_is_set() {
    let mut editor = Editor::with_run();
    let second = Store::at(editor.path("../second/.memlens"));
    Recording::of(editor.path("../second/walk.c"), 300).write(&second);
    editor.workspace.change_folders(&[editor.uri("../second")], &[]);
    editor.open("../second/walk.c", SOURCE);
    assert!(editor.hover("walk.c", CHASE).unwrap().contains("800 ms"));
    assert!(editor.hover("../second/walk.c", CHASE).unwrap().contains("300 ms"));

    Recording::of(editor.path("walk.c"), 500).write(&Store::at(editor.path("runs")));
    editor.workspace.configure(&json!({"store": "runs"}));
    assert!(editor.hover("walk.c", CHASE).unwrap().contains("500 ms"));
}

#[test]
fn a_file_does_not_take_the_figures_of_its_twin_in_another_folder() {
    let mut editor = Editor::with_run();
    editor.workspace.change_folders(&[editor.uri("../second")], &[]);
    editor.open("../second/walk.c", SOURCE);
    assert_eq!(editor.hover("../second/walk.c", CHASE), None);
}
