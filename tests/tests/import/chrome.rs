//! Chrome trace-event JSON.

use crate::common::{imported, table};
use memlens_tests::Sandbox;
use serde_json::json;

#[test]
fn events_in_any_order_become_nested_zones_marks_and_counters() {
    let sandbox = Sandbox::new();
    let trace = r#"{"other": {"traceEvents": "]"}, "traceEvents": [
        {"ph": "E", "pid": 1, "tid": 2, "ts": 1700000000000100, "args": {"b": 2}},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 1700000000000010.001, "dur": 30.5, "name": "in\"ner"},
        {"ph": "B", "pid": 1, "tid": 2, "ts": 1700000000000000, "name": "outer", "args": {"a": 1}},
        {"ph": "X", "pid": 1, "tid": "stream 7", "ts": "1700000000000020", "name": "open"},
        {"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "main"}},
        {"ph": "i", "pid": 1, "tid": 2, "ts": 1700000000000050, "name": "tick"},
        {"ph": "C", "pid": 1, "ts": 1700000000000060, "name": "heap", "args": {"used": 7}},
        {"ph": "X", "pid": 1, "tid": 2, "ts": "soon"},
        {"ph": "s", "pid": 1, "tid": 2, "ts": 1}]}"#;
    let output = sandbox.memlens(&["import", &sandbox.write("t", trace)]).success();
    assert!(output.stderr.contains("line 9"), "{output}");
    let zones =
        "select name, track, start_ns, duration_ns, self_ns, parent, args from zones order by 3";
    let expected = json!([
        ["outer", "main (1/2)", 0, 100000, 69500, null, r#"{"a": 1,"b": 2}"#],
        ["in\"ner", "main (1/2)", 10001, 30500, 30500, "outer", null],
        ["open", "1/stream 7", 20000, null, null, null, null]
    ]);
    assert_eq!(table(&sandbox, zones), expected);
    let rest =
        "select m.name, m.time_ns, c.name as n, c.time_ns as t, value from marks m, counters c";
    assert_eq!(table(&sandbox, rest), json!([["tick", 50000, "heap.used", 60000, 7.0]]));
    let stats = json!([["bad_rows", 1], ["skipped_events", 1], ["unended_zones", 1]]);
    assert_eq!(table(&sandbox, "select name, value from stats order by 1"), stats);
}

#[test]
fn real_traces_give_their_known_values() {
    // The zones are the `X` events and the pairs.
    for (file, zones, untimed, name, calls, microseconds) in [
        ("chrome69-array", 927 + 140, 5, "MessageLoop::RunTask", 549, 88530),
        ("chrome69-array", 927 + 140, 5, "RasterTask", 7, 9865),
        ("unclosed-array", 4, 1, "alpha", 1, 14),
        ("clang13-object", 963, 0, "Source", 135, 3124261),
        ("pytorch-object", 254, 0, "PyTorch Profiler (0)", 1, 13896),
    ] {
        let Some(sandbox) = imported(&[&format!("timeline/{file}.json")]) else { return };
        let query = format!(
            "select count(*), count(*) - count(duration_ns), count(duration_ns) filter (name = '{name}'),
                (sum(duration_ns) filter (name = '{name}') // 1000)::bigint from zones"
        );
        assert_eq!(
            table(&sandbox, &query),
            json!([[zones, untimed, calls, microseconds]]),
            "{file}"
        );
    }
}

#[test]
fn asynchronous_spans_overlap_and_rust_spans_have_their_source() {
    let sandbox = Sandbox::new();
    let trace = r#"[{"ph": "e", "pid": 1, "tid": 3, "ts": 9, "id": "0x2", "name": "b"},
        {"ph": "b", "pid": 1, "tid": 2, "ts": 1, "id": "0x1", "name": "a"},
        {"ph": "b", "pid": 1, "tid": 2, "ts": 2, "id": "0x2", "name": "b"},
        {"ph": "e", "pid": 1, "tid": 2, "ts": 7, "id": "0x1", "name": "a"},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 0, "dur": 9, "name": "c", ".file": "m.rs", ".line": 4}]"#;
    sandbox.memlens(&["import", &sandbox.write("t", trace)]).success();
    let zones = "select name, kind, duration_ns, self_ns, parent, file, line from zones order by 1";
    let expected = json!([
        ["a", "async", 6000, null, null, null, null],
        ["b", "async", 7000, null, null, null, null],
        ["c", "zone", 9000, 9000, null, "m.rs", 4]
    ]);
    assert_eq!(table(&sandbox, zones), expected);
}
