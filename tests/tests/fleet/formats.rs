//! Perfetto, Callgrind and CSV.

use crate::{fails_with, import_trace, record_sum};
use memlens_tests::{Sandbox, have_tools};
use serde_json::Value;

#[test]
fn a_timeline_comes_back_from_its_trace() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &[]);
    let query = "select kind, name, start_ns, duration_ns, args from zones
                 union all select 'mark', name, time_ns, null, null from marks
                 union all select 'reading', name, time_ns, value * 10, null from counters order by 3";
    let before = sandbox.sql(query);
    fails_with(sandbox.memlens(&["export", "--format", "callgrind"]), "no figures for code");
    let text = sandbox.memlens(&["export", "--format", "perfetto"]).success().stdout;
    let trace: Value = serde_json::from_str(&text).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let crossing: Vec<_> = events.iter().filter(|event| event["ph"] == "X").collect();
    assert!(crossing.len() == 2 && crossing[0]["tid"] != crossing[1]["tid"], "{text}");
    sandbox.memlens(&["import", &sandbox.write("back.json", text)]).success();
    assert!(before.len() == 5 && sandbox.sql(query) == before, "{before:?}");
}

#[test]
fn a_recording_with_no_timeline_has_lines_and_samples_to_export() {
    let sandbox = Sandbox::new();
    record_sum(&sandbox, 300_000, &[]);
    let export = |words: &[&str]| sandbox.memlens(&[&["export"], words].concat()).success().stdout;
    let lines = export(&["--format", "csv"]);
    assert!(lines.starts_with("file,line,") && lines.contains("sum.c,4,main,300000,0,"), "{lines}");
    let accesses = export(&["--view", "accesses"]).lines().count() as u64;
    assert_eq!(accesses, 1 + sandbox.number("select count(*) from accesses"));
    assert!(export(&["--format", "perfetto"]).contains(r#""cat":"sampled","name":"main""#));

    export(&["--output", "callgrind.out"]);
    if have_tools(&["callgrind_annotate"]) {
        let words =
            ["callgrind_annotate", "--show=Dr", "--sort=Dr", "--threshold=50", "callgrind.out"];
        let annotated = sandbox.run(&words).success();
        let line = annotated.stdout.lines().find(|line| line.contains("sum += cells"));
        assert!(line.is_some_and(|line| line.contains("300,000")), "{annotated}");
        assert!(!annotated.stderr.contains("malformed"), "{annotated}");
    }
    let query = "select file, line, sum(loads), sum(stores), sum(coalesce(l1_misses, 0)) from sites
                 where file like '%sum.c' and loads + stores > 0 group by all order by all";
    let before = sandbox.sql(query);
    let imported = sandbox.memlens(&["import", "callgrind.out"]).success();
    assert!(imported.stderr.lines().count() == 1 && sandbox.sql(query) == before, "{imported}");
}

#[test]
fn wrong_usage_of_export_exits_2() {
    let sandbox = Sandbox::new();
    for words in [
        "",
        "--format parquet",
        "--format perfetto --all",
        "--view nothing",
        "--format run --view lines",
    ] {
        let words: Vec<_> = ["export"].into_iter().chain(words.split_whitespace()).collect();
        sandbox.memlens(&words).exits(2);
    }
}
