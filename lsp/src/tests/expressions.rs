use super::*;
use crate::expressions::part_at;
use proptest::prelude::*;

fn part(column: usize, loads: u64, stores: u64) -> ColumnMeasures {
    let measures = Measures { counts: Some(Counts { loads, stores }), ..Measures::default() };
    ColumnMeasures { file: FileId(0), line: CHASE + 1, column: column as u32 + 1, measures }
}

/// `marks` has `L`, `S` or `B` under each column that loads, stores or does both.
fn extents<'a>(line: &'a str, marks: &str) -> Vec<&'a str> {
    let marked = marks.char_indices().filter(|&(_, mark)| mark != ' ');
    let parts: Vec<_> =
        marked.map(|(at, mark)| part(at, (mark != 'S').into(), (mark != 'L').into())).collect();
    let extent = |wanted: &ColumnMeasures| {
        let mut found = (0..line.len()).filter_map(|cursor| part_at(line, &parts, cursor));
        found.find(|(part, _)| *part == wanted).map_or("", |(_, bytes)| &line[bytes])
    };
    parts.iter().map(extent).collect()
}

#[test]
#[rustfmt::skip]
fn each_compilers_column_leads_to_its_expression() {
    for (line, marks, expected) in [
        ("sum += table[index[i]];",
         "    L             L", &["table[index[i]]", "index[i]"][..]),
        ("sum += table[index[i]];",
         "                    LL", &["index[i]", "table[index[i]]"]),
        ("sum += table[index[i]];",
         "       L     L", &["table[index[i]]", "index[i]"]),
        ("for (; n; n = n->next) sum += n->value; // n->x",
         "            L              L", &["n->next", "n->value"]),
        ("x = a->b->c + *p++;",
         "       L  L   L", &["a->b", "a->b->c", "*p++"]),
        ("out[i] = a[i] * b[j].w;",
         "       S  L   L", &["out[i]", "a[i]", "b[j].w"]),
        ("count[key[i] & 7] += \"]\"[0];",
         "         L        B", &["key[i]", "count[key[i] & 7]"]),
        ("long v = *(long *)p + q[1];",
         "         L             L", &["*(long *)p", "q[1]"]),
        ("total += self.data[order[i] as usize].len();",
         "                  LL", &["self.data[order[i] as usize]", "order[i]"]),
        ("if (a[i] < b[i]) hits[k]++;",
         "     L   L              B", &["a[i]", "b[i]", "hits[k]"]),
        ("if (a[i] < b[j]) c[i] = 0;",
         "L                     S", &["(a[i] < b[j])", "c[i]"]),
    ] {
        assert_eq!(extents(line, marks), expected, "{line}\n{marks}");
    }
}

#[test]
fn a_hover_narrows_until_the_line_is_edited() {
    let mut editor = Editor::new();
    let mut recording = Recording::of(editor.path("walk.c"), 800);
    recording.columns = vec![part(8, 0, 7), part(19, 993, 0), part(15, 1, 0)];
    recording.write(&editor.store());
    editor.open("walk.c", &SOURCE.replace("        node = node", "\tnode  =  node"));
    let hover = editor.hover_at("walk.c", CHASE, 17).unwrap();
    assert!(hover.starts_with("`node->next`  \n") && hover.contains("993 loads"), "{hover}");
    assert!(hover.contains("Whole line: Pointer chase · 800 ms"), "{hover}");
    for elsewhere in [0, 9, 20, 25] {
        assert!(editor.hover_at("walk.c", CHASE, elsewhere).unwrap().contains("1,000 loads"));
    }
    editor.edit((CHASE, 1), (CHASE, 2), "c");
    assert!(editor.hover_at("walk.c", CHASE, 17).unwrap().contains("1,000 loads"));
}

proptest! {
    #[test]
    fn any_extent_holds_the_cursor(
        line in r#"(a|é|if| |\(|\)|\[|\]|\.|->|\*|=|\+=|\+\+|<|;|"|'|\\|/\*|/){0,24}"#,
        columns in prop::collection::vec((0..40usize, 0..2u64, 0..2u64), 1..5),
        cursor in 0..40usize,
    ) {
        let parts = Vec::from_iter(columns.iter().map(|&(at, loads, stores)| part(at, loads, stores)));
        if let Some((_, bytes)) = part_at(&line, &parts, cursor) {
            prop_assert!(bytes.contains(&cursor) && line.get(bytes).is_some());
        }
    }
}
