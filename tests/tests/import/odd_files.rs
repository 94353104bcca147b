//! Valid files that are easy to misread. They lie in `cases/`.

use crate::common::table;
use memlens_tests::Sandbox;
use serde_json::json;

/// Also returns the warnings.
fn import(name: &str) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let path = format!("{}/tests/import/cases/{name}", env!("CARGO_MANIFEST_DIR"));
    let said = sandbox.memlens(&["import", &path]).success().stderr;
    (sandbox, said.lines().rev().skip(1).map(Into::into).collect())
}

#[test]
fn a_thread_may_be_named_like_json_or_like_a_comment() {
    let (sandbox, _) = import("odd_names.perf.txt");
    assert_eq!(
        table(&sandbox, "select function, time_ns from functions order by 1"),
        json!([["app::table::total", 250_000], ["draw", 500_000], ["receive", 250_000]])
    );
    let text = "# captured on : Thu Jan  1 12:00:00 1970\n# CPU 0: Core ID 0, Socket ID 0\n#\n\
        # 2 7 1.5: 10 cpu-clock: \n\t401000 f (/a)\n\n{pool} 8 1.6: 20 cpu-clock: \n\t401000 f (/a)\n";
    sandbox.memlens(&["import", &sandbox.write("more", text)]).success();
    assert_eq!(
        table(&sandbox, "select name, time_ns from threads order by thread"),
        json!([["# 2", 10], ["{pool}", 20]])
    );
    assert_eq!(sandbox.stat("bad_rows"), 0);
}

#[test]
fn processes_have_their_own_counters_and_may_share_a_span() {
    let (sandbox, _) = import("two_processes.json");
    assert_eq!(
        table(&sandbox, "select name, max(value) from counters group by 1 order by 1"),
        json!([
            ["heap.bytes (pid 1)", 110.0],
            ["heap.bytes (pid 2)", 9100.0],
            ["queue[in].length", 1.0],
            ["queue[out].length", 50.0]
        ])
    );
    let zones = "select name, duration_ns from zones order by 1, 2";
    assert_eq!(table(&sandbox, zones), json!([["request", 30_000]]));

    let (plain, local) = (r#""id": 1"#, r#""id2": {"local": 1}"#);
    let edges = [
        ("own", plain, [("b", 1, 0), ("b", 2, 1), ("e", 1, 5), ("e", 2, 9)].to_vec()),
        ("shared", plain, [("b", 1, 0), ("e", 2, 3)].to_vec()),
        ("unended", local, [("b", 1, 0), ("e", 2, 3)].to_vec()),
    ];
    let events = edges.iter().flat_map(|(name, id, edges)| {
        edges.iter().map(move |(ph, pid, ts)| {
            format!(r#"{{"ph": "{ph}", "name": "{name}", {id}, "pid": {pid}, "ts": {ts}}},"#)
        })
    });
    let trace = format!("[{}", String::from_iter(events));
    sandbox.memlens(&["import", &sandbox.write("ids", trace)]).success();
    let expected = json!([["own", 5000], ["own", 8000], ["shared", 3000], ["unended", null]]);
    assert_eq!(table(&sandbox, zones), expected);
}

#[test]
fn a_summary_may_come_first_and_a_cost_may_be_negative() {
    for (name, expected) in [
        ("summary_first.callgrind", json!([["ns", 30]])),
        ("negative_memory.callgrind", json!([["Memory", 4096], ["Time", 1000], ["calls", 1]])),
    ] {
        let (sandbox, warnings) = import(name);
        assert_eq!(warnings, [""; 0]);
        let sums = "select name, sum(value)::bigint from events group by 1 order by 1";
        assert_eq!(table(&sandbox, sums), expected);
    }
}

#[test]
fn a_row_of_units_is_no_operator() {
    let (sandbox, _) = import("units_row.csv");
    assert_eq!(table(&sandbox, "select name, duration_ns from zones"), json!([["Add", 500]]));
}

#[test]
fn a_sample_stays_whole_when_its_thread_moves() {
    let (sandbox, _) = import("cpu_change-p1000.trace");
    let query = "select burst, any_value(cpu), count(*) - count(distinct addr) from accesses
        group by 1 order by 1";
    assert_eq!(table(&sandbox, query), json!([[1, 0, 8], [2, null, 8], [3, 0, 8]]));
}
