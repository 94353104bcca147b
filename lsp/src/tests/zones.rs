use super::*;

const TRACED: &str = "\
void decode() {
    ZoneScoped;
    for (auto &layer : layers) {
        ZoneScopedN(\"layer\");
    }
}
";

/// A trace without source text, whose `layer` takes 2 to 400 µs.
fn traced_at(path: &str) -> Editor {
    let editor = Editor::new();
    let zone = |name: &str, line, ns| Zone {
        name: name.into(),
        file: Some(path.into()),
        line: Some(line),
        duration_ns: ns,
        ..Zone::default()
    };
    let mut zones = Vec::from_iter((1..=200).map(|call| zone("layer", 4, Some(call * 2000))));
    zones.extend([zone("decode", 2, Some(30_000_000)), zone("layer", 4, None)]);
    let (files, lines, project_lines) = (Vec::new(), Vec::new(), Vec::new());
    Recording { files, lines, project_lines, zones, ..Recording::of("", 0) }.write(&editor.store());
    editor
}

#[test]
fn zones_show_on_their_lines_also_after_the_catalog_is_rebuilt() {
    for path in ["/ci/src/model.cc", r"C:\work\src\model.cc", "../src/model.cc"] {
        let mut editor = traced_at(path);
        if path.starts_with('/') {
            fs::remove_file(editor.store().catalog_path()).unwrap();
        }
        editor.save("src/model.cc", TRACED);
        editor.open("src/model.cc", &format!("// unsaved\n{TRACED}"));
        let hover = editor.hover("src/model.cc", 4).unwrap();
        let figures = "layer · 200 calls · total 40.2 ms · mean 201 µs · 99th percentile 396 µs";
        assert!(hover.contains(figures), "{hover}");
        assert_eq!(editor.hints("src/model.cc"), ["2:15 30 ms zone", "4:29 40.2 ms zone"]);
    }
}

#[test]
fn a_zone_does_not_show_on_a_line_that_does_not_open_it() {
    let mut editor = traced_at("/ci/src/model.cc");
    editor.open("src/model.cc", &TRACED.replace("\"layer\"", "\"head\""));
    assert_eq!(editor.hints("src/model.cc"), ["1:15 30 ms zone"]);
    editor.save("src/model.cc", &format!("// saved\n{TRACED}"));
    editor.open("src/model.cc", &format!("// saved\n{TRACED}"));
    assert_eq!(editor.hints("src/model.cc"), [""; 0]);
}
