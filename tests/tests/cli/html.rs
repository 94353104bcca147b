//! `report --format html`, as text and in Chromium.

use crate::common::json;
use memlens_tests::{Sandbox, have_tools, mark};
use serde_json::{Value, json};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--\"'&amp;";

fn page(sandbox: &Sandbox, options: &[&str]) -> String {
    let arguments = [&["report", "--format", "html", "--output", "report.html"], options].concat();
    sandbox.memlens(&arguments).success();
    std::fs::read_to_string(sandbox.path("report.html")).unwrap()
}

fn sections(page: &str) -> Vec<&str> {
    page.split("<section id=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

fn evaluate(expression: &str) -> Value {
    json!({ "evaluate": expression })
}

fn texts(selector: &str) -> Value {
    evaluate(&format!("[...document.querySelectorAll('{selector}')].map((it) => it.textContent)"))
}

#[test]
fn a_recording_has_every_part_and_they_answer_to_the_mouse() {
    let sandbox = Sandbox::new();
    let kernels = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
    sandbox.record(&["--name", HOSTILE], &[&kernels, "column"]).success();
    let html = page(&sandbox, &[]);
    let parts = [
        "summary",
        "findings",
        "hotspots",
        "source",
        "objects",
        "flame",
        "curves",
        "addresses",
        "plan",
    ];
    assert_eq!(sections(&html), parts);
    let line = format!("kernels.c:{}", mark("kernels.c", "column"));
    assert!(html.contains(&line) && html.contains("// @column") && html.contains("4.19 M loads"));
    assert!(!html.contains("<img"));
    for refused in [&["--machine", "machine.json"][..], &["--calls"]] {
        let output = sandbox.memlens(&[&["report", "--format", "html"], refused].concat()).exits(2);
        assert!(output.stderr.contains(refused[0]), "{output}");
    }
    if !have_tools(&["chromium", "node"]) {
        return;
    }

    let titles = sandbox.browse("report.html", json!([texts("#hotspots th")])).results.remove(0);
    let column = titles.as_array().unwrap().iter().position(|title| title == "loads").unwrap();
    let loads = format!("#hotspots th:nth-child({})", column + 1);
    let first = evaluate(&format!(
        "document.querySelector('#hotspots tbody tr').cells[{column}].textContent"
    ));
    let frame = "document.querySelector('.flame g:last-of-type')";
    let steps = json!([
        texts("h1"),
        {"click": loads}, first, {"click": loads}, first,
        evaluate(&format!("{frame}.firstChild.dispatchEvent(new Event('click', {{bubbles: true}})),
            Math.round({frame}.children[1].width.baseVal.value)")),
        {"click": "#findings a"}, texts(":target[open] tbody tr:first-child td:first-child"),
        evaluate("getComputedStyle(document.body).backgroundColor"),
        {"scheme": "dark"},
        evaluate("getComputedStyle(document.body).backgroundColor"),
    ]);
    let results = sandbox.browse("report.html", steps).results;
    assert!(results[0][0].as_str().unwrap().contains(HOSTILE));
    let most = sandbox.number("select max(loads) from project_lines") as f64 / 1e6;
    let shown = results[1].as_str().unwrap().strip_suffix(" M").unwrap().parse::<f64>().unwrap();
    assert!((shown / most - 1.0).abs() < 0.01, "{shown} M is not {most} M");
    assert!(results[2].as_str().unwrap().parse::<u32>().is_ok(), "{results:?}");
    assert_eq!(results[3], 1180);
    assert!(results[4][0].as_str().unwrap().starts_with("0x"), "{results:?}");
    assert_ne!(results[5], results[6]);
}

#[test]
fn a_timeline_zooms_to_a_single_zone_and_its_names_stay_text() {
    let sandbox = Sandbox::new();
    let zone = |name: &str, ts, dur| json!({"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": ts, "dur": dur});
    // The hostile zone lies in the middle of 20,000 µs, and is a twentieth of a pixel wide.
    let mut events: Vec<_> =
        (0..20_000).filter(|&at| at != 10_000).map(|at| zone("step", at, 1.0)).collect();
    events.push(zone(HOSTILE, 10_000, 1.0));
    events.push(json!({"ph": "C", "pid": 1, "name": HOSTILE, "ts": 5, "args": {"bytes": 7}}));
    sandbox.memlens(&["import", &sandbox.write("trace.json", json!(events).to_string())]).success();
    let part = page(&sandbox, &["--from", "1ms", "--to", "3ms"]);
    assert!(part.contains("2,000 events, none merged") && part.contains("Only from 1 ms"));
    let html = page(&sandbox, &[]);
    assert_eq!(sections(&html), ["summary", "zones", "flame", "timeline", "counters"]);
    assert!(html.contains("20,000 events, none merged") && !html.contains("<img"));
    if !have_tools(&["chromium", "node"]) {
        return;
    }

    let span = evaluate(
        "(({from, to}) => Math.round(to - from))(document.querySelector('canvas').dataset)",
    );
    let zoom = "for (let n = 0; n < 13; n++) document.querySelector('.timeline button').click()";
    let steps = json!([
        span, {"wheel": "canvas", "by": -200}, span,
        {"click": ".timeline button:nth-child(3)"}, evaluate(zoom), span,
        {"hover": "canvas", "x": 800, "y": 36}, texts(".tip"),
    ]);
    let results = sandbox.browse("report.html", steps).results;
    assert!(results[1].as_u64() < results[0].as_u64(), "{results:?}");
    assert_eq!((&results[0], &results[3]), (&json!(20_000_000), &json!(20_000_000 >> 13)));
    assert_eq!(results[4], json!([format!("{HOSTILE}\n1 µs from 10 ms")]));
}

#[test]
fn a_heap_profile_shows_what_its_tool_counted() {
    let sandbox = Sandbox::new();
    let profile = json!({
        "dhatFileVersion": 2, "mode": "heap", "verb": "Allocated", "bklt": true, "bkacc": true,
        "tu": "instrs", "Mtu": "Minstr", "tuth": 500, "cmd": "./app", "pid": 1, "te": 900, "tg": 400,
        "pps": [{"tb": 4096, "tbk": 4, "tl": 9, "mb": 3072, "mbk": 3, "gb": 2048, "gbk": 2,
                 "eb": 1024, "ebk": 1, "rb": 77, "wb": 55, "fs": [1, 2]}],
        "ftbl": ["[root]", "0x48407B4: malloc (vg_replace_malloc.c:381)", "0x109161: grow (app.c:7)"],
    });
    sandbox.memlens(&["import", &sandbox.write("dhat.out.1", profile.to_string())]).success();
    let row = &json(&sandbox, &["report", "--by", "object"])[0];
    let figures = ["peak_bytes", "end_bytes", "read_bytes", "written_bytes"].map(|name| &row[name]);
    assert_eq!(figures, [2048, 1024, 77, 55]);
    let table = sandbox.memlens(&["report", "--by", "object"]).success().stdout;
    for text in [table, page(&sandbox, &[])] {
        assert!(
            text.contains("at peak")
                && text.contains("77 B")
                && !text.contains("sampled addresses")
        );
    }
}
