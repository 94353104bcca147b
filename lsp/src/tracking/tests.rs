use super::*;
use crate::text::Encoding;
use proptest::{prelude::*, sample::Index};
use tower_lsp_server::ls_types::{Position, Range};

/// Lines are separated by `|`. Gives each line's origin: its number, with `~` if stale, or `-`.
fn origins(recorded: &str, current: &str) -> String {
    let [recorded, current] = [recorded, current].map(|text| Text::new(&text.replace('|', "\n")));
    let tracker = Tracker::new(recorded, &current);
    let describe = |line| match tracker.origin(line) {
        Some(Origin { line, is_stale }) => format!("{line}{}", if is_stale { "~" } else { "" }),
        None => "-".into(),
    };
    (0..current.lines().len()).map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn spacing_is_no_edit() {
    assert_eq!(origins("\u{feff}a\r|b  = c", "a|\tb = c "), "0 1");
}

#[test]
fn an_edited_line_is_stale_and_a_new_one_is_nothing() {
    assert_eq!(origins("a|s += p[i];|z", "a|other();|z"), "0 1~ 2");
    assert_eq!(origins("a|s += p[i];|z", "a|log(x);|s += p[i] * 2;|z"), "0 - 1~ 2");
    assert_eq!(origins("a|s += p[i];|z", "a|s += p[i]; x;|s += p[i]; y;|z"), "0 - - 2");
    assert_eq!(origins("a|s += p[i];|z", "a||z"), "0 - 2");
}

#[test]
fn equal_bodies_stay_with_their_own_functions() {
    let recorded = "f() {|load;|}|g() {|load;|}|main";
    assert_eq!(origins(recorded, "g() {|load;|}|f() {|load;|}|main"), "3 4 5 0 1 2 6");
    assert_eq!(origins(recorded, "g() {|load;|}|main"), "3 4 5 6");
    assert_eq!(origins(recorded, "f() {|}|g() {|load;|}|main"), "0 2 3 4 5 6");
    assert_eq!(origins("f() {|load;|}", "copy() {|load;|}|f() {|load;|}"), "- - - 0 1 2");
}

#[test]
fn a_line_that_moves_alone_loses_its_figures() {
    assert_eq!(origins("a|b|c|load|d|e|f", "load|a|b|c|d|e|f"), "- 0 1 2 4 5 6");
}

#[derive(Debug, Clone)]
enum Edit {
    Insert(Index, String),
    Delete(Index),
    Append(Index),
}

fn edits(line: &'static str) -> impl Strategy<Value = Vec<Edit>> {
    let edit = prop_oneof![
        (any::<Index>(), line).prop_map(|(at, line)| Edit::Insert(at, line)),
        any::<Index>().prop_map(Edit::Delete),
        any::<Index>().prop_map(Edit::Append),
    ];
    prop::collection::vec(edit, 0..10)
}

/// Edits as an editor would. Also gives the recorded line of each line that was left alone.
fn apply(lines: &[String], edits: &[Edit]) -> (Text, Tracker, Links) {
    let mut text = Text::new(&(lines.join("\n") + "\nend"));
    let mut tracker = Tracker::new(text.clone(), &text);
    let mut truth: Links = (0..=lines.len()).map(Some).collect();
    for edit in edits {
        let (Edit::Insert(at, _) | Edit::Delete(at) | Edit::Append(at)) = edit;
        let line = at.index(truth.len() - 1);
        let at = |line: usize, column| Position::new(line as u32, column);
        let (range, insert) = match edit {
            Edit::Insert(_, new) => {
                truth.insert(line, None);
                (Range::new(at(line, 0), at(line, 0)), format!("{new}\n"))
            }
            Edit::Delete(_) => {
                truth.remove(line);
                (Range::new(at(line, 0), at(line + 1, 0)), String::new())
            }
            Edit::Append(_) => {
                truth[line] = None;
                (Range::new(at(line, 99), at(line, 99)), " more".into())
            }
        };
        tracker.splice(text.replace(range, &insert, Encoding::Utf16));
        tracker.settle(&text);
        if text.keys() == tracker.recorded.keys() {
            truth = (0..truth.len()).map(Some).collect();
        }
    }
    (text, tracker, truth)
}

proptest! {
    #[test]
    fn untouched_lines_keep_their_origin_among_equal_lines(
        lines in prop::collection::vec("[abc]", 12..30),
        edits in edits("[abc]"),
    ) {
        let (_, tracker, truth) = apply(&lines, &edits);
        for (line, origin) in truth.into_iter().enumerate() {
            if let Some(origin) = origin {
                prop_assert_eq!(tracker.position(origin), Some((line, false)));
            }
        }
    }

    #[test]
    fn distinct_lines_are_found_without_seeing_the_edits(count in 12..30, edits in edits("new[a-z]")) {
        let lines: Vec<_> = (0..count).map(|line| format!("line{line}")).collect();
        let (text, tracker, truth) = apply(&lines, &edits);
        let reopened = Tracker::new(tracker.recorded, &text);
        let fresh = |line| reopened.origin(line).filter(|origin| !origin.is_stale).map(|origin| origin.line);
        prop_assert_eq!((0..truth.len()).map(fresh).collect::<Links>(), truth);
    }

    #[test]
    fn a_recorded_line_is_in_one_place_and_fresh_only_if_equal(
        old in "([a-e]( [a-e]){0,2}\n){0,20}",
        new in "([a-e]( [a-e]){0,2}\n){0,20}",
    ) {
        let (old, new) = (Text::new(&old), Text::new(&new));
        let tracker = Tracker::new(old.clone(), &new);
        for (line, text) in new.lines().iter().enumerate() {
            if let Some(origin) = tracker.origin(line) {
                prop_assert_eq!(tracker.position(origin.line), Some((line, origin.is_stale)));
                prop_assert_eq!(origin.is_stale, old.lines()[origin.line] != *text);
            }
        }
    }
}
